//! Every log on this broker, by the name of its directory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_log::Log;
use klamm_protocol::{TopicId, TopicName, TopicPartition};

use crate::Replica;
use crate::host::Host;

#[derive(Default)]
pub(crate) struct Index {
    topics: BTreeMap<TopicName, BTreeMap<i32, Arc<Replica>>>,
    /// The replicas that belong here and are in a directory that has failed.
    pub(crate) offline: BTreeSet<(TopicId, i32)>,
}

impl Index {
    pub(crate) fn get(&self, topic: &str, partition: i32) -> Option<&Arc<Replica>> {
        self.topics.get(topic)?.get(&partition)
    }

    pub(crate) fn all(&self) -> Vec<Arc<Replica>> {
        self.topics.values().flat_map(BTreeMap::values).cloned().collect()
    }

    pub(crate) fn of_topic(&self, topic: &str) -> Vec<Arc<Replica>> {
        self.topics.get(topic).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Makes a replica of a log.
    pub(crate) fn add(&mut self, host: Arc<Host>, log: Log, topic_id: TopicId) -> Arc<Replica> {
        let TopicPartition { topic, partition } = log.partition().clone();
        let siblings = self.topics.entry(topic).or_default();
        let traffic = siblings.values().next().map(|it| it.traffic.clone()).unwrap_or_default();
        let replica = Replica::new(host, log, topic_id, traffic);
        siblings.insert(partition, replica.clone());
        replica
    }

    pub(crate) fn remove(&mut self, TopicPartition { topic, partition }: &TopicPartition) {
        let Some(partitions) = self.topics.get_mut(topic) else { return };
        partitions.remove(partition);
        if partitions.is_empty() {
            self.topics.remove(topic);
        }
    }
}
