//! The state of a partition's idempotent and transactional producers. No I/O happens here.
//!
//! A leader checks a batch before it writes it. Leaders, followers and recovery all then apply it
//! with the same code, which cannot fail.

pub(crate) mod aborted;
mod producer;
pub(crate) mod snapshot;
mod verification;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use aborted::{AbortedTransaction, AbortedTransactions};
use klamm_protocol::records::{BatchHeader, Marker, TxnOutcome, TxnProtocol};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, Timestamp};
pub use producer::ProducerError;
pub(crate) use producer::{BatchMetadata, Producer, continues};
use verification::Verification;
pub use verification::VerificationGuard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendOrigin {
    Client,
    /// A marker, or a coordinator's own records. These have no sequence to check.
    Coordinator,
}

/// A producer as DescribeProducers lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub producer_id: ProducerId,
    pub epoch: ProducerEpoch,
    pub last_sequence: i32,
    pub last_timestamp: Timestamp,
    pub coordinator_epoch: i32,
    pub transaction_start: Option<Offset>,
}

#[derive(Default)]
pub(crate) struct Producers {
    /// Boxed, since a node of the tree has room for eleven, and most partitions have one producer.
    by_id: BTreeMap<ProducerId, Box<Producer>>,
    /// The first offsets of open transactions.
    open: BTreeSet<(Offset, ProducerId)>,
    /// For each ended transaction whose marker is not yet replicated: its first offset, and the
    /// marker's offset.
    unreplicated: BTreeMap<Offset, Offset>,
    verifications: BTreeMap<ProducerId, Verification>,
}

impl Producers {
    /// The state that a snapshot describes, in which every marker counts as replicated.
    fn restored(by_id: BTreeMap<ProducerId, Box<Producer>>) -> Self {
        let open =
            by_id.iter().filter_map(|(id, producer)| Some((producer.transaction_start?, *id)));
        Self { open: open.collect(), by_id, ..Self::default() }
    }

    /// Decides whether a leader may write `batch`. If it already has, returns that copy.
    pub(crate) fn check(
        &self,
        batch: &BatchHeader,
        marker: Option<Marker>,
        origin: AppendOrigin,
    ) -> Result<Option<BatchMetadata>, ProducerError> {
        let Some((id, epoch)) = batch.producer() else { return Ok(None) };
        let producer = self.by_id.get(&id);
        let has_sequence = origin == AppendOrigin::Client;
        if let Some(producer) = producer {
            if has_sequence && let Some(duplicate) = producer.duplicate_of(epoch, batch) {
                return Ok(Some(duplicate));
            }
            producer.check_epoch(epoch)?;
            if has_sequence {
                producer.check_sequence(epoch, batch.base_sequence())?;
            }
            if let Some(marker) = marker {
                producer.check_marker(marker)?;
            }
            if producer.transaction_start.is_some() && !batch.is_transactional() {
                return Err(ProducerError::OutsideTransaction);
            }
        } else if has_sequence && let Some(verification) = self.verifications.get(&id) {
            verification.check_first_sequence(batch.base_sequence())?;
        }
        Ok(None)
    }

    /// Accounts for a batch that is in the log. Returns the transaction that it aborts, if any.
    pub(crate) fn apply(
        &mut self,
        batch: &BatchHeader,
        marker: Option<Marker>,
    ) -> Option<AbortedTransaction> {
        let (id, epoch) = batch.producer().filter(|_| marker.is_some() || !batch.is_control())?;
        let outlives = |it: &Verification| marker.is_some() && it.outlives_marker(epoch);
        if !self.verifications.get(&id).is_some_and(outlives) {
            self.verifications.remove(&id);
        }
        let producer = self.by_id.entry(id).or_insert_with(|| Box::new(Producer::new(epoch)));
        producer.enter_epoch(epoch);
        producer.last_timestamp = batch.max_timestamp();
        let Some(marker) = marker else {
            producer.remember(BatchMetadata {
                last_sequence: batch.last_sequence(),
                offset_delta: batch.last_offset_delta(),
                last_offset: batch.last_offset(),
                timestamp: batch.max_timestamp(),
            });
            if batch.is_transactional() && producer.transaction_start.is_none() {
                producer.transaction_start = Some(batch.base_offset());
                self.open.insert((batch.base_offset(), id));
            }
            return None;
        };
        producer.coordinator_epoch = marker.coordinator_epoch;
        let first_offset = producer.transaction_start.take()?;
        self.open.remove(&(first_offset, id));
        self.unreplicated.insert(first_offset, batch.base_offset());
        (marker.outcome == TxnOutcome::Abort).then(|| AbortedTransaction {
            producer_id: id,
            first_offset,
            last_offset: batch.base_offset(),
            last_stable_offset: self.open.first().map_or(batch.next_offset(), |open| open.0),
        })
    }

    /// The start of the earliest transaction that is open, or whose marker is not yet replicated.
    pub(crate) fn first_unstable_offset(&self) -> Option<Offset> {
        let open = self.open.first().map(|open| open.0);
        open.into_iter().chain(self.unreplicated.keys().next().copied()).min()
    }

    pub(crate) fn replicated_to(&mut self, high_watermark: Offset) {
        while let Some(first) = self.unreplicated.first_entry()
            && *first.get() < high_watermark
        {
            first.remove();
        }
    }

    /// Forgets producers that have been silent for `max_age`, unless their transaction is open.
    pub(crate) fn expire(&mut self, now: Timestamp, max_age: Duration) {
        self.by_id.retain(|_, producer| {
            producer.transaction_start.is_some() || now.since(producer.last_timestamp) < max_age
        });
        self.verifications.retain(|_, verification| now.since(verification.began) < max_age);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&ProducerId, &Producer)> {
        self.by_id.iter().map(|(id, producer)| (id, &**producer))
    }

    pub(crate) fn describe(&self) -> Vec<ActiveProducer> {
        let describe = |(id, producer): (&ProducerId, &Producer)| ActiveProducer {
            producer_id: *id,
            epoch: producer.epoch,
            last_sequence: producer.last_sequence(),
            last_timestamp: producer.last_timestamp,
            coordinator_epoch: producer.coordinator_epoch,
            transaction_start: producer.transaction_start,
        };
        self.iter().map(describe).collect()
    }

    pub(crate) fn begin_verification(
        &mut self,
        batch: &BatchHeader,
        protocol: TxnProtocol,
        now: Timestamp,
    ) -> Option<VerificationGuard> {
        let (id, epoch) = self.would_open_transaction(batch)?;
        let new = || Verification::new(epoch, protocol, now);
        let verification = self.verifications.entry(id).or_insert_with(new);
        verification.observe(epoch, protocol, batch.base_sequence());
        Some(verification.guard.clone())
    }

    pub(crate) fn check_verified(
        &self,
        batch: &BatchHeader,
        guard: Option<&VerificationGuard>,
    ) -> Result<(), ProducerError> {
        let Some((id, epoch)) = self.would_open_transaction(batch) else { return Ok(()) };
        self.by_id.get(&id).map(|producer| producer.check_epoch(epoch)).transpose()?;
        let current = self.verifications.get(&id).map(|verification| &verification.guard);
        if guard.is_some() && guard == current { Ok(()) } else { Err(ProducerError::Unverified) }
    }

    /// The producer of `batch`, if the batch would open a transaction.
    fn would_open_transaction(&self, batch: &BatchHeader) -> Option<(ProducerId, ProducerEpoch)> {
        let (id, epoch) = batch.producer()?;
        let is_data = batch.is_transactional() && !batch.is_control();
        (is_data && !self.is_ongoing(id, epoch)).then_some((id, epoch))
    }

    pub(crate) fn is_ongoing(&self, id: ProducerId, epoch: ProducerEpoch) -> bool {
        self.by_id.get(&id).is_some_and(|it| it.transaction_start.is_some() && it.epoch == epoch)
    }
}
