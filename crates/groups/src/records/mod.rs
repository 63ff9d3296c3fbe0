//! The records of `__consumer_offsets`, in Kafka's formats.
//!
//! A key opens with the record's type, and a value with its version. Every version is read. Offsets
//! and classic groups are written in versions that Kafka 3.9 and 4 both read.

mod consumer;
mod fields;
mod group;
mod offset;
#[cfg(test)]
mod tests;

use klamm_coordinator::codec::{Malformed, Reader, StateRecord, TooLong, Writer};
use klamm_protocol::TopicPartition;

use self::fields::FLEXIBLE;
use crate::classic::GroupMetadata;
use crate::consumer::Change;
use crate::names::GroupId;
use crate::offsets::CommittedOffset;

const LEGACY_OFFSET: i16 = 0;
const OFFSET: i16 = 1;
const CLASSIC_GROUP: i16 = 2;

/// A key and its value, which is `None` in a tombstone.
#[derive(Debug)]
pub(crate) enum Record {
    Offset(GroupId, TopicPartition, Option<CommittedOffset>),
    Group(GroupId, Option<Box<GroupMetadata>>),
    Consumer(GroupId, Change),
}

impl StateRecord for Record {
    fn encode_key(&self, key: &mut Writer) -> Result<(), TooLong> {
        match self {
            Self::Offset(group, partition, _) => {
                key.i16(OFFSET);
                key.string(group)?;
                key.string(&partition.topic)?;
                key.i32(partition.partition);
                Ok(())
            }
            Self::Group(group, _) => {
                key.i16(CLASSIC_GROUP);
                key.string(group)
            }
            Self::Consumer(group, change) => consumer::encode_key(group, change, key),
        }
    }

    fn encode_value(&self, value: &mut Writer) -> Result<(), TooLong> {
        match self {
            Self::Offset(_, _, Some(offset)) => offset::encode(offset, value),
            Self::Group(_, Some(metadata)) => group::encode(metadata, value),
            Self::Offset(_, _, None) | Self::Group(_, None) => Ok(()),
            Self::Consumer(_, change) => consumer::encode_value(change, value),
        }
    }

    fn decode(mut key: Reader, mut value: Option<Reader>) -> Result<Option<Self>, Malformed> {
        let kind = key.i16()?;
        if !(LEGACY_OFFSET..=CLASSIC_GROUP).contains(&kind) {
            let decoded = consumer::decode(kind, key, value)?;
            return Ok(decoded.map(|(group, change)| Self::Consumer(group, change)));
        }
        let version = value.as_mut().map_or(Ok(0), |value| value.version(FLEXIBLE))?;
        if !(0..=FLEXIBLE).contains(&version) {
            return Ok(None);
        }
        let group = key.string()?.into();
        Ok(Some(if kind == CLASSIC_GROUP {
            let metadata = value.map(|value| group::decode(value, version)).transpose()?;
            Self::Group(group, metadata.map(Box::new))
        } else {
            let partition = TopicPartition::new(key.string()?, key.i32()?);
            let offset = value.map(|value| offset::decode(value, version)).transpose()?;
            Self::Offset(group, partition, offset)
        }))
    }
}

/// Decodes a record as a load does.
#[cfg(feature = "testing")]
pub fn decode_record(
    key: Reader,
    value: Option<Reader>,
) -> Result<Option<impl StateRecord + use<>>, Malformed> {
    Record::decode(key, value)
}
