//! What the consumers of a classic group tell each other, inside its opaque bytes.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::frame::{decode_embedded, encode_embedded};
use klamm_protocol::messages::consumer_protocol_assignment::TopicPartition as AssignedTopic;
use klamm_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
use klamm_protocol::{TopicName, TopicPartition};

use crate::Result;
use crate::client::wire;
use crate::routing::by_topic;

const VERSION: i16 = 3;

/// Nothing, if the bytes are empty or no assignment.
pub(crate) fn read_assignment(bytes: &Bytes) -> BTreeSet<TopicPartition> {
    let assignment: ConsumerProtocolAssignment = decode_embedded(bytes).unwrap_or_default();
    let partitions = assignment.assigned_partitions.iter().flat_map(|topic| {
        let name = TopicName::from(&topic.topic);
        topic.partitions.iter().map(move |&index| TopicPartition::new(name.clone(), index))
    });
    partitions.collect()
}

pub(super) fn write_assignment(partitions: Vec<TopicPartition>) -> Result<Bytes> {
    let entries = partitions.into_iter().map(|it| (it.clone(), it.partition));
    let topics = by_topic(entries, |name, indexes| {
        AssignedTopic::default().with_topic(name).with_partitions(indexes)
    });
    let assignment = ConsumerProtocolAssignment::default().with_assigned_partitions(topics);
    Ok(encode_embedded(&assignment, VERSION)?)
}

/// Nothing, if the bytes are no subscription.
pub(super) fn read_subscription(bytes: &Bytes) -> BTreeSet<TopicName> {
    let subscription: ConsumerProtocolSubscription = decode_embedded(bytes).unwrap_or_default();
    subscription.topics.iter().map(|name| name.as_str().into()).collect()
}

/// It claims no partitions, since a member gives up all of them before it joins.
pub(super) fn write_subscription(topics: &[TopicName]) -> Result<Bytes> {
    let topics = topics.iter().map(|name| wire(name)).collect();
    Ok(encode_embedded(&ConsumerProtocolSubscription::default().with_topics(topics), VERSION)?)
}
