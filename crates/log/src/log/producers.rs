//! What a log tells of its producers and their transactions.

use std::time::Duration;

use klamm_protocol::records::{BatchHeader, TxnProtocol};
use klamm_protocol::{ProducerEpoch, ProducerId, Timestamp};

use super::Log;
use crate::error::Result;
use crate::{AbortedTransactions, ActiveProducer, VerificationGuard};

impl Log {
    /// Take this under the same lock as the read that it is for.
    pub fn aborted_transactions(&self) -> AbortedTransactions {
        self.aborted.clone()
    }

    pub fn active_producers(&self) -> Vec<ActiveProducer> {
        self.producers.describe()
    }

    pub fn expire_producers(&mut self, now: Timestamp, max_age: Duration) {
        self.producers.expire(now, max_age);
    }

    /// Whether a producer has a transaction open here, at this very epoch.
    pub fn has_open_transaction(&self, producer: ProducerId, epoch: ProducerEpoch) -> bool {
        self.producers.is_ongoing(producer, epoch)
    }

    /// Returns a guard if `batch` would open a transaction, which its coordinator must confirm.
    pub fn begin_verification(
        &mut self,
        batch: &BatchHeader,
        protocol: TxnProtocol,
        now: Timestamp,
    ) -> Option<VerificationGuard> {
        self.producers.begin_verification(batch, protocol, now)
    }

    /// Refuses a batch that would open a transaction, unless no marker has come since `guard` was
    /// issued. Call it under the same lock as the append.
    pub fn check_verified(
        &self,
        batch: &BatchHeader,
        guard: Option<&VerificationGuard>,
    ) -> Result<()> {
        Ok(self.producers.check_verified(batch, guard)?)
    }
}
