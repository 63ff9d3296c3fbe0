//! A bounded cache of messages' timestamps.

use std::collections::HashMap;

use klamm_metadata::ClusterImage;
use klamm_protocol::{Offset, Timestamp, TopicId, TopicPartition};
use parking_lot::Mutex;

const MAX_KNOWN: usize = 16_384;

/// The times of messages that were read before. A stalled group asks for the same ones again.
#[derive(Default)]
pub(crate) struct KnownTimes(Mutex<HashMap<MessageId, Timestamp>>);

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
        self.0.lock().get(&message_id).copied()
    }

    pub(super) fn keep(&self, times: impl Iterator<Item = (MessageId, Timestamp)>) {
        let mut known = self.0.lock();
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        known.extend(times.take(MAX_KNOWN));
    }
}
