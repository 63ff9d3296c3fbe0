//! A batch that is read where it lies, without a copy.

use std::iter;

use super::header::CHECKSUMMED;
use super::{BatchHeader, HEADER_SIZE, InvalidBatch, Records, legacy_message};
use crate::{LeaderEpoch, Offset, crc32c, legacy_crc32};

/// A whole batch, borrowed. Only its header has been read.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    header: BatchHeader,
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch at the start of `bytes`.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, InvalidBatch> {
        let header = BatchHeader::parse(bytes)?;
        let bytes = bytes.get(..header.size()).ok_or(InvalidBatch::Truncated)?;
        Ok(Self { header, bytes })
    }

    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn check_crc(&self) -> Result<(), InvalidBatch> {
        let stored = self.header.crc();
        let computed = match self.header.legacy_format() {
            None => crc32c(&[&self.bytes[CHECKSUMMED..]]),
            Some(_) => legacy_crc32(&self.bytes[legacy_message::CHECKSUMMED..]),
        };
        if stored == computed { Ok(()) } else { Err(InvalidBatch::Checksum { stored, computed }) }
    }

    pub fn records(&self) -> Records<'a> {
        match self.header.legacy_format() {
            None => Records::of_batch(self.header, self.body()),
            Some(_) => Records::of_message(self.bytes),
        }
    }

    /// The header, with the offset at which a wrapper really starts. That takes decompressing it.
    ///
    /// Records before `previous_end` do not count, and consumers skip them. A follower stores them
    /// again if it gets a whole wrapper of which an earlier leader had compacted away the end.
    pub fn exact_header(&self, previous_end: Offset) -> Result<BatchHeader, InvalidBatch> {
        let (mut header, last) = (self.header, self.header.last_offset());
        if !header.is_wrapper() {
            return Ok(header);
        }
        let (mut records, mut offsets) = (self.records(), None);
        while let Some(record) = records.next()? {
            offsets.get_or_insert((record.offset, record.offset)).1 = record.offset;
        }
        let Some((mut first, _)) = offsets.filter(|offsets| offsets.1 == last) else {
            return Err(InvalidBatch::MessageSet("a wrapper lacks the message at its offset"));
        };
        if previous_end <= last {
            first = first.max(previous_end);
        }
        let delta = i32::try_from(last - first).unwrap_or(i32::MAX);
        header.assign(last + -i64::from(delta), LeaderEpoch(-1));
        header.set_last_offset_delta(delta);
        Ok(header)
    }

    /// Only a batch of format 2 has one.
    pub(super) fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER_SIZE..]
    }
}

/// The batches in `bytes`. It ends after the first error, and quietly at a partial last batch,
/// which a size limit on a fetch may leave.
pub fn batches(mut bytes: &[u8]) -> impl Iterator<Item = Result<Batch<'_>, InvalidBatch>> {
    iter::from_fn(move || match Batch::parse(bytes) {
        Ok(batch) => {
            bytes = &bytes[batch.bytes.len()..];
            Some(Ok(batch))
        }
        Err(InvalidBatch::Truncated) => None,
        Err(error) => {
            bytes = &[];
            Some(Err(error))
        }
    })
}
