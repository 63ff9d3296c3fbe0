//! Converts stored batches for a consumer that reads only message format 0 or 1.
//!
//! Headers and control batches are dropped, and a compressed batch keeps its codec. The converter
//! holds its output, one wrapper and one record, however far a batch expands.

use super::legacy_writer::LegacyWriter;
use super::{Batch, Compression, InvalidBatch, LegacyFormat, batches};
use crate::Offset;

/// A wrapper ends once its messages have this many bytes, so a huge batch becomes several.
const WRAPPER_SIZE: usize = 1 << 20;
/// How many bytes of messages a converter writes before it takes on no more.
const MAX_WORK: usize = 32 << 20;

/// Converts the partitions of one fetch.
#[derive(Clone)]
pub struct DownConverter {
    format: LegacyFormat,
    /// The bytes of the messages so far, before compression.
    work: usize,
}

/// Whole messages of one partition.
#[derive(Debug)]
pub struct Converted {
    pub messages: Vec<u8>,
    /// If there are no messages: the offset after the batches, from which to read on.
    pub skipped_to: Offset,
}

/// Whether the output can take more.
#[derive(PartialEq)]
enum Room {
    Left,
    Full,
}

impl DownConverter {
    pub fn new(format: LegacyFormat) -> Self {
        Self { format, work: 0 }
    }

    /// Whether it has done enough for one fetch. It still gives the first message of any partition.
    pub fn is_spent(&self) -> bool {
        self.work >= MAX_WORK
    }

    /// The messages from offset `from` on that fit in `max_bytes`, or else the first one alone.
    /// A wrapper may begin with earlier ones, which a consumer skips.
    pub fn convert(
        &mut self,
        stored: &[u8],
        from: Offset,
        max_bytes: usize,
    ) -> Result<Converted, InvalidBatch> {
        let (mut messages, mut skipped_to) = (Vec::new(), from);
        for batch in batches(stored) {
            let room = batch.and_then(|batch| {
                skipped_to = skipped_to.max(batch.header().next_offset());
                self.convert_batch(&batch, from, max_bytes, &mut messages)
            });
            match room {
                Ok(Room::Left) => {}
                Err(error) if messages.is_empty() => return Err(error),
                // After an error, the consumer's next fetch starts at that batch and is told of it.
                Ok(Room::Full) | Err(_) => break,
            }
        }
        Ok(Converted { messages, skipped_to })
    }

    fn convert_batch(
        &mut self,
        batch: &Batch<'_>,
        from: Offset,
        max_bytes: usize,
        output: &mut Vec<u8>,
    ) -> Result<Room, InvalidBatch> {
        let header = batch.header();
        if header.is_control() || header.last_offset() < from {
            return Ok(Room::Left);
        }
        if header.compression() == Compression::Zstd {
            return Err(InvalidBatch::ZstdForOldConsumer);
        }
        if header.legacy_format().is_some_and(|stored| stored <= self.format) {
            let before = output.len();
            output.extend_from_slice(batch.as_bytes());
            return Ok(self.keep_if_fitting(output, before, max_bytes));
        }
        let is_wrapped = header.compression() != Compression::None;
        let mut writer =
            LegacyWriter::new(self.format, header.compression(), header.timestamp_type());
        let mut records = batch.records();
        while let Some(record) = records.next()? {
            writer.push(&record);
            if (!is_wrapped || writer.size() >= WRAPPER_SIZE)
                && self.flush(&mut writer, from, max_bytes, output) == Room::Full
            {
                return Ok(Room::Full);
            }
        }
        Ok(self.flush(&mut writer, from, max_bytes, output))
    }

    fn flush(
        &mut self,
        writer: &mut LegacyWriter,
        from: Offset,
        max_bytes: usize,
        output: &mut Vec<u8>,
    ) -> Room {
        self.work += writer.size();
        if writer.last_offset() < from {
            writer.clear();
        }
        let before = output.len();
        writer.flush(output);
        self.keep_if_fitting(output, before, max_bytes)
    }

    /// Takes back the message that starts at `start`, unless it fits or is the first.
    fn keep_if_fitting(&self, output: &mut Vec<u8>, start: usize, max_bytes: usize) -> Room {
        let is_full = !output.is_empty() && (output.len() >= max_bytes || self.is_spent());
        if start > 0 && output.len() > max_bytes {
            output.truncate(start);
        }
        if is_full { Room::Full } else { Room::Left }
    }
}
