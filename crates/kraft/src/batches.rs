//! Reads the batches of a segment or a snapshot one at a time, as a segment may have a gigabyte.

use std::io::{self, Read};

use klamm_protocol::Offset;
use klamm_protocol::records::{Batch, BatchHeader, HEADER_SIZE, InvalidBatch};

#[derive(Debug, thiserror::Error)]
pub(crate) enum BatchError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the batch at byte {position} is damaged: {cause}")]
    Damaged { position: u64, cause: InvalidBatch },
}

pub(crate) struct BatchReader<R> {
    input: R,
    /// What has been read of the batch at `position`.
    buffer: Vec<u8>,
    position: u64,
}

impl<R: Read> BatchReader<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), position: 0 }
    }

    /// The next batch, whose checksum is right.
    pub(crate) fn next(&mut self) -> Result<Option<Batch<'_>>, BatchError> {
        self.position += self.buffer.len() as u64;
        self.buffer.clear();
        self.fill(HEADER_SIZE)?;
        if self.buffer.is_empty() {
            return Ok(None);
        }
        let position = self.position;
        let damaged = |cause| BatchError::Damaged { position, cause };
        let header = parse_header(&self.buffer).map_err(damaged)?;
        self.fill(header.size())?;
        let batch = Batch::parse(&self.buffer).map_err(damaged)?;
        batch.check_crc().map_err(damaged)?;
        Ok(Some(batch))
    }

    /// After a damaged batch, whether a sound one follows it. A crash tears only a log's end.
    /// `end` is the offset at which the damaged batch should have begun.
    pub(crate) fn has_sound_batch_left(mut self, end: Offset) -> io::Result<bool> {
        self.input.read_to_end(&mut self.buffer)?;
        let rest = &self.buffer;
        let is_sound = |start: usize| {
            let bytes = &rest[start..];
            // Each record takes a byte at least. This spares nearly every checksum.
            let may_follow = |header: BatchHeader| {
                let skipped = header.base_offset().0.saturating_sub(end.0);
                (0..=start as i64).contains(&skipped)
            };
            parse_header(bytes).is_ok_and(may_follow)
                && Batch::parse(bytes).is_ok_and(|batch| batch.check_crc().is_ok())
        };
        Ok((1..rest.len()).any(is_sound))
    }

    /// Reads until the buffer has `length` bytes, or the input ends.
    fn fill(&mut self, length: usize) -> io::Result<()> {
        let missing = length - self.buffer.len();
        (&mut self.input).take(missing as u64).read_to_end(&mut self.buffer).map(drop)
    }
}

fn parse_header(bytes: &[u8]) -> Result<BatchHeader, InvalidBatch> {
    let header = BatchHeader::parse(bytes)?;
    match header.legacy_format() {
        None => Ok(header),
        Some(_) => Err(InvalidBatch::MessageSet("KRaft's log has no old messages")),
    }
}
