//! The control record that ends a transaction in each of its partitions.

use bytes::Buf;

use super::{Batch, BatchBuilder, Compression, Records, ValidBatch};
use crate::{ProducerEpoch, ProducerId, Timestamp};

/// Starts a marker's key and its value. A later version may only add fields.
const VERSION: [u8; 2] = [0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TxnOutcome {
    Abort = 0,
    Commit = 1,
}

/// How a producer runs its transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TxnProtocol {
    /// The producer adds each partition itself, and keeps its epoch from one to the next.
    Classic,
    /// KIP-890: writing to a partition adds it, and the markers of each bump the epoch.
    V2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub outcome: TxnOutcome,
    pub coordinator_epoch: i32,
}

impl Marker {
    fn read(mut records: Records<'_>) -> Option<Self> {
        let record = records.next().ok()??;
        let outcome = match record.key?.get(VERSION.len()..)?.try_get_i16().ok()? {
            0 => TxnOutcome::Abort,
            1 => TxnOutcome::Commit,
            _ => return None,
        };
        let coordinator_epoch = record.value?.get(VERSION.len()..)?.try_get_i32().ok()?;
        Some(Self { outcome, coordinator_epoch })
    }
}

impl Batch<'_> {
    /// `None` for data, for other control records, and once compaction has emptied the batch.
    pub fn marker(&self) -> Option<Marker> {
        self.header().is_control().then(|| Marker::read(self.records()))?
    }
}

impl ValidBatch {
    /// The batch that ends a producer's transaction.
    pub fn marker(id: ProducerId, epoch: ProducerEpoch, marker: Marker, now: Timestamp) -> Self {
        let key = [&VERSION[..], &(marker.outcome as i16).to_be_bytes()].concat();
        let value = [&VERSION[..], &marker.coordinator_epoch.to_be_bytes()].concat();
        let mut builder =
            BatchBuilder::new(Compression::None, now).producer(id, epoch, -1).transactional();
        builder.header.set_control();
        builder.push(Some(&key), Some(&value));
        builder.finish()
    }

    /// The marker that this batch was made from, if it was.
    pub fn as_marker(&self) -> Option<Marker> {
        self.header.is_control().then(|| Marker::read(self.records()))?
    }
}

impl TxnProtocol {
    /// The protocol at a level of the `transaction.version` feature.
    pub fn at_level(level: i16) -> Self {
        if level >= Self::V2.level().into() { Self::V2 } else { Self::Classic }
    }

    /// The lowest level that has this protocol.
    pub fn level(self) -> i8 {
        match self {
            Self::Classic => 0,
            Self::V2 => 2,
        }
    }
}
