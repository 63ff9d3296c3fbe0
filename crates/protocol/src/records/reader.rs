//! Walks a batch's records.

use super::codec::{Body, Checks};
use super::legacy_reader::LegacyRecords;
use super::rules::RecordLimit;
use super::{BatchHeader, InvalidBatch, MAX_DECOMPRESSED_SIZE, Record, varint};

/// The most bytes that a record's length can take.
const MAX_LENGTH_SIZE: usize = 5;

/// A batch's records, each lent until the next is read:
/// `while let Some(record) = records.next()? { .. }`.
pub struct Records<'a>(Reader<'a>);

enum Reader<'a> {
    Batch(BatchRecords<'a>),
    Message(Box<Result<LegacyRecords<'a>, InvalidBatch>>),
}

impl<'a> Records<'a> {
    pub(super) fn of_batch(header: BatchHeader, body: &'a [u8]) -> Self {
        Self(Reader::Batch(BatchRecords::new(header, body, MAX_DECOMPRESSED_SIZE, Checks::STORED)))
    }

    pub(super) fn of_message(bytes: &'a [u8]) -> Self {
        Self(Reader::Message(Box::new(LegacyRecords::new(bytes))))
    }

    /// The next record, or `None` once the body has proved to hold as many as the header counts.
    #[expect(clippy::should_implement_trait, reason = "an `Iterator` cannot lend its items")]
    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>, InvalidBatch> {
        match &mut self.0 {
            Reader::Batch(records) => records.next(),
            Reader::Message(opened) => match &mut **opened {
                Ok(records) => records.next(),
                Err(error) => Err(error.clone()),
            },
        }
    }
}

/// The records of a batch of format 2.
pub(super) struct BatchRecords<'a> {
    header: BatchHeader,
    body: Body<'a>,
    index: i32,
    record_limit: RecordLimit,
}

impl<'a> BatchRecords<'a> {
    /// Reads `body`, which may decompress to `limit` bytes.
    pub(super) fn new(header: BatchHeader, body: &'a [u8], limit: usize, checks: Checks) -> Self {
        Self {
            header,
            body: Body::new(header.compression(), body, limit, checks),
            index: 0,
            record_limit: RecordLimit::NONE,
        }
    }

    /// The limit applies only if the records are compressed.
    pub(super) fn with_record_limit(mut self, limit: RecordLimit) -> Self {
        if matches!(self.body, Body::Compressed(_)) {
            self.record_limit = limit;
        }
        self
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<Record<'_>>, InvalidBatch> {
        let index = self.index;
        let ahead = self.body.peek(MAX_LENGTH_SIZE)?;
        if index >= self.header.record_count() {
            return match ahead {
                [] => Ok(None),
                _ => Err(InvalidBatch::SurplusRecords(index)),
            };
        }
        let malformed = || InvalidBatch::MalformedRecord(index);
        let mut rest = ahead;
        let length = varint::take_size(&mut rest).ok_or_else(malformed)?;
        self.record_limit.check(length)?;
        let start = ahead.len() - rest.len();
        let bytes = self.body.take(start + length)?.ok_or_else(malformed)?;
        self.index += 1;
        Record::parse(&bytes[start..], &self.header).map(Some).ok_or_else(malformed)
    }

    /// How many bytes have been decompressed so far.
    pub(super) fn decompressed(&self) -> usize {
        self.body.decompressed()
    }
}
