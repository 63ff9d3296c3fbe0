//! What transactions need of a partition: guarded first batches, markers, and its producers.

use std::sync::Arc;

use klamm_log::{ActiveProducer, AppendOrigin, VerificationGuard};
use klamm_partition::RoleId;
use klamm_protocol::records::{BatchHeader, Marker, TxnProtocol, ValidBatch};
use klamm_protocol::{ProducerEpoch, ProducerId};
use tokio::time::{Instant, timeout_at};

use crate::append::{Acks, Append, TxnCheck};
use crate::error::ReplicaError;
use crate::producer_locks::ProducerGuard;
use crate::replica::Replica;

/// Returns a guard if `batch` would open a transaction, which its coordinator must confirm.
pub async fn begin_verification(
    replica: &Arc<Replica>,
    batch: &BatchHeader,
    protocol: TxnProtocol,
) -> Result<Option<VerificationGuard>, ReplicaError> {
    let begun = replica.with_log(|locked| {
        locked.partition().leader(None)?;
        Ok(locked.log.begin_verification(batch, protocol, replica.node().clock.now()))
    });
    begun.await
}

/// Appends the marker that ends a producer's transaction, and waits until it is committed.
pub async fn write_marker(
    replica: &Arc<Replica>,
    (producer, epoch): (ProducerId, ProducerEpoch),
    marker: Marker,
    protocol: TxnProtocol,
    deadline: Instant,
) -> Result<(), ReplicaError> {
    if replica.name().topic.is_internal() {
        // Only its coordinator writes to an internal topic, so no transaction is open there.
        return Ok(());
    }
    let now = replica.node().clock.now();
    let append = Append {
        replica: replica.clone(),
        origin: AppendOrigin::Coordinator,
        acks: Acks::All,
        now,
        batches: vec![ValidBatch::marker(producer, epoch, marker, now)],
        checks: vec![TxnCheck::Marker(protocol)],
    };
    let mut outcome = Err(ReplicaError::TimedOut);
    let _ = timeout_at(deadline, append.start().finish(|only| outcome = only)).await;
    let produced = outcome?;
    match produced.pending {
        Some(pending) => pending.wait(deadline).await,
        None => Ok(()),
    }
}

/// The producers that a replica remembers, whether it leads or follows.
pub async fn active_producers(replica: &Arc<Replica>) -> Result<Vec<ActiveProducer>, ReplicaError> {
    replica.with_log(|locked| Ok(locked.log.active_producers())).await
}

/// The right to write one producer's next batch to a coordinator's partition.
///
/// A coordinator changes its state as soon as it has queued a batch, so the log must not refuse
/// that batch later. The log's checks depend only on the producer's earlier batches. So they are
/// made in advance, and the producer writes nothing else until this is dropped.
pub struct ProducerReservation {
    replica: Arc<Replica>,
    role_id: RoleId,
    _guard: ProducerGuard,
}

impl ProducerReservation {
    /// Whether the partition has had no other leader since the checks were made.
    pub fn is_valid(&self) -> bool {
        self.replica.with_partition(|partition| partition.role_id() == self.role_id)
    }
}

/// Waits until the producer of `batch` has no write on its way, and checks the batch.
pub async fn reserve_producer(
    replica: &Arc<Replica>,
    batch: &ValidBatch,
    check: &TxnCheck,
) -> Result<ProducerReservation, ReplicaError> {
    let (producer, _) = batch.header().producer().ok_or(ReplicaError::NoTransactionalId)?;
    let guard = replica.producer_locks().lock(producer).await;
    let checked = replica.with_log(|locked| {
        locked.partition().leader(None)?;
        check.run(locked.log, batch.header())?;
        locked.log.check_producer(batch, AppendOrigin::Coordinator)?;
        Ok(locked.partition().role_id())
    });
    Ok(ProducerReservation { role_id: checked.await?, replica: replica.clone(), _guard: guard })
}
