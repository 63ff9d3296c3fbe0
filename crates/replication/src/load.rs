//! Opens a starting broker's logs, and matches them with the topics of its first image.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_log::{Log, LogError};
use klamm_metadata::ClusterImage;
use klamm_protocol::TopicName;

use crate::Replicas;
use crate::host::Host;
use crate::index::Index;

/// Returns whether the logs are all that the cluster counts on this broker for.
pub(crate) fn load(replicas: &Replicas, image: &ClusterImage) -> Result<bool, LogError> {
    let (host, config) = (&replicas.host, replicas.config());
    let config_for = |name: &TopicName| match image.topic(name) {
        Some(topic) => Arc::new(config.topic_config(&topic.config)),
        None => Arc::new(config.topic_defaults.clone()),
    };
    let mut index = replicas.index.write();
    for mut log in one_of_each(host.dirs.load(config_for, host.clock.now())?, host, image)? {
        let listed = image.topic(&log.partition().topic).map(|topic| topic.id);
        let adopted = listed.filter(|id| id.is_for_adoption());
        let own = log.topic_id().filter(|id| adopted.is_none() || image.is_deleted(*id));
        let Some(id) = own.or(listed) else {
            host.dirs.set_aside(log)?;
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
        index.add(host.clone(), log, id);
    }
    Ok(note_missing(&mut index, host, image))
}

/// Marks each replica without a log as offline, if a directory is. Returns false if the cluster
/// counts on any of them to be complete.
fn note_missing(index: &mut Index, host: &Host, image: &ClusterImage) -> bool {
    let mut is_whole = true;
    for topic in image.topics() {
        for partition in topic.partitions.iter().filter(|it| it.replicas.contains(&host.id)) {
            if index.get(&topic.name, partition.index).is_some_and(|it| it.topic_id() == topic.id) {
                continue;
            }
            let state = partition.state.as_ref();
            is_whole &= !state
                .is_some_and(|it| it.isr.contains(&host.id) || it.eligible.contains(&host.id));
            if host.dirs.has_offline() {
                index.offline.insert((topic.id, partition.index));
            }
        }
    }
    is_whole
}

/// A partition that was created while a directory was offline may also have an earlier log there.
fn one_of_each(logs: Vec<Log>, host: &Host, image: &ClusterImage) -> Result<Vec<Log>, LogError> {
    let mut kept = BTreeMap::new();
    for mut log in logs {
        if let Some(mut other) = kept.remove(log.partition()) {
            if supersedes(&other, &log, image) {
                std::mem::swap(&mut log, &mut other);
            }
            match other.topic_id() {
                Some(id) if image.is_deleted(id) => host.dirs.delete(other)?,
                _ => host.dirs.set_aside(other)?,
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
