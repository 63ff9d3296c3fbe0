//! What a topic asks of the batches and the records that are produced to it.

use std::time::Duration;

use super::{BatchHeader, Compression, InvalidBatch, RecordFault, TimestampType};
use crate::Timestamp;

/// A small batch can hold millions of faulty records, and a reply should not list them all.
pub(super) const MAX_RECORD_ERRORS: usize = 1000;

/// What a topic, and the request's version, ask of a batch.
#[derive(Clone, Copy, Debug)]
pub struct ProduceRules {
    pub max_message_bytes: usize,
    pub max_decompressed_message_bytes: usize,
    /// The topic's `compression.type`. `None` keeps the producer's.
    pub compression: Option<Compression>,
    /// The level for `compression`. `None` is the codec's default.
    pub level: Option<i32>,
    pub accepts: Accepts,
    pub timestamp_type: TimestampType,
    pub timestamp_before_max: Duration,
    pub timestamp_after_max: Duration,
    /// Whether the topic is compacted.
    pub requires_key: bool,
    pub now: Timestamp,
}

/// What a version of Produce may carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepts {
    /// Kafka checks neither the format nor the codec, since clients have mixed up their versions.
    AnyFormat,
    BatchWithoutZstd,
    Batch,
}

impl Accepts {
    pub fn of_version(version: i16) -> Self {
        match version {
            ..3 => Self::AnyFormat,
            3..7 => Self::BatchWithoutZstd,
            7.. => Self::Batch,
        }
    }
}

impl ProduceRules {
    pub(super) fn check_size(&self, header: &BatchHeader) -> Result<(), InvalidBatch> {
        let (size, max) = (header.size(), self.max_message_bytes);
        if size > max { Err(InvalidBatch::TooLarge { size, max }) } else { Ok(()) }
    }

    /// For a batch that may decompress to `limit` bytes.
    pub(super) fn record_limit(&self, limit: usize) -> RecordLimit {
        RecordLimit {
            of_topic: self.max_decompressed_message_bytes,
            of_memory: (limit / 4).max(self.max_message_bytes),
        }
    }

    pub(super) fn for_records(&self) -> RecordRules {
        RecordRules {
            requires_key: self.requires_key,
            earliest: self.now - self.timestamp_before_max,
            latest: self.now + self.timestamp_after_max,
        }
    }
}

/// The longest compressed record. It is decompressed whole, so its claimed length is checked first.
#[derive(Clone, Copy)]
pub(super) struct RecordLimit {
    of_topic: usize,
    of_memory: usize,
}

impl RecordLimit {
    pub(super) const NONE: Self = Self { of_topic: usize::MAX, of_memory: usize::MAX };

    #[inline]
    pub(super) fn check(self, length: usize) -> Result<(), InvalidBatch> {
        if length > self.of_topic {
            Err(InvalidBatch::RecordTooLarge { size: length, max: self.of_topic })
        } else if length > self.of_memory {
            Err(InvalidBatch::ExpandsTooFar)
        } else {
            Ok(())
        }
    }
}

pub(super) struct RecordRules {
    requires_key: bool,
    earliest: Timestamp,
    latest: Timestamp,
}

impl RecordRules {
    /// `timestamp` is the one that the record will have in the log.
    #[inline]
    pub(super) fn fault_of(&self, key: Option<&[u8]>, timestamp: Timestamp) -> Option<RecordFault> {
        let &Self { requires_key, earliest, latest } = self;
        if requires_key && key.is_none() {
            Some(RecordFault::NoKey)
        } else if (timestamp < earliest || timestamp > latest) && timestamp != Timestamp::NONE {
            Some(RecordFault::Timestamp { timestamp, earliest, latest })
        } else {
            None
        }
    }
}
