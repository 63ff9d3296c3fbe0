//! What the consumers of a classic group tell each other, inside its opaque bytes.

use std::collections::BTreeSet;

use bytes::Bytes;
use kafka_protocol::messages::ConsumerProtocolAssignment;
use klamm_protocol::frame::decode_embedded;
use klamm_protocol::{TopicName, TopicPartition};

/// Nothing, if the bytes are empty or no assignment.
pub(crate) fn read_assignment(bytes: &Bytes) -> BTreeSet<TopicPartition> {
    let assignment: ConsumerProtocolAssignment = decode_embedded(bytes).unwrap_or_default();
    let partitions = assignment.assigned_partitions.iter().flat_map(|topic| {
        let name = TopicName::from(&topic.topic);
        topic.partitions.iter().map(move |&index| TopicPartition::new(name.clone(), index))
    });
    partitions.collect()
}
