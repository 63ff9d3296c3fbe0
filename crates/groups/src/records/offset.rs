//! Kafka's `OffsetCommitValue`.
//!
//! Version 4 has the topic's id, but neither Burrow nor Kafka up to 3.4.0 can read it. So the id goes
//! in a header of the record.

use klamm_coordinator::RawRecord;
use klamm_protocol::messages::consumer_offsets::OffsetCommitValue;
use klamm_protocol::messages::{TooLong, text};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp, TopicId};
use uuid::Uuid;

use crate::offsets::CommittedOffset;

/// The only version with an expiry time, which only requests too old for a leader epoch can set.
const WITH_EXPIRY: i16 = 1;
const WITH_LEADER_EPOCH: i16 = 3;

pub(super) fn encode(offset: &CommittedOffset, out: &mut RawRecord) -> Result<(), TooLong> {
    if let Some(id) = offset.topic_id {
        out.topic_id.extend(id.0.as_bytes());
    }
    let value = OffsetCommitValue {
        offset: offset.offset.0,
        leader_epoch: LeaderEpoch::to_wire(offset.leader_epoch),
        metadata: text(&offset.metadata),
        commit_timestamp: offset.committed_at.0,
        expire_timestamp: offset.expires_at.unwrap_or(Timestamp::NONE).0,
        ..OffsetCommitValue::default()
    };
    out.set_value(if offset.expires_at.is_some() { WITH_EXPIRY } else { WITH_LEADER_EPOCH }, &value)
}

pub(super) fn decode(value: OffsetCommitValue, raw: &RawRecord) -> CommittedOffset {
    let topic_id = Uuid::from_slice(&raw.topic_id).unwrap_or(value.topic_id);
    let expires_at = Timestamp(value.expire_timestamp);
    CommittedOffset {
        offset: Offset(value.offset),
        leader_epoch: LeaderEpoch::from_wire(value.leader_epoch),
        metadata: value.metadata.as_str().into(),
        committed_at: Timestamp(value.commit_timestamp),
        expires_at: (expires_at != Timestamp::NONE).then_some(expires_at),
        topic_id: (!topic_id.is_nil()).then_some(TopicId(topic_id)),
    }
}
