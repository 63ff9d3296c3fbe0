//! Limits the rate at which replicas are copied, through Kafka's settings of brokers and topics.
//!
//! A broker's settings can be changed only while it runs, so the brokers given must be live.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::{BrokerId, TopicName, TopicPartition};

use crate::{Assignment, Client, ConfigChange, ConfigResource, Reassignment, Result};

const LEADER_RATE: &str = "leader.replication.throttled.rate";
const FOLLOWER_RATE: &str = "follower.replication.throttled.rate";
const LOG_DIR_RATE: &str = "replica.alter.log.dirs.io.max.bytes.per.second";
const LEADER_REPLICAS: &str = "leader.replication.throttled.replicas";
const FOLLOWER_REPLICAS: &str = "follower.replication.throttled.replicas";

/// The replicas that send and receive a copy in some reassignments.
pub struct Copies(BTreeMap<TopicPartition, PartitionCopy>);

struct PartitionCopy {
    sources: BTreeSet<BrokerId>,
    destinations: BTreeSet<BrokerId>,
}

impl Copies {
    /// Those of the moves from `current` to `targets`, and of the moves under way. A topic has one
    /// list of throttled replicas, so a move that was left out would lose its throttle.
    pub fn new(
        current: &Assignment,
        targets: &Assignment,
        under_way: &BTreeMap<TopicPartition, Reassignment>,
    ) -> Self {
        let set = |ids: &[BrokerId]| BTreeSet::from_iter(ids.iter().copied());
        let mut copies = BTreeMap::new();
        for (partition, reassignment) in under_way {
            let destinations = set(&reassignment.adding);
            let sources = &set(&reassignment.replicas) - &destinations;
            copies.insert(partition.clone(), PartitionCopy { sources, destinations });
        }
        for (partition, target) in targets {
            let sources = match copies.remove(partition) {
                Some(copy) => copy.sources,
                None => current.get(partition).map(|ids| set(ids)).unwrap_or_default(),
            };
            let destinations = &set(target) - &sources;
            copies.insert(partition.clone(), PartitionCopy { sources, destinations });
        }
        Self(copies)
    }

    pub fn brokers(&self) -> BTreeSet<BrokerId> {
        self.0.values().flat_map(|copy| &copy.sources | &copy.destinations).collect()
    }

    /// Each topic's sources and destinations, as `partition:broker`.
    fn by_topic(&self) -> BTreeMap<&TopicName, [BTreeSet<String>; 2]> {
        let mut topics = BTreeMap::<_, [BTreeSet<_>; 2]>::new();
        for (TopicPartition { topic, partition }, copy) in &self.0 {
            let [sources, destinations] = topics.entry(topic).or_default();
            sources.extend(copy.sources.iter().map(|id| format!("{partition}:{id}")));
            destinations.extend(copy.destinations.iter().map(|id| format!("{partition}:{id}")));
        }
        topics
    }
}

impl Client {
    /// Marks these replicas as throttled. It has no effect on a broker without a rate.
    pub async fn throttle_copies(&self, copies: &Copies) -> Result<()> {
        for (topic, lists) in copies.by_topic() {
            let [leaders, followers] = lists.map(|list| Some(Vec::from_iter(list).join(",")));
            let changes = [change(LEADER_REPLICAS, leaders), change(FOLLOWER_REPLICAS, followers)];
            self.alter_configs(&ConfigResource::Topic(topic.clone()), &changes).await?;
        }
        Ok(())
    }

    /// In bytes a second, which each broker may send and receive for its throttled replicas.
    pub async fn limit_replication(&self, brokers: &[BrokerId], rate: u64) -> Result<()> {
        self.set_rates(brokers, &[LEADER_RATE, FOLLOWER_RATE], Some(rate)).await
    }

    /// In bytes a second, which each broker may copy between its log directories.
    pub async fn limit_log_dir_moves(&self, brokers: &[BrokerId], rate: u64) -> Result<()> {
        self.set_rates(brokers, &[LOG_DIR_RATE], Some(rate)).await
    }

    pub async fn clear_broker_throttles(&self, brokers: &[BrokerId]) -> Result<()> {
        self.set_rates(brokers, &[LEADER_RATE, FOLLOWER_RATE, LOG_DIR_RATE], None).await
    }

    pub async fn clear_topic_throttles(&self, topics: &[TopicName]) -> Result<()> {
        let changes = [change(LEADER_REPLICAS, None), change(FOLLOWER_REPLICAS, None)];
        for topic in topics {
            self.alter_configs(&ConfigResource::Topic(topic.clone()), &changes).await?;
        }
        Ok(())
    }

    async fn set_rates(
        &self,
        brokers: &[BrokerId],
        keys: &[&str],
        rate: Option<u64>,
    ) -> Result<()> {
        let rate = rate.map(|rate| rate.to_string());
        let changes: Vec<_> = keys.iter().map(|key| change(key, rate.clone())).collect();
        for &broker in brokers {
            self.alter_configs(&ConfigResource::Broker(broker), &changes).await?;
        }
        Ok(())
    }
}

fn change(name: &str, value: Option<String>) -> ConfigChange {
    ConfigChange { name: name.into(), value }
}
