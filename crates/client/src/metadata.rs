//! Brokers, topics and leaders, as a Metadata reply gives them.

use std::collections::BTreeSet;

use klamm_protocol::messages::metadata_response::{
    MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::messages::{self, MetadataResponse};
use klamm_protocol::{BrokerId, TopicId, TopicName};

use crate::{Address, Each, Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub cluster_id: Option<String>,
    pub controller: Option<BrokerId>,
    /// The live ones, by id.
    pub brokers: Vec<Node>,
    pub topics: Each<TopicName, Topic>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub id: BrokerId,
    pub address: Address,
    pub rack: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Topic {
    pub id: TopicId,
    pub is_internal: bool,
    /// By index.
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug)]
pub struct Partition {
    pub index: i32,
    pub leader: Option<BrokerId>,
    pub replicas: Vec<BrokerId>,
    pub isr: Vec<BrokerId>,
}

impl Metadata {
    pub fn broker_ids(&self) -> BTreeSet<BrokerId> {
        self.brokers.iter().map(|broker| broker.id).collect()
    }

    pub(crate) fn broker(&self, id: BrokerId) -> Option<&Node> {
        self.brokers.iter().find(|broker| broker.id == id)
    }

    pub(crate) fn read(reply: MetadataResponse) -> Self {
        let brokers = reply.brokers.iter().map(|broker| Node {
            id: broker.node_id.into(),
            address: Address::from_wire(&broker.host, broker.port),
            rack: broker.rack.as_ref().map(ToString::to_string),
        });
        let mut brokers: Vec<_> = brokers.collect();
        brokers.sort();
        let topics = reply.topics.iter();
        Self {
            cluster_id: reply.cluster_id.map(|id| id.to_string()),
            controller: BrokerId::from_wire(reply.controller_id.0),
            brokers,
            topics: topics
                .filter_map(|it| Some((it.name.as_ref()?.into(), Topic::read(it))))
                .collect(),
        }
    }
}

impl Topic {
    pub fn partition(&self, index: i32) -> Option<&Partition> {
        let found = self.partitions.binary_search_by_key(&index, |partition| partition.index);
        found.ok().map(|at| &self.partitions[at])
    }

    /// A random partition that has a leader, or else the first.
    pub(crate) fn any_led_partition(&self) -> i32 {
        let led: Vec<_> = self.partitions.iter().filter(|it| it.leader.is_some()).collect();
        fastrand::choice(led).map_or(0, |it| it.index)
    }

    fn read(topic: &MetadataResponseTopic) -> Result<Self> {
        Error::check(topic.error_code)?;
        let mut partitions: Vec<_> = topic.partitions.iter().map(Partition::read).collect();
        partitions.sort_by_key(|partition| partition.index);
        Ok(Self { id: TopicId(topic.topic_id), is_internal: topic.is_internal, partitions })
    }
}

impl Partition {
    /// A replica that a reassignment is adding counts too, since Metadata does not tell it apart.
    pub fn is_under_replicated(&self) -> bool {
        self.isr.len() < self.replicas.len()
    }

    fn read(partition: &MetadataResponsePartition) -> Self {
        Self {
            index: partition.partition_index,
            leader: BrokerId::from_wire(partition.leader_id.0),
            replicas: broker_ids(&partition.replica_nodes),
            isr: broker_ids(&partition.isr_nodes),
        }
    }
}

pub(crate) fn broker_ids(ids: &[messages::BrokerId]) -> Vec<BrokerId> {
    ids.iter().map(|&id| id.into()).collect()
}
