//! Opens a starting broker's logs, and matches them with the topics of its first image.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_log::{Log, LogDirs, LogError};
use klamm_metadata::{ClusterImage, LastRun};
use klamm_node::Node;
use klamm_protocol::TopicName;

use crate::index::ReplicaIndex;

/// Blocks. Returns what the broker can vouch for to the controller.
pub(crate) fn load(node: &Node, dirs: &LogDirs, index: &ReplicaIndex) -> Result<LastRun, LogError> {
    let (image, config) = (&*node.cluster.image(), node.config());
    let config_for = |name: &TopicName| match image.topic(name) {
        Some(topic) => Arc::new(topic.effective_config(&config)),
        None => Arc::new(config.topic_defaults.clone()),
    };
    for mut log in one_of_each(dirs.load(config_for, node.clock.now())?, dirs, image)? {
        let listed = image.topic(&log.partition().topic).map(|topic| topic.id);
        let adopted = listed.filter(|id| id.is_for_adoption());
        let own = log.topic_id().filter(|id| adopted.is_none() || image.is_deleted(*id));
        let Some(id) = own.or(listed) else {
            dirs.set_aside(log)?;
            continue;
        };
        if log.topic_id() != Some(id) {
            log.adopt_topic_id(id)?;
        }
        if listed != Some(id) && !image.is_deleted(id) {
            tracing::warn!(
                "The log of {} belongs to no topic of this cluster. It is kept, and not served",
                log.partition()
            );
        }
        index.add(log, id);
    }
    Ok(last_run(node, dirs, index, image))
}

/// A replica without a log is incomplete, and is offline if a directory is. If the cluster counts on
/// it to be complete, the last stop does not count as clean.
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
fn one_of_each(logs: Vec<Log>, dirs: &LogDirs, image: &ClusterImage) -> Result<Vec<Log>, LogError> {
    let mut kept = BTreeMap::new();
    for mut log in logs {
        if let Some(mut other) = kept.remove(log.partition()) {
            if supersedes(&other, &log, image) {
                std::mem::swap(&mut log, &mut other);
            }
            match other.topic_id() {
                Some(id) if image.is_deleted(id) => dirs.delete(other)?,
                _ => dirs.set_aside(other)?,
            }
        }
        kept.insert(log.partition().clone(), log);
    }
    Ok(kept.into_values().collect())
}

fn supersedes(log: &Log, other: &Log, image: &ClusterImage) -> bool {
    let listed = image.topic(&log.partition().topic).map(|topic| topic.id);
    // A log that retention has emptied has no epoch, and is still the later one.
    let overlap =
        log.start_offset() < other.end_offset() && other.start_offset() < log.end_offset();
    let rank = |log: &Log, rival: &Log| {
        let is_listed = listed.is_some() && log.topic_id() == listed;
        let last_epoch = log.epoch_at(log.end_offset() + -1).filter(|_| overlap);
        (is_listed, refutes(log, rival), last_epoch, log.end_offset())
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
