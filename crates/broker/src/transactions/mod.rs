//! The traffic between transaction coordinators and partition leaders, on one broker or two.
//!
//! Before a transaction's first write to a partition, its leader asks the coordinator. After the
//! last, the coordinator has the leader append a marker.

mod courier;
mod markers;
mod verifier;

use klamm_coordinator::partition_for;
use klamm_metadata::ClusterImage;
use klamm_protocol::{BrokerId, TopicName, TopicPartition};
pub(crate) use markers::{LateLeaders, MarkerWriter, protocol_of};
pub(crate) use verifier::{Dialect, Verifier, Writer};

/// The partition of an internal topic that holds a group or a transactional id.
pub(crate) fn home_of(image: &ClusterImage, topic: &str, key: &str) -> Option<TopicPartition> {
    let topic = image.topic(topic)?;
    let index = partition_for(key, topic.partitions.len().try_into().ok()?);
    Some(TopicPartition::new(topic.name.clone(), index))
}

fn leader_of(image: &ClusterImage, partition: &TopicPartition) -> Option<BrokerId> {
    image.partition(partition)?.leader()
}

/// Each run of partitions of one topic, as a request lists it.
fn by_topic(partitions: &[TopicPartition]) -> impl Iterator<Item = (&TopicName, Vec<i32>)> {
    let runs = partitions.chunk_by(|a, b| a.topic == b.topic);
    runs.map(|run| (&run[0].topic, run.iter().map(|it| it.partition).collect()))
}
