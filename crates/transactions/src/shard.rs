//! The transactional ids of one partition of `__transaction_state`.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use klamm_config::BrokerConfig;
use klamm_coordinator::{Origin, StateMachine};
use klamm_node::Task;
use klamm_protocol::{ErrorCode, LeaderEpoch};
use tokio::sync::{mpsc, watch};

use crate::markers::Markers;
use crate::record::Record;
use crate::transaction::{State, Transaction, TransactionalId};

pub(crate) type Effects<'a> = klamm_coordinator::EffectsOf<'a, Shard>;

/// A transaction whose Prepare record is in the log, though perhaps not yet committed.
pub(crate) type Prepared = (TransactionalId, Markers);

/// Why a decision has no answer for its request.
pub(crate) enum Obstacle {
    Refused(ErrorCode),
    /// Decide again with an unused producer id.
    NeedsProducerId,
    /// Decide again once the id's last transaction is complete.
    MarkersPending,
}

impl From<ErrorCode> for Obstacle {
    fn from(code: ErrorCode) -> Self {
        Self::Refused(code)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Timer {
    AbortTimedOut,
    ForgetUnused,
    /// Tries again to write a Complete record.
    Complete(TransactionalId),
}

/// The broker's settings that a shard obeys.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) timeout_check_interval: Duration,
    pub(crate) id_expiration: Duration,
    pub(crate) expiration_check_interval: Duration,
}

impl From<&BrokerConfig> for Settings {
    fn from(config: &BrokerConfig) -> Self {
        Self {
            timeout_check_interval: config.transaction_abort_timed_out_transaction_cleanup_interval,
            id_expiration: config.transactional_id_expiration,
            expiration_check_interval: config
                .transaction_remove_expired_transaction_cleanup_interval,
        }
    }
}

pub(crate) struct Shard {
    pub(crate) settings: Settings,
    /// The coordinator epoch, by which partitions tell this shard's markers from its forerunners'.
    pub(crate) epoch: LeaderEpoch,
    pub(crate) transactions: BTreeMap<TransactionalId, Transaction>,
    /// Each is dropped when its id takes requests again.
    watched: HashMap<TransactionalId, watch::Sender<()>>,
    /// The task that receives from `prepared`. It ends with the shard.
    _finisher: Task,
    /// Takes each decided transaction once, so it holds no more than one for each id.
    prepared: mpsc::UnboundedSender<Prepared>,
    replaying: bool,
}

impl Shard {
    pub(crate) fn new(
        settings: Settings,
        epoch: LeaderEpoch,
        finisher: Task,
        prepared: mpsc::UnboundedSender<Prepared>,
    ) -> Self {
        let (transactions, watched) = Default::default();
        Self {
            settings,
            epoch,
            transactions,
            watched,
            _finisher: finisher,
            prepared,
            replaying: true,
        }
    }

    /// What is known about an id, once it takes requests.
    pub(crate) fn find(&self, id: &str) -> Result<Option<&Transaction>, Obstacle> {
        match self.transactions.get(id) {
            Some(Transaction { state: State::Prepare(_), .. }) => Err(Obstacle::MarkersPending),
            found => Ok(found),
        }
    }

    /// Like [`Self::find`], for requests that only an initialised producer may make.
    pub(crate) fn get(&self, id: &str) -> Result<&Transaction, Obstacle> {
        Ok(self.find(id)?.ok_or(ErrorCode::InvalidProducerIdMapping)?)
    }

    /// A channel that closes when the id's markers are no longer pending.
    pub(crate) fn watch(&mut self, id: &str) -> watch::Receiver<()> {
        self.watched.entry(id.into()).or_default().subscribe()
    }

    fn hand_over_if_prepared(&self, id: &TransactionalId, transaction: &Transaction) {
        if let Some(markers) = Markers::of(transaction, self.epoch) {
            // Sending fails only while the runtime shuts down.
            drop(self.prepared.send((id.clone(), markers)));
        }
    }
}

impl StateMachine for Shard {
    type Record = Record;
    type Timer = Timer;

    fn apply(&mut self, Record(id, transaction): Record, _: Origin) {
        if !matches!(transaction, Some(Transaction { state: State::Prepare(_), .. })) {
            self.watched.remove(&id);
        }
        let Some(transaction) = transaction else {
            self.transactions.remove(&id);
            return;
        };
        if !self.replaying {
            self.hand_over_if_prepared(&id, &transaction);
        }
        self.transactions.insert(id, transaction);
    }

    fn loaded(&mut self, effects: &mut Effects) {
        self.replaying = false;
        for (id, transaction) in &self.transactions {
            self.hand_over_if_prepared(id, transaction);
        }
        if !self.transactions.is_empty() {
            self.check_timeouts_later(effects);
            self.check_expiry_later(effects);
        }
    }

    fn timer_fired(&mut self, timer: Timer, effects: &mut Effects) {
        match timer {
            Timer::AbortTimedOut => self.abort_timed_out(effects),
            Timer::ForgetUnused => self.forget_unused(effects),
            Timer::Complete(id) => self.complete(&id, effects),
        }
    }

    fn refused(&mut self, records: Vec<Record>, effects: &mut Effects) {
        for Record(id, _) in records {
            self.complete_later(id, effects);
        }
    }
}
