//! Kafka's `GroupMetadataValue`: a classic group after a rebalance.

use bytes::Bytes;
use klamm_coordinator::codec::{Malformed, Reader, TooLong, Writer};
use klamm_protocol::Timestamp;

use super::fields::millis;
use crate::classic::{GroupMetadata, Member, Members, Protocol, Timeouts};
use crate::names::{MemberId, Text};

const WITH_REBALANCE_TIMEOUT: i16 = 1;
const WITH_TIMESTAMP: i16 = 2;
const WITH_INSTANCE_ID: i16 = 3;

pub(super) fn encode(metadata: &GroupMetadata, value: &mut Writer) -> Result<(), TooLong> {
    value.i16(WITH_INSTANCE_ID);
    value.string(&metadata.protocol_type)?;
    value.i32(metadata.generation);
    value.nullable_string(metadata.protocol.as_deref())?;
    value.nullable_string(metadata.leader.as_deref())?;
    value.i64(metadata.since.unwrap_or(Timestamp::NONE).0);
    value.count(metadata.members.len())?;
    for (id, member) in metadata.members.iter() {
        value.string(id)?;
        value.nullable_string(member.instance_id.as_deref())?;
        value.string(&member.client_id)?;
        value.string(&member.client_host)?;
        value.i32(millis(member.timeouts.rebalance)?);
        value.i32(millis(member.timeouts.session)?);
        value.bytes(metadata.subscription(member).map_or(&[], |bytes| bytes))?;
        value.bytes(&member.assignment)?;
    }
    Ok(())
}

pub(super) fn decode(mut value: Reader, version: i16) -> Result<GroupMetadata, Malformed> {
    let protocol_type = value.string()?.into();
    let generation = value.i32()?;
    let protocol = value.nullable_string()?.map(Text::from);
    let leader = value.nullable_string()?.map(MemberId::from);
    let since = if version >= WITH_TIMESTAMP { Timestamp(value.i64()?) } else { Timestamp::NONE };
    let mut members = Members::default();
    for _ in 0..value.count()? {
        let id = value.string()?.into();
        let protocol = protocol.clone().ok_or(Malformed::Null)?;
        members.insert(id, decode_member(&mut value, version, protocol)?);
    }
    let since = (since != Timestamp::NONE).then_some(since);
    Ok(GroupMetadata { protocol_type, generation, protocol, leader, since, members })
}

/// Only the protocol that was chosen is stored, so it is the one that a loaded member supports.
fn decode_member(value: &mut Reader, version: i16, protocol: Text) -> Result<Member, Malformed> {
    let instance_id = if version >= WITH_INSTANCE_ID { value.nullable_string()? } else { None };
    let (client_id, client_host) = (value.string()?, value.string()?);
    let rebalance_timeout = if version >= WITH_REBALANCE_TIMEOUT { value.i32()? } else { -1 };
    let session_timeout = value.i32()?;
    let (subscription, assignment) = (value.bytes()?, value.bytes()?);
    value.skip_tagged_fields()?;
    Ok(Member {
        instance_id: instance_id.map(Into::into),
        client_id: client_id.into(),
        client_host: client_host.into(),
        timeouts: Timeouts::from_millis(session_timeout, rebalance_timeout)
            .ok_or(Malformed::OutOfRange)?,
        protocols: [Protocol { name: protocol, metadata: Bytes::copy_from_slice(subscription) }]
            .into(),
        assignment: Bytes::copy_from_slice(assignment),
        charge: None,
    })
}
