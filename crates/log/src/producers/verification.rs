//! Keeps a late produce from opening a transaction that no coordinator will end (KIP-890).
//!
//! Before a transaction's first batch, the leader asks the coordinator whether the partition is in
//! it. A marker may arrive while it asks, so the answer counts only while its guard is current.

use std::sync::Arc;

use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ProducerEpoch, Timestamp};

use super::ProducerError;

/// Equal only to its own clones.
#[derive(Clone, Debug)]
pub struct VerificationGuard(Arc<()>);

impl PartialEq for VerificationGuard {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub(super) struct Verification {
    pub(super) guard: VerificationGuard,
    pub(super) began: Timestamp,
    protocol: TxnProtocol,
    epoch: ProducerEpoch,
    lowest_sequence: i32,
}

impl Verification {
    pub(super) fn new(epoch: ProducerEpoch, protocol: TxnProtocol, began: Timestamp) -> Self {
        let guard = VerificationGuard(Arc::new(()));
        Self { guard, began, protocol, epoch, lowest_sequence: i32::MAX }
    }

    /// Notes a batch that waits for the coordinator's answer.
    pub(super) fn observe(&mut self, epoch: ProducerEpoch, protocol: TxnProtocol, sequence: i32) {
        if epoch > self.epoch {
            (self.epoch, self.protocol, self.lowest_sequence) = (epoch, protocol, sequence);
        } else if epoch == self.epoch {
            self.lowest_sequence = self.lowest_sequence.min(sequence);
        }
    }

    /// In v2 the markers of one transaction carry the epoch of the next, which waits for them.
    pub(super) fn outlives_marker(&self, epoch: ProducerEpoch) -> bool {
        self.protocol == TxnProtocol::V2 && epoch <= self.epoch
    }

    /// An unknown producer's batch may not overtake an earlier one whose verification failed and
    /// will be retried. A known producer's own sequence sees to that.
    pub(super) fn check_first_sequence(&self, sent: i32) -> Result<(), ProducerError> {
        let expected = if self.protocol == TxnProtocol::V2 { 0 } else { self.lowest_sequence };
        if sent > expected {
            return Err(ProducerError::OutOfSequence { sent, expected });
        }
        Ok(())
    }
}
