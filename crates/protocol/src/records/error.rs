//! Why a batch is refused, and the code that Kafka answers each reason with.

use super::{Compression, MAX_DECOMPRESSED_SIZE};
use crate::{ErrorCode, Offset, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidBatch {
    #[error("there is no whole record batch")]
    Truncated,
    #[error("a produce request may hold only one record batch for each partition")]
    SeveralBatches,
    #[error("a record batch cannot have the length {0}")]
    Length(i32),
    #[error("the record batch has magic {0}, which is not allowed here")]
    Magic(i8),
    #[error("the record batch has the checksum {computed}, but its header says {stored}")]
    Checksum { stored: u32, computed: u32 },
    #[error("the record batch has {size} bytes, and max.message.bytes is {max}")]
    TooLarge { size: usize, max: usize },
    #[error(
        "the record batch decompresses to more than {MAX_DECOMPRESSED_SIZE} bytes, or one record to more than a quarter of that"
    )]
    ExpandsTooFar,
    #[error("a record has {size} bytes, and max.decompressed.message.bytes is {max}")]
    RecordTooLarge { size: usize, max: usize },
    #[error("the record batch has the unknown compression type {0}")]
    UnknownCompression(u8),
    #[error("zstd needs version 7 or later of the produce request")]
    ZstdTooEarly,
    #[error("zstd cannot be converted to the message format of this version of Fetch")]
    ZstdForOldConsumer,
    #[error("the message set is not valid: {0}")]
    MessageSet(&'static str),
    #[error("the record batch is not valid {0}: {1}")]
    Undecodable(Compression, String),
    #[error("a produced record batch must have the base offset 0, not {0}")]
    BaseOffset(Offset),
    #[error("the record batch counts {count} records, and its last offset delta is {last_delta}")]
    RecordCount { count: i32, last_delta: i32 },
    #[error("clients may not write control records")]
    Control,
    #[error("a record batch with a producer id cannot have the sequence {0}")]
    Sequence(i32),
    #[error("record {0} of the batch is malformed or missing")]
    MalformedRecord(i32),
    #[error("the record batch holds more than the {0} records that it counts")]
    SurplusRecords(i32),
    /// Never empty.
    #[error("record {} of the batch was rejected: {}", .0[0].index, .0[0].fault)]
    Rejected(Vec<RecordError>),
}

impl InvalidBatch {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Length(_) | Self::Checksum { .. } => ErrorCode::CorruptMessage,
            Self::Magic(magic) if !(0..2).contains(magic) => ErrorCode::CorruptMessage,
            Self::TooLarge { .. } | Self::ExpandsTooFar => ErrorCode::MessageTooLarge,
            Self::ZstdTooEarly | Self::ZstdForOldConsumer => ErrorCode::UnsupportedCompressionType,
            Self::UnknownCompression(_) | Self::Undecodable(..) => ErrorCode::UnknownServerError,
            Self::Rejected(errors) if errors.iter().any(|e| e.fault != RecordFault::NoKey) => {
                ErrorCode::InvalidTimestamp
            }
            Self::Truncated
            | Self::SeveralBatches
            | Self::Magic(_)
            | Self::MessageSet(_)
            | Self::RecordTooLarge { .. }
            | Self::BaseOffset(_)
            | Self::RecordCount { .. }
            | Self::Control
            | Self::Sequence(_)
            | Self::MalformedRecord(_)
            | Self::SurplusRecords(_)
            | Self::Rejected(_) => ErrorCode::InvalidRecord,
        }
    }

    /// The `record_errors` of a Produce reply: the first thousand records at fault.
    pub fn record_errors(&self) -> &[RecordError] {
        match self {
            Self::Rejected(errors) => errors,
            _ => &[],
        }
    }
}

/// A well-formed record that its topic does not accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordError {
    /// The record's place in its batch.
    pub index: i32,
    pub fault: RecordFault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordFault {
    #[error("Compacted topic cannot accept message without key")]
    NoKey,
    #[error("Timestamp {timestamp} is out of range. It should be within [{earliest}, {latest}]")]
    Timestamp { timestamp: Timestamp, earliest: Timestamp, latest: Timestamp },
    #[error("Producer should not set timestamp type to LogAppendTime")]
    TimestampType,
}
