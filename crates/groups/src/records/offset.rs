//! Kafka's `OffsetCommitValue`.

use klamm_coordinator::codec::{Malformed, Reader, TooLong, Writer};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::fields::{FLEXIBLE, decode_topic_id, encode_topic_id, end_structure, tagged};
use crate::offsets::CommittedOffset;

/// The only version with an expiry time, which only requests too old for a leader epoch can set.
const WITH_EXPIRY: i16 = 1;
const WITH_LEADER_EPOCH: i16 = 3;

pub(super) fn encode(offset: &CommittedOffset, value: &mut Writer) -> Result<(), TooLong> {
    let version = match (offset.expires_at, offset.topic_id) {
        (Some(_), _) => WITH_EXPIRY,
        (None, None) => WITH_LEADER_EPOCH,
        (None, Some(_)) => FLEXIBLE,
    };
    value.version(version, FLEXIBLE);
    value.i64(offset.offset.0);
    if version >= WITH_LEADER_EPOCH {
        value.i32(LeaderEpoch::to_wire(offset.leader_epoch));
    }
    value.string(&offset.metadata)?;
    value.i64(offset.committed_at.0);
    if let Some(expires_at) = offset.expires_at {
        value.i64(expires_at.0);
    }
    if let Some(id) = offset.topic_id {
        let mut field = Writer::flexible();
        encode_topic_id(id, &mut field);
        end_structure(value, &field);
    }
    Ok(())
}

pub(super) fn decode(mut value: Reader, version: i16) -> Result<CommittedOffset, Malformed> {
    let offset = Offset(value.i64()?);
    let leader_epoch = if version >= WITH_LEADER_EPOCH { value.i32()? } else { -1 };
    let metadata = value.string()?.into();
    let committed_at = Timestamp(value.i64()?);
    let expires_at = if version == WITH_EXPIRY { Timestamp(value.i64()?) } else { Timestamp::NONE };
    Ok(CommittedOffset {
        offset,
        leader_epoch: LeaderEpoch::from_wire(leader_epoch),
        metadata,
        committed_at,
        expires_at: (expires_at != Timestamp::NONE).then_some(expires_at),
        topic_id: tagged(&mut value, decode_topic_id)?.filter(|id| !id.0.is_nil()),
    })
}
