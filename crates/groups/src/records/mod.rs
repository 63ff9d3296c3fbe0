//! The records of `__consumer_offsets`, in Kafka's formats.
//!
//! A key opens with the record's type, and a value with its version. Every version is read. What
//! is written is the last version before the flexible ones, which Kafka 3.9 and 4 both read.

mod group;
mod offset;
#[cfg(test)]
mod tests;

use klamm_coordinator::codec::{Malformed, Reader, StateRecord, TooLong, Writer};
use klamm_protocol::TopicPartition;

use crate::classic::Roster;
use crate::names::GroupId;
use crate::offsets::CommittedOffset;

const LEGACY_OFFSET: i16 = 0;
const OFFSET: i16 = 1;
const CLASSIC_GROUP: i16 = 2;

/// The newest version of both kinds of value, and the first flexible one.
const FLEXIBLE: i16 = 4;

/// A key and its value, which is `None` in a tombstone.
#[derive(Debug)]
pub(crate) enum Record {
    Offset(GroupId, TopicPartition, Option<CommittedOffset>),
    Group(GroupId, Option<Box<Roster>>),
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
        }
    }

    fn encode_value(&self, value: &mut Writer) -> Result<(), TooLong> {
        match self {
            Self::Offset(_, _, Some(offset)) => offset::encode(offset, value),
            Self::Group(_, Some(roster)) => group::encode(roster, value),
            Self::Offset(_, _, None) | Self::Group(_, None) => Ok(()),
        }
    }

    fn decode(mut key: Reader, mut value: Option<Reader>) -> Result<Option<Self>, Malformed> {
        let version = value.as_mut().map_or(Ok(0), |value| value.version(FLEXIBLE))?;
        if !(0..=FLEXIBLE).contains(&version) {
            return Ok(None);
        }
        Ok(match key.i16()? {
            LEGACY_OFFSET | OFFSET => Some(Self::Offset(
                key.string()?.into(),
                TopicPartition::new(key.string()?, key.i32()?),
                value.map(|value| offset::decode(value, version)).transpose()?,
            )),
            CLASSIC_GROUP => Some(Self::Group(
                key.string()?.into(),
                value.map(|value| group::decode(value, version)).transpose()?.map(Box::new),
            )),
            _ => None,
        })
    }
}
