//! Kafka 4's `ConsumerGroup*` records. Each value is at version 0, which is flexible.

use std::time::Duration;

use bytes::Bytes;
use klamm_coordinator::codec::{Malformed, Reader, TooLong, Writer};
use klamm_protocol::Timestamp;

use super::fields::{array, decode_topic_id, encode_topic_id, end_structure, millis, tagged};
use crate::assignor::{Partition, by_topic};
use crate::classic::Protocol;
use crate::consumer::{Change, ClassicProfile, Matches, Profile};
use crate::membership::{AssignmentEpoch, GroupEpoch, HeldPartitions, MemberProgress, MemberState};
use crate::names::GroupId;

const EPOCH: i16 = 3;
const TOPIC_LIST: i16 = 4;
const PROFILE: i16 = 5;
const ASSIGNMENT_EPOCH: i16 = 6;
const TARGET: i16 = 7;
const PROGRESS: i16 = 8;
const REGEX: i16 = 16;

const VERSION: i16 = 0;

pub(super) fn encode_key(group: &str, change: &Change, key: &mut Writer) -> Result<(), TooLong> {
    let (kind, name): (_, Option<&str>) = match change {
        Change::Epoch(_) => (EPOCH, None),
        Change::TopicListGone => (TOPIC_LIST, None),
        Change::Profile(member, _) => (PROFILE, Some(member)),
        Change::AssignmentEpoch(_) => (ASSIGNMENT_EPOCH, None),
        Change::Target(member, _) => (TARGET, Some(member)),
        Change::Progress(member, _) => (PROGRESS, Some(member)),
        Change::Regex(regex, _) => (REGEX, Some(regex)),
    };
    key.i16(kind);
    key.string(group)?;
    name.map_or(Ok(()), |name| key.string(name))
}

pub(super) fn encode_value(change: &Change, value: &mut Writer) -> Result<(), TooLong> {
    if change.is_tombstone() {
        return Ok(());
    }
    value.version(VERSION, VERSION);
    let mut tagged = Writer::flexible();
    match change {
        Change::Epoch(Some(GroupEpoch { epoch, topics_hash: extra }))
        | Change::AssignmentEpoch(Some(AssignmentEpoch { epoch, at: Timestamp(extra) })) => {
            value.i32(*epoch);
            if *extra != 0 {
                tagged.i64(*extra);
            }
        }
        Change::Profile(_, Some(profile)) => encode_profile(profile, value, &mut tagged)?,
        Change::Target(_, Some(target)) => encode_partitions(target.iter(), None, value)?,
        Change::Progress(_, Some(progress)) => {
            value.i32(progress.epoch);
            value.i32(progress.previous_epoch);
            value.i8(progress.state as i8);
            for held in [&progress.assigned, &progress.revoking] {
                encode_partitions(held.keys(), Some(held), value)?;
            }
        }
        Change::Regex(_, Some(matches)) => {
            value.count(matches.topics.len())?;
            matches.topics.iter().try_for_each(|topic| value.string(topic))?;
            value.i64(matches.version);
            value.i64(matches.at.0);
        }
        _ => {}
    }
    end_structure(value, &tagged);
    Ok(())
}

fn encode_profile(it: &Profile, value: &mut Writer, tagged: &mut Writer) -> Result<(), TooLong> {
    value.nullable_string(it.instance_id.as_deref())?;
    value.nullable_string(it.rack.as_deref())?;
    value.string(&it.client_id)?;
    value.string(&it.client_host)?;
    value.count(it.topics.len())?;
    it.topics.iter().try_for_each(|topic| value.string(topic))?;
    value.string(&it.regex)?;
    value.i32(millis(it.rebalance_timeout)?);
    value.nullable_string(it.assignor.as_deref())?;
    let Some(classic) = &it.classic else { return Ok(()) };
    // The structure is not null.
    tagged.i8(1);
    tagged.i32(millis(classic.session_timeout)?);
    tagged.count(classic.protocols.len())?;
    for protocol in classic.protocols.iter() {
        tagged.string(&protocol.name)?;
        tagged.bytes(&protocol.metadata)?;
        tagged.tagged_fields(&[]);
    }
    tagged.tagged_fields(&[]);
    Ok(())
}

fn encode_partitions<'a>(
    partitions: impl Iterator<Item = &'a Partition>,
    epochs: Option<&HeldPartitions>,
    value: &mut Writer,
) -> Result<(), TooLong> {
    let topics = by_topic(partitions);
    let mut epochs = epochs.map(HeldPartitions::values);
    value.count(topics.len())?;
    for (topic, indexes) in topics {
        encode_topic_id(topic, value);
        value.count(indexes.len())?;
        indexes.iter().for_each(|&index| value.i32(index));
        let mut tagged = Writer::flexible();
        if let Some(epochs) = &mut epochs {
            tagged.count(indexes.len())?;
            epochs.take(indexes.len()).for_each(|&epoch| tagged.i32(epoch));
        }
        end_structure(value, &tagged);
    }
    Ok(())
}

/// Gives `None` for any other type or version of record.
pub(super) fn decode(
    kind: i16,
    mut key: Reader,
    mut value: Option<Reader>,
) -> Result<Option<(GroupId, Change)>, Malformed> {
    let is_known = [EPOCH, PROFILE, ASSIGNMENT_EPOCH, TARGET, PROGRESS, REGEX].contains(&kind);
    if !is_known || value.as_mut().map_or(Ok(VERSION), |it| it.version(VERSION))? != VERSION {
        return Ok(None);
    }
    let (group, value) = (key.string()?.into(), value.as_mut());
    let change = match kind {
        EPOCH => {
            let read = value.map(decode_epoch).transpose()?;
            Change::Epoch(read.map(|(epoch, topics_hash)| GroupEpoch { epoch, topics_hash }))
        }
        ASSIGNMENT_EPOCH => {
            let read = value.map(decode_epoch).transpose()?;
            Change::AssignmentEpoch(
                read.map(|(epoch, at)| AssignmentEpoch { epoch, at: Timestamp(at) }),
            )
        }
        PROFILE => Change::Profile(key.string()?.into(), value.map(decode_profile).transpose()?),
        TARGET => {
            let held = value.map(|value| decode_partitions(value, 0)).transpose()?;
            Change::Target(key.string()?.into(), held.map(|held| held.into_keys().collect()))
        }
        PROGRESS => Change::Progress(key.string()?.into(), value.map(decode_progress).transpose()?),
        _ => Change::Regex(key.string()?.into(), value.map(decode_matches).transpose()?),
    };
    Ok(Some((group, change)))
}

fn timeout(value: &mut Reader) -> Result<Duration, Malformed> {
    Ok(Duration::from_millis(value.i32()?.try_into().unwrap_or(0)))
}

fn decode_epoch(value: &mut Reader) -> Result<(i32, i64), Malformed> {
    Ok((value.i32()?, tagged(value, Reader::i64)?.unwrap_or(0)))
}

fn decode_profile(value: &mut Reader) -> Result<Box<Profile>, Malformed> {
    Ok(Box::new(Profile {
        instance_id: value.nullable_string()?.map(Into::into),
        rack: value.nullable_string()?.map(Into::into),
        client_id: value.string()?.into(),
        client_host: value.string()?.into(),
        topics: Profile::sorted_topics(array(value, Reader::string)?.into_iter()),
        regex: value.nullable_string()?.unwrap_or_default().into(),
        rebalance_timeout: timeout(value)?,
        assignor: value.nullable_string()?.map(Into::into),
        classic: tagged(value, decode_classic_profile)?.flatten(),
        memory: None.into(),
    }))
}

fn decode_classic_profile(value: &mut Reader) -> Result<Option<ClassicProfile>, Malformed> {
    if value.i8()? <= 0 {
        return Ok(None);
    }
    let session_timeout = timeout(value)?;
    let protocols = array(value, |value| {
        let (name, metadata) = (value.string()?.into(), Bytes::copy_from_slice(value.bytes()?));
        value.skip_tagged_fields().map(|()| Protocol { name, metadata })
    })?;
    Ok(Some(ClassicProfile { session_timeout, protocols: protocols.into() }))
}

fn decode_progress(value: &mut Reader) -> Result<Box<MemberProgress>, Malformed> {
    let (epoch, previous_epoch) = (value.i32()?, value.i32()?);
    let state = match value.i8()? {
        0 => MemberState::Stable,
        2 => MemberState::Unreleased,
        // From here a member's next heartbeat works out where it stands.
        _ => MemberState::Unrevoked,
    };
    let assigned = decode_partitions(value, epoch.max(0))?;
    let revoking = decode_partitions(value, epoch.max(0))?;
    Ok(Box::new(MemberProgress { epoch, previous_epoch, state, assigned, revoking }))
}

/// Before Kafka 4.3 a partition has no epoch of its own.
fn decode_partitions(value: &mut Reader, default_epoch: i32) -> Result<HeldPartitions, Malformed> {
    let mut held = HeldPartitions::new();
    for _ in 0..value.count()? {
        let topic = decode_topic_id(value)?;
        let indexes = array(value, Reader::i32)?;
        let epochs = tagged(value, |field| array(field, Reader::i32))?.unwrap_or_default();
        let epochs = epochs.into_iter().chain(std::iter::repeat(default_epoch));
        held.extend(indexes.into_iter().map(|index| Partition { topic, index }).zip(epochs));
    }
    Ok(held)
}

fn decode_matches(value: &mut Reader) -> Result<Matches, Malformed> {
    let topics = Profile::sorted_topics(array(value, Reader::string)?.into_iter());
    Ok(Matches { topics: (*topics).into(), version: value.i64()?, at: Timestamp(value.i64()?) })
}
