//! Kafka's `GroupMetadataValue`: a classic group after a rebalance.

use klamm_coordinator::RawRecord;
use klamm_protocol::Timestamp;
use klamm_protocol::messages::consumer_offsets::{GroupMetadataValue, MemberMetadata};
use klamm_protocol::messages::{Malformed, TooLong, text};

use super::millis::to_millis;
use crate::classic::{GroupMetadata, Member, Members, Protocol, Timeouts};
use crate::names::{MemberId, Text};

const WITH_INSTANCE_ID: i16 = 3;

pub(super) fn encode(metadata: &GroupMetadata, out: &mut RawRecord) -> Result<(), TooLong> {
    let members = metadata.members.iter().map(|(id, member)| {
        Ok(MemberMetadata {
            member_id: text(id),
            group_instance_id: member.instance_id.as_deref().map(text),
            client_id: text(&member.client_id),
            client_host: text(&member.client_host),
            rebalance_timeout: to_millis(member.timeouts.rebalance)?,
            session_timeout: to_millis(member.timeouts.session)?,
            subscription: metadata.subscription(member).cloned().unwrap_or_default(),
            assignment: member.assignment.clone(),
        })
    });
    let value = GroupMetadataValue {
        protocol_type: text(&metadata.protocol_type),
        generation: metadata.generation,
        protocol: metadata.protocol.as_deref().map(text),
        leader: metadata.leader.as_deref().map(text),
        current_state_timestamp: metadata.since.unwrap_or(Timestamp::NONE).0,
        members: members.collect::<Result<_, _>>()?,
    };
    out.set_value(WITH_INSTANCE_ID, &value)
}

pub(super) fn decode(value: GroupMetadataValue) -> Result<GroupMetadata, Malformed> {
    let protocol = value.protocol.as_deref().map(Text::from);
    let mut members = Members::default();
    for member in value.members {
        let protocol = protocol.clone().ok_or(Malformed::Null)?;
        members.insert(member.member_id.as_str().into(), decode_member(member, protocol)?);
    }
    let since = Timestamp(value.current_state_timestamp);
    Ok(GroupMetadata {
        protocol_type: value.protocol_type.as_str().into(),
        generation: value.generation,
        protocol,
        leader: value.leader.as_deref().map(MemberId::from),
        since: (since != Timestamp::NONE).then_some(since),
        members,
    })
}

/// Only the protocol that was chosen is stored, so it is the one that a loaded member supports.
fn decode_member(member: MemberMetadata, protocol: Text) -> Result<Member, Malformed> {
    Ok(Member {
        instance_id: member.group_instance_id.as_deref().map(Into::into),
        client_id: member.client_id.as_str().into(),
        client_host: member.client_host.as_str().into(),
        timeouts: Timeouts::from_millis(member.session_timeout, member.rebalance_timeout)
            .ok_or(Malformed::OutOfRange)?,
        protocols: [Protocol { name: protocol, metadata: member.subscription }].into(),
        assignment: member.assignment,
        charge: None,
    })
}
