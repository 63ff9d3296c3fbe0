//! A batch that is read where it lies, without a copy.

use std::iter;

use super::header::CHECKSUMMED;
use super::{BatchHeader, HEADER_SIZE, InvalidBatch, MAX_DECOMPRESSED_SIZE, Records};
use crate::crc32c;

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
        let computed = crc32c(&[&self.bytes[CHECKSUMMED..]]);
        if stored == computed { Ok(()) } else { Err(InvalidBatch::Checksum { stored, computed }) }
    }

    pub fn records(&self) -> Records<'a> {
        Records::new(self.header, self.body(), MAX_DECOMPRESSED_SIZE)
    }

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
