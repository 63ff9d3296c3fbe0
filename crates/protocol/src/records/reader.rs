//! Walks a batch's records.

use super::codec::Body;
use super::{BatchHeader, InvalidBatch, Record, varint};

/// The most bytes that a record's length can take.
const MAX_LENGTH_SIZE: usize = 5;

/// A batch's records, each lent until the next is read:
/// `while let Some(record) = records.next()? { .. }`.
pub struct Records<'a> {
    header: BatchHeader,
    body: Body<'a>,
    index: i32,
    longest_record: usize,
}

impl<'a> Records<'a> {
    /// Reads `body`, which may decompress to `limit` bytes.
    pub(super) fn new(header: BatchHeader, body: &'a [u8], limit: usize) -> Self {
        Self {
            header,
            body: Body::new(header.compression(), body, limit),
            index: 0,
            longest_record: usize::MAX,
        }
    }

    /// A compressed record is decompressed whole, so one that claims more than `length` is refused.
    pub(super) fn refusing_records_over(mut self, length: usize) -> Self {
        if matches!(self.body, Body::Compressed(_)) {
            self.longest_record = length;
        }
        self
    }

    /// The next record, or `None` once the body has proved to hold as many as the header counts.
    #[expect(clippy::should_implement_trait, reason = "an `Iterator` cannot lend its items")]
    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>, InvalidBatch> {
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
        if length > self.longest_record {
            return Err(InvalidBatch::ExpandsTooFar);
        }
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
