//! Rewrites a batch with fewer records, for compaction.
//!
//! A rewritten batch keeps its offset range, leader epoch and producer, so that a producer's last
//! sequence number can still be read from it.

use bytes::Bytes;

use super::{Batch, BatchBuilder, Compression, InvalidBatch, Record, ValidBatch};
use crate::Timestamp;

/// What is left of a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Retained {
    /// Copy the batch as it is.
    Unchanged,
    Rewritten(ValidBatch),
    /// Drop the batch, or write [`Batch::emptied`] if its header is still needed.
    Nothing,
}

impl Batch<'_> {
    /// Asks `keep` once about each record, in order.
    ///
    /// If a tombstone or a marker is kept and the batch has no delete horizon yet, it is given
    /// `delete_horizon`. Pass `None` for a marker whose transaction still has records.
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

        let horizon =
            delete_horizon.filter(|_| expires && self.header().delete_horizon().is_none());
        if !kept.contains(&true) {
            Ok(Retained::Nothing)
        } else if horizon.is_none() && !kept.contains(&false) {
            Ok(Retained::Unchanged)
        } else {
            self.rewrite(&kept, horizon).map(Retained::Rewritten)
        }
    }

    /// The batch without any of its records.
    pub fn emptied(&self) -> ValidBatch {
        let mut header = *self.header();
        header.set_compression(Compression::None);
        header.set_base_timestamp(Timestamp::NONE);
        header.set_record_count(0);
        header.set_length_and_crc(&[]);
        ValidBatch { header, body: Bytes::new() }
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
