//! Rewrites a batch with fewer records, for compaction.
//!
//! A rewritten batch keeps its offset range, leader epoch and producer, so that a producer's last
//! sequence number can still be read from it. A message of format 0 or 1 keeps its format, since
//! Kafka 3's followers refuse a batch without a leader epoch.

use bytes::Bytes;

use super::legacy_writer::LegacyWriter;
use super::{
    Batch, BatchBuilder, BatchHeader, Compression, InvalidBatch, LegacyFormat, Record, ValidBatch,
};
use crate::Timestamp;

/// What is left of a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Retained {
    /// Copy the batch as it is.
    Unchanged,
    Rewritten(ValidBatch),
    /// A wrapper with fewer messages, which has the offset of the last that is left.
    Rewrapped(BatchHeader, Vec<u8>),
    /// Drop the batch, or write [`Batch::emptied`] if its header is still needed.
    Nothing,
}

impl Batch<'_> {
    /// Asks `keep` once about each record, in order.
    ///
    /// If a tombstone or a marker is kept and the batch has no delete horizon yet, it is given
    /// `delete_horizon`. Pass `None` for a marker whose transaction still has records. A message of
    /// format 0 or 1 has no place for one.
    pub fn retain(
        &self,
        delete_horizon: Option<Timestamp>,
        mut keep: impl FnMut(&Record<'_>) -> bool,
    ) -> Result<Retained, InvalidBatch> {
        let mut kept = Vec::new();
        let mut expires = self.header().is_control();
        let mut records = self.records();
        while let Some(record) = records.next()? {
            let is_kept = keep(&record);
            expires |= is_kept && record.value.is_none();
            kept.push(is_kept);
        }
        drop(records);

        let format = self.header().legacy_format();
        let needs_horizon = expires && format.is_none() && self.header().delete_horizon().is_none();
        let horizon = delete_horizon.filter(|_| needs_horizon);
        if !kept.contains(&true) {
            Ok(Retained::Nothing)
        } else if horizon.is_none() && !kept.contains(&false) {
            Ok(Retained::Unchanged)
        } else if let Some(format) = format {
            self.rewrap(format, &kept)
        } else {
            self.rewrite(&kept, horizon).map(Retained::Rewritten)
        }
    }

    /// A batch of format 2 without any of its records.
    pub fn emptied(&self) -> ValidBatch {
        let mut header = *self.header();
        header.set_compression(Compression::None);
        header.set_base_timestamp(Timestamp::NONE);
        header.set_record_count(0);
        header.set_length_and_crc(&[]);
        ValidBatch { header, body: Bytes::new() }
    }

    fn rewrap(&self, format: LegacyFormat, kept: &[bool]) -> Result<Retained, InvalidBatch> {
        let header = self.header();
        let mut writer = LegacyWriter::new(format, header.compression(), header.timestamp_type());
        let mut records = self.records();
        for &is_kept in kept {
            if let Some(record) = records.next()?.filter(|_| is_kept) {
                writer.push(&record);
            }
        }
        let mut wrapper = Vec::new();
        writer.flush(&mut wrapper);
        Ok(Retained::Rewrapped(BatchHeader::parse(&wrapper)?, wrapper))
    }

    fn rewrite(
        &self,
        kept: &[bool],
        new_horizon: Option<Timestamp>,
    ) -> Result<ValidBatch, InvalidBatch> {
        let mut builder = BatchBuilder::with_header(*self.header());
        let horizon = new_horizon.or(self.header().delete_horizon());
        let mut records = self.records();
        for &is_kept in kept {
            let Some(record) = records.next()?.filter(|_| is_kept) else { continue };
            if builder.is_empty() {
                match horizon {
                    Some(horizon) => builder.header.set_delete_horizon(horizon),
                    None => builder.header.set_base_timestamp(record.timestamp),
                }
            }
            builder.push_record(&record);
        }
        Ok(builder.build(None))
    }
}
