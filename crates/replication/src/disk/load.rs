//! Opens a broker's logs, at its start or when a directory works again, and matches them with the
//! topics of its image.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_log::{DirId, Expected, Loaded, Log, LogDirs, LogError, Removal, Reopened, StoredLog};
use klamm_metadata::{ClusterImage, LastRun};
use klamm_node::Node;
use klamm_protocol::{PartitionId, TopicId, TopicName, TopicPartition};

use crate::index::ReplicaIndex;

/// Blocks. Returns what the broker can vouch for to the controller.
pub(crate) fn load(node: &Node, dirs: &LogDirs, index: &ReplicaIndex) -> Result<LastRun, LogError> {
    let image = &*node.cluster.image();
    let mut loaded = expecting(node, image, |_| true, |it| dirs.load(it, node.clock.now()))?;
    loaded.logs.iter_mut().try_for_each(|log| adopt_topic_id(log, image))?;
    for log in one_of_each(loaded, dirs, image)? {
        let Some(id) = topic_id_of(&log, image) else {
            dirs.remove_one(log, Removal::SetAside)?;
            continue;
        };
        if !is_current(&log, image) && !image.is_deleted(id) {
            tracing::warn!(
                "The log of {} belongs to no topic of this cluster. It is kept, and not served",
                log.partition()
            );
        }
        index.add_stored(log, id);
    }
    Ok(last_run(node, dirs, index, image))
}

/// Loads a directory that was offline. Blocks.
pub(super) fn reopen(
    node: &Node,
    dirs: &LogDirs,
    index: &ReplicaIndex,
    dir: DirId,
) -> Result<Reopened, LogError> {
    let image = &*node.cluster.image();
    let is_offline = |id| index.is_offline(id);
    let mut reopened =
        expecting(node, image, is_offline, |it| dirs.reopen(dir, it, node.clock.now()))?;
    reopened.logs_mut().iter_mut().try_for_each(|log| adopt_topic_id(log, image))?;
    Ok(reopened)
}

/// `is_sought` picks the partitions whose logs may be in the directories that `load` opens.
fn expecting<T>(
    node: &Node,
    image: &ClusterImage,
    is_sought: impl Fn(PartitionId) -> bool,
    load: impl FnOnce(&Expected<'_>) -> T,
) -> T {
    let config = node.config();
    let config_for = |name: &TopicName| match image.topic(name) {
        Some(topic) => Arc::new(topic.effective_config(&config)),
        None => Arc::new(config.topic_defaults.clone()),
    };
    let mut only_copies = BTreeMap::new();
    for topic in image.topics() {
        for partition in &topic.partitions {
            let id = (topic.id, partition.index);
            if partition.replicas == [node.id] && partition.state.is_some() && is_sought(id) {
                only_copies
                    .insert(TopicPartition::new(topic.name.clone(), partition.index), topic.id);
            }
        }
    }
    load(&Expected { config_for: &config_for, only_copies })
}

/// Gives a log of an old Kafka the id of its topic. Blocks.
pub(crate) fn adopt_topic_id(log: &mut Log, image: &ClusterImage) -> Result<(), LogError> {
    match rightful_id(log.partition(), log.topic_id(), image) {
        Some(id) if log.topic_id() != Some(id) => log.adopt_topic_id(id),
        _ => Ok(()),
    }
}

/// `None` for a log without an id, whose name no topic has.
pub(crate) fn topic_id_of(log: &StoredLog, image: &ClusterImage) -> Option<TopicId> {
    rightful_id(log.partition(), log.topic_id(), image)
}

fn rightful_id(
    name: &TopicPartition,
    own: Option<TopicId>,
    image: &ClusterImage,
) -> Option<TopicId> {
    let listed = image.topic(&name.topic).map(|topic| topic.id);
    let is_replaced = |id| listed.is_some_and(|it| it.is_for_adoption()) && !image.is_deleted(id);
    own.filter(|id| !is_replaced(*id)).or(listed)
}

/// Whether the log is of the topic that has its name now.
fn is_current(log: &StoredLog, image: &ClusterImage) -> bool {
    image.topic(&log.partition().topic).is_some_and(|it| Some(it.id) == topic_id_of(log, image))
}

/// How to be rid of one of two logs that have the same name.
pub(crate) fn removal_of_duplicate(log: &StoredLog, image: &ClusterImage) -> Removal {
    let has_no_records = matches!(log, StoredLog::Damaged(log) if log.is_lost());
    let is_deleted = log.topic_id().is_some_and(|id| image.is_deleted(id));
    if has_no_records || is_deleted { Removal::Delete } else { Removal::SetAside }
}

/// A replica without a whole log is incomplete, and is offline if a directory is. If the cluster
/// counts on it to be complete, the last stop does not count as clean.
fn last_run(node: &Node, dirs: &LogDirs, index: &ReplicaIndex, image: &ClusterImage) -> LastRun {
    let mut last = LastRun { clean_stop: dirs.last_clean_stop(), synced: dirs.last_synced_run() };
    for topic in image.topics() {
        for partition in topic.partitions.iter().filter(|it| it.replicas.contains(&node.id)) {
            if index.of_topic_partition(topic, partition.index).is_some() {
                continue;
            }
            let state = partition.state.as_ref();
            if state.is_some_and(|it| it.isr.contains(&node.id) || it.eligible.contains(&node.id)) {
                last.clean_stop = None;
            }
            if let Some(run) = &mut last.synced {
                run.incomplete.insert((topic.id, partition.index));
            }
            if dirs.has_offline() {
                index.mark_offline((topic.id, partition.index));
            }
        }
    }
    last
}

/// A partition that was created while a directory was offline may also have an earlier log there.
fn one_of_each(
    loaded: Loaded,
    dirs: &LogDirs,
    image: &ClusterImage,
) -> Result<Vec<StoredLog>, LogError> {
    let mut kept = BTreeMap::new();
    for mut log in loaded.into_stored() {
        if let Some(mut other) = kept.remove(log.partition()) {
            if supersedes(&other, &log, image) {
                std::mem::swap(&mut log, &mut other);
            }
            let removal = removal_of_duplicate(&other, image);
            dirs.remove_one(other, removal)?;
        }
        kept.insert(log.partition().clone(), log);
    }
    Ok(kept.into_values().collect())
}

fn supersedes(log: &StoredLog, other: &StoredLog, image: &ClusterImage) -> bool {
    if is_current(log, image) != is_current(other, image) {
        return is_current(log, image);
    }
    if let (StoredLog::Whole(log), StoredLog::Whole(other)) = (log, other) {
        return is_later(log, other);
    }
    let rank = |log: &StoredLog| match log {
        StoredLog::Whole(log) => (Some(log.known_committed()), true),
        StoredLog::Damaged(log) => ((!log.is_lost()).then(|| log.high_watermark()), false),
    };
    rank(log) > rank(other)
}

fn is_later(log: &Log, other: &Log) -> bool {
    // A log that retention has emptied has no epoch, and is still the later one.
    let overlap =
        log.start_offset() < other.end_offset() && other.start_offset() < log.end_offset();
    let rank = |log: &Log, rival: &Log| {
        let last_epoch = log.epoch_at(log.end_offset() + -1).filter(|_| overlap);
        (refutes(log, rival), last_epoch, log.end_offset())
    };
    rank(log, other) > rank(other, log)
}

/// Whether `log` has a committed record where `rival` has another. The rival's epoch may be the
/// higher all the same, if this broker led it alone.
fn refutes(log: &Log, rival: &Log) -> bool {
    let last = log.high_watermark().min(rival.end_offset()) + -1;
    last >= log.start_offset().max(rival.start_offset())
        && log.epoch_at(last).zip(rival.epoch_at(last)).is_some_and(|(own, other)| own != other)
}
