//! The topics that the scans of several brokers show together.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::{BrokerId, TopicId, TopicName};

use super::scan::{Scan, ScannedLog};
use crate::check_topic_name;

/// More than a topic's znode can hold. A directory with a higher number is not a partition's.
const MAX_PARTITIONS: usize = 100_000;

pub(super) struct FoundTopic {
    /// `None` if none of its logs has one.
    pub(super) id: Option<TopicId>,
    /// The brokers that have a log of each partition. It is not empty.
    holders: BTreeMap<usize, BTreeSet<BrokerId>>,
    /// The brokers that have logs of an earlier topic of this name.
    pub(super) outdated_on: BTreeSet<BrokerId>,
}

struct HeldLog<'a> {
    broker: BrokerId,
    index: usize,
    log: &'a ScannedLog,
}

pub(super) fn topics(
    scans: &[Scan],
    is_deleted: impl Fn(TopicId) -> bool,
) -> BTreeMap<TopicName, FoundTopic> {
    let mut by_name = BTreeMap::<TopicName, Vec<HeldLog<'_>>>::new();
    for scan in scans {
        for log in &scan.logs {
            let name = &log.partition.topic;
            if let Ok(index) = usize::try_from(log.partition.partition)
                && index < MAX_PARTITIONS
                && check_topic_name(name).is_ok()
                && !log.topic_id.is_some_and(&is_deleted)
            {
                let replica = HeldLog { broker: scan.broker, index, log };
                by_name.entry(name.clone()).or_default().push(replica);
            }
        }
    }
    by_name.into_iter().map(|(name, replicas)| (name, FoundTopic::of(&replicas))).collect()
}

impl FoundTopic {
    /// A broker that was down while a topic was deleted and created again has the earlier topic's
    /// logs. So the id of the newest log is the topic's.
    fn of(replicas: &[HeldLog<'_>]) -> Self {
        let with_id = replicas.iter().map(|it| it.log).filter(|log| log.topic_id.is_some());
        let id = with_id.max_by_key(|log| log.created).and_then(|log| log.topic_id);
        let mut found = Self { id, holders: BTreeMap::new(), outdated_on: BTreeSet::new() };
        for replica in replicas {
            if replica.log.topic_id.is_none() || replica.log.topic_id == id {
                found.holders.entry(replica.index).or_default().insert(replica.broker);
            } else {
                found.outdated_on.insert(replica.broker);
            }
        }
        found
    }

    /// One more than the highest partition that has a log.
    pub(super) fn partition_count(&self) -> usize {
        self.holders.last_key_value().map_or(0, |(index, _)| index + 1)
    }

    pub(super) fn holders(&self, index: usize) -> Option<&BTreeSet<BrokerId>> {
        self.holders.get(&index)
    }

    /// The brokers of the partition that has the most.
    pub(super) fn most_holders(&self) -> &BTreeSet<BrokerId> {
        self.holders.values().max_by_key(|brokers| brokers.len()).expect("a log was found")
    }
}
