//! What transactions need of a partition: guarded first batches, markers, and its producers.

use std::sync::Arc;

use klamm_log::{ActiveProducer, AppendOrigin, Log, VerificationGuard};
use klamm_protocol::records::{BatchHeader, Marker, TxnProtocol, ValidBatch};
use klamm_protocol::{ProducerEpoch, ProducerId};
use tokio::time::Instant;

use super::{Append, Replica};
use crate::{Acks, ReplicaError};

/// What must hold of a batch and its producer's transaction, at the moment of the append.
#[derive(Clone, Debug)]
pub enum TxnCheck {
    None,
    /// The request named no transactional id.
    NotTransactional,
    /// The transaction is open here, or the coordinator confirmed it under this guard.
    Verified(Option<VerificationGuard>),
    /// The batch is a marker of this protocol. One of v2 ends only an earlier epoch's transaction,
    /// so a copy that comes late cannot end the next.
    Marker(TxnProtocol),
}

impl TxnCheck {
    pub(super) fn run(&self, log: &Log, batch: &BatchHeader) -> Result<(), ReplicaError> {
        let is_open = || batch.producer().is_some_and(|(id, at)| log.has_open_transaction(id, at));
        match self {
            Self::NotTransactional if batch.is_transactional() => {
                Err(ReplicaError::NoTransactionalId)
            }
            Self::Verified(guard) => Ok(log.check_verified(batch, guard.as_ref())?),
            Self::Marker(TxnProtocol::V2) if is_open() => Err(ReplicaError::LateMarker),
            _ => Ok(()),
        }
    }
}

impl Replica {
    /// Returns a guard if `batch` would open a transaction, which its coordinator must confirm.
    pub fn begin_verification(
        &self,
        batch: &BatchHeader,
        protocol: TxnProtocol,
    ) -> Result<Option<VerificationGuard>, ReplicaError> {
        let mut state = self.lock()?;
        let (log, _) = state.leading(None)?;
        Ok(log.begin_verification(batch, protocol, self.host.clock.now()))
    }

    /// Runs a check for a coordinator, whose own lock keeps it true until its append.
    pub fn check(&self, check: &TxnCheck, batch: &BatchHeader) -> Result<(), ReplicaError> {
        check.run(&self.lock()?.log, batch)
    }

    /// Appends the marker that ends a producer's transaction, and waits until it is committed.
    pub async fn write_marker(
        self: &Arc<Self>,
        (producer, epoch): (ProducerId, ProducerEpoch),
        marker: Marker,
        protocol: TxnProtocol,
        deadline: Instant,
    ) -> Result<(), ReplicaError> {
        let now = self.host.clock.now();
        let terms = Append {
            origin: AppendOrigin::Coordinator,
            acks: Acks::All,
            check: TxnCheck::Marker(protocol),
            epoch: None,
            now,
        };
        let produced = self.append(ValidBatch::marker(producer, epoch, marker, now), &terms)?;
        if produced.must_flush {
            self.flush_everything().await?;
        }
        match produced.commit {
            Some(commit) => commit.wait_until(deadline).await,
            None => Ok(()),
        }
    }

    /// The producers that this replica remembers, whether it leads or follows.
    pub fn active_producers(&self) -> Result<Vec<ActiveProducer>, ReplicaError> {
        Ok(self.lock()?.log.active_producers())
    }
}
