//! A bounded cache of messages' timestamps.

use dashmap::DashMap;
use klamm_metadata::ClusterImage;
use klamm_protocol::{Offset, Timestamp, TopicId, TopicPartition};

const MAX_KNOWN: usize = 16_384;

/// The times of messages that were read before. A stalled group asks for the same ones again.
#[derive(Default)]
pub(crate) struct KnownTimes(DashMap<MessageId, Timestamp>);

/// A message's topic, partition and offset. With the topic's id, a recreated topic starts afresh.
pub(super) type MessageId = (TopicId, i32, Offset);

pub(super) fn message_id(
    image: &ClusterImage,
    key: &TopicPartition,
    offset: Offset,
) -> Option<MessageId> {
    Some((image.topic(&key.topic)?.id, key.partition, offset))
}

impl KnownTimes {
    pub(super) fn get(&self, message_id: MessageId) -> Option<Timestamp> {
        self.0.get(&message_id).map(|time| *time)
    }

    pub(super) fn keep(&self, times: impl Iterator<Item = (MessageId, Timestamp)>) {
        if self.0.len() >= MAX_KNOWN {
            self.0.clear();
        }
        for (message_id, time) in times.take(MAX_KNOWN) {
            self.0.insert(message_id, time);
        }
    }
}
