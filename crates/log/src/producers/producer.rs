//! What a partition remembers of one producer, and what it accepts from it next.

use std::collections::VecDeque;

use klamm_protocol::records::{BatchHeader, Marker};
use klamm_protocol::{ErrorCode, Offset, ProducerEpoch, Timestamp};

/// A client has at most five requests in flight, so it resends none older.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProducerError {
    #[error("the producer's epoch is {sent}, and the partition has seen {current}")]
    StaleEpoch { sent: ProducerEpoch, current: ProducerEpoch },
    #[error("the batch starts at sequence {sent}, and {expected} comes next")]
    OutOfSequence { sent: i32, expected: i32 },
    #[error("the producer has an open transaction, and the batch is not transactional")]
    OutsideTransaction,
    #[error("the batch is not part of an ongoing transaction")]
    Unverified,
    #[error("the marker's coordinator epoch is {sent}, and the partition has seen {current}")]
    StaleCoordinator { sent: i32, current: i32 },
}

impl ProducerError {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::StaleEpoch { .. } => ErrorCode::InvalidProducerEpoch,
            Self::OutOfSequence { .. } => ErrorCode::OutOfOrderSequenceNumber,
            Self::OutsideTransaction | Self::Unverified => ErrorCode::InvalidTxnState,
            Self::StaleCoordinator { .. } => ErrorCode::TransactionCoordinatorFenced,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BatchMetadata {
    pub(crate) last_sequence: i32,
    pub(crate) offset_delta: i32,
    pub(crate) last_offset: Offset,
    pub(crate) timestamp: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Producer {
    pub(crate) epoch: ProducerEpoch,
    pub(crate) coordinator_epoch: i32,
    pub(crate) last_timestamp: Timestamp,
    pub(crate) transaction_start: Option<Offset>,
    /// The last data batches of this epoch, oldest first.
    pub(crate) batches: VecDeque<BatchMetadata>,
}

impl Producer {
    pub(super) fn new(epoch: ProducerEpoch) -> Self {
        Self {
            epoch,
            coordinator_epoch: -1,
            last_timestamp: Timestamp::NONE,
            transaction_start: None,
            batches: VecDeque::with_capacity(REMEMBERED_BATCHES),
        }
    }

    pub(super) fn last_sequence(&self) -> i32 {
        self.batches.back().map_or(-1, |batch| batch.last_sequence)
    }

    pub(super) fn duplicate_of(
        &self,
        epoch: ProducerEpoch,
        batch: &BatchHeader,
    ) -> Option<BatchMetadata> {
        let sent = (batch.last_sequence(), batch.last_offset_delta());
        let is_same = |seen: &BatchMetadata| (seen.last_sequence, seen.offset_delta) == sent;
        self.batches.iter().copied().find(is_same).filter(|_| epoch == self.epoch)
    }

    pub(super) fn check_epoch(&self, sent: ProducerEpoch) -> Result<(), ProducerError> {
        if sent < self.epoch {
            return Err(ProducerError::StaleEpoch { sent, current: self.epoch });
        }
        Ok(())
    }

    /// A new epoch starts at 0.
    pub(super) fn check_sequence(
        &self,
        epoch: ProducerEpoch,
        sent: i32,
    ) -> Result<(), ProducerError> {
        let last = if epoch == self.epoch { self.last_sequence() } else { -1 };
        let expected = sequence_after(last);
        if sent != expected {
            return Err(ProducerError::OutOfSequence { sent, expected });
        }
        Ok(())
    }

    pub(super) fn check_marker(&self, marker: Marker) -> Result<(), ProducerError> {
        let (sent, current) = (marker.coordinator_epoch, self.coordinator_epoch);
        if sent < current {
            return Err(ProducerError::StaleCoordinator { sent, current });
        }
        Ok(())
    }

    pub(super) fn enter_epoch(&mut self, epoch: ProducerEpoch) {
        if epoch != self.epoch {
            self.epoch = epoch;
            self.batches.clear();
        }
    }

    pub(super) fn remember(&mut self, batch: BatchMetadata) {
        // A gap in the sequence means that the producer had expired, which a replay cannot see.
        // It may then use its old sequence numbers again, so the old batches are no duplicates.
        let before = batch.last_sequence.wrapping_sub(batch.offset_delta).wrapping_sub(1);
        if (before ^ self.last_sequence()) & i32::MAX != 0 {
            self.batches.clear();
        }
        if self.batches.len() == REMEMBERED_BATCHES {
            self.batches.pop_front();
        }
        self.batches.push_back(batch);
    }
}

fn sequence_after(last: i32) -> i32 {
    last.checked_add(1).unwrap_or(0)
}

/// Whether `next` would pass every check once `last` is in the log, and so needs none.
pub(crate) fn continues(last: &BatchHeader, next: &BatchHeader) -> bool {
    let is_in_sequence = next.base_sequence() == sequence_after(last.last_sequence());
    let is_plain = !last.is_transactional() && !next.is_transactional();
    is_plain && next.producer() == last.producer() && (is_in_sequence || next.producer().is_none())
}
