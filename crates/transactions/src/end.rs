//! EndTxn: decides a transaction, and completes it once its markers are written.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_protocol::records::{TxnOutcome, TxnProtocol};
use klamm_protocol::{ErrorCode, ProducerId, Timestamp};

use crate::record::Record;
use crate::shard::{Effects, Obstacle, Shard, Timer};
use crate::transaction::{Producer, State, Transaction, TransactionalId};

/// How soon a Complete record is offered again to a log that refused it.
const COMPLETE_RETRY: Duration = Duration::from_millis(100);

impl Shard {
    pub(crate) fn end_classic(
        &self,
        id: &str,
        producer: Producer,
        outcome: TxnOutcome,
        effects: &mut Effects,
    ) -> Result<Producer, Obstacle> {
        let current = self.get(id)?;
        current.check(producer)?;
        if current.state == State::Ongoing {
            let ending = Transaction { protocol: TxnProtocol::Classic, ..current.clone() };
            effects.write(Record(id.into(), Some(ending.decided(outcome, effects.now()))));
        } else if current.state != State::Complete(outcome) {
            return Err(ErrorCode::InvalidTxnState.into());
        }
        Ok(producer)
    }

    /// Returns what the producer is in its next transaction. As each has an epoch of its own, a
    /// request that comes late can only learn how its own ended.
    pub(crate) fn end_v2(
        &self,
        id: &str,
        producer: Producer,
        outcome: TxnOutcome,
        unused_id: Option<ProducerId>,
        effects: &mut Effects,
    ) -> Result<Producer, Obstacle> {
        let current = self.get(id)?;
        if let Some(ended) = current.outcome_for(producer) {
            return Ok(current.answer_retry(ended, outcome)?);
        }
        current.check(producer)?;
        // A producer whose writes all failed cannot know whether they opened a transaction, so it
        // may abort one that does not exist. That still fences those writes.
        let is_open = current.state == State::Ongoing;
        if !is_open && outcome == TxnOutcome::Commit {
            return Err(ErrorCode::InvalidTxnState.into());
        }
        let bumped = producer.bumped();
        let next_id = (!bumped.is_usable()).then(|| unused_id.ok_or(Obstacle::NeedsProducerId));
        let next_id = next_id.transpose()?;
        let ending = Transaction {
            producer: bumped,
            before_bump: Some(producer),
            previous_id: None,
            next_id,
            protocol: TxnProtocol::V2,
            started: if is_open { current.started } else { effects.now() },
            ..current.clone()
        };
        effects.write(Record(id.into(), Some(ending.decided(outcome, effects.now()))));
        Ok(next_id.map_or(bumped, Producer::first))
    }

    /// Records that every marker of an id's decided transaction is written.
    pub(crate) fn complete(&self, id: &TransactionalId, effects: &mut Effects) {
        if let Some(transaction) = self.transactions.get(id)
            && let State::Prepare(outcome) = transaction.state
        {
            let complete = transaction.completed(outcome, effects.now());
            effects.write(Record(id.clone(), Some(complete)));
        }
    }

    /// Follows the refusal of an id's record. After Prepare, that can only have been Complete.
    pub(crate) fn complete_later(&self, id: TransactionalId, effects: &mut Effects) {
        if self.find(&id).is_err() {
            effects.schedule(Timer::Complete(id), COMPLETE_RETRY);
        }
    }
}

impl Transaction {
    /// This open transaction, aborted by the coordinator with an epoch that stops its producer's
    /// writes. `survivor` is that producer, if it may take up the new epoch and carry on.
    pub(crate) fn fenced(&self, survivor: Option<Producer>, now: Timestamp) -> Self {
        let fenced =
            Self { producer: self.producer.bumped(), before_bump: survivor, ..self.clone() };
        fenced.decided(TxnOutcome::Abort, now)
    }

    fn decided(self, outcome: TxnOutcome, now: Timestamp) -> Self {
        if self.partitions.is_empty() {
            self.completed(outcome, now)
        } else {
            Self { state: State::Prepare(outcome), updated: now, ..self }
        }
    }

    fn completed(&self, outcome: TxnOutcome, now: Timestamp) -> Self {
        Self {
            producer: self.next_id.map_or(self.producer, Producer::first),
            previous_id: self.next_id.and(Some(self.producer.id)),
            next_id: None,
            state: State::Complete(outcome),
            partitions: BTreeSet::new(),
            updated: now,
            ..*self
        }
    }

    /// How the last transaction ended, if it was `producer`'s and its end bumped the epoch.
    fn outcome_for(&self, producer: Producer) -> Option<TxnOutcome> {
        let was_bumped = producer.is_usable() && producer.bumped() == self.producer;
        let was_replaced = self.previous_id == Some(producer.id)
            && producer.epoch == Producer::LAST_EPOCH
            && self.producer == Producer::first(self.producer.id);
        match (self.protocol, self.state) {
            (TxnProtocol::V2, State::Complete(outcome)) if was_bumped || was_replaced => {
                Some(outcome)
            }
            _ => None,
        }
    }

    fn answer_retry(&self, ended: TxnOutcome, asked: TxnOutcome) -> Result<Producer, ErrorCode> {
        match (ended, asked) {
            _ if ended == asked && self.producer.is_usable() => Ok(self.producer),
            (TxnOutcome::Commit, _) => Err(ErrorCode::InvalidTxnState),
            // It was the coordinator that aborted.
            (TxnOutcome::Abort, _) => Err(ErrorCode::ProducerFenced),
        }
    }
}
