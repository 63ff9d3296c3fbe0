//! One led partition, from its load to its resignation, and the task that fires its timers.

use std::mem;
use std::sync::Arc;

use klamm_node::{Supervisor, Task};
use klamm_protocol::{Clock, ErrorCode, Offset, TopicPartition};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::coop;
use tokio::time::{Instant, timeout_at};

use crate::active::Active;
use crate::effects::Listener;
use crate::load::{LoadError, load};
use crate::{EffectsOf, StateLog, StateMachine};

/// A decision that no client waits for.
pub(crate) type Notice<M> = Box<dyn FnOnce(&mut M, &mut EffectsOf<M>) + Send>;

enum State<M: StateMachine> {
    /// Holds the notices to deliver before the first request.
    Loading(Vec<Notice<M>>),
    Active(Active<M>),
    /// Resigned, or failed to load. Requests get this error.
    Closed(ErrorCode),
}

pub(crate) struct Shard<M: StateMachine> {
    name: TopicPartition,
    pub(crate) log: Arc<dyn StateLog>,
    clock: Arc<dyn Clock>,
    listener: Listener,
    state: Mutex<State<M>>,
    earlier_timer: Notify,
}

/// Keeps a shard in service until it is dropped.
pub(crate) struct RunningShard<M: StateMachine> {
    pub(crate) shard: Arc<Shard<M>>,
    _task: Task,
}

impl<M: StateMachine> Drop for RunningShard<M> {
    fn drop(&mut self) {
        *self.shard.state.lock() = State::Closed(ErrorCode::NotCoordinator);
    }
}

impl<M: StateMachine> Shard<M> {
    pub(crate) fn start(
        name: TopicPartition,
        machine: M,
        log: Arc<dyn StateLog>,
        clock: Arc<dyn Clock>,
        listener: Listener,
        supervisor: &Supervisor,
    ) -> RunningShard<M> {
        let state = Mutex::new(State::Loading(Vec::new()));
        let shard =
            Arc::new(Self { name, log, clock, listener, state, earlier_timer: Notify::new() });
        let mut unloaded = None;
        if shard.log.end_offset() == Offset(0) {
            shard.finish_load(Ok(machine));
        } else {
            unloaded = Some(machine);
        }
        let own = shard.clone();
        let task = supervisor.spawn(format!("timers of {}", shard.name), async move {
            if let Some(machine) = unloaded {
                own.finish_load(load(machine, &*own.log).await);
            }
            own.fire_timers().await;
            // The shard has failed to load, and refuses requests until the epoch ends.
            std::future::pending().await
        });
        RunningShard { shard, _task: task }
    }

    /// Runs `work` alone on the loaded machine.
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut Active<M>) -> T) -> Result<T, ErrorCode> {
        match &mut *self.state.lock() {
            State::Loading(_) => Err(ErrorCode::CoordinatorLoadInProgress),
            State::Active(active) => Ok(self.watching_timers(active, work)),
            State::Closed(code) => Err(*code),
        }
    }

    pub(crate) fn notify(&self, notice: Notice<M>) {
        match &mut *self.state.lock() {
            State::Loading(notices) => notices.push(notice),
            State::Active(active) => self.deliver(active, notice),
            State::Closed(_) => {}
        }
    }

    fn deliver(&self, active: &mut Active<M>, notice: Notice<M>) {
        if let ((), Err(code)) = self.watching_timers(active, |active| active.decide(notice)) {
            tracing::warn!("the coordinator could not write to {}: {code}", self.name);
        }
    }

    fn watching_timers<T>(
        &self,
        active: &mut Active<M>,
        work: impl FnOnce(&mut Active<M>) -> T,
    ) -> T {
        let before = active.next_wake();
        let value = work(active);
        if active.next_wake().is_some_and(|wake| before.is_none_or(|before| wake < before)) {
            self.earlier_timer.notify_one();
        }
        value
    }

    fn finish_load(&self, loaded: Result<M, LoadError>) {
        let mut state = self.state.lock();
        let State::Loading(notices) = &mut *state else { return };
        let notices = mem::take(notices);
        *state = match loaded {
            Ok(machine) => {
                let mut active = Active::new(
                    machine,
                    self.log.clone(),
                    self.clock.clone(),
                    self.listener.clone(),
                );
                self.deliver(&mut active, Box::new(M::loaded));
                notices.into_iter().for_each(|notice| self.deliver(&mut active, notice));
                State::Active(active)
            }
            Err(LoadError::Read(_, ErrorCode::NotLeaderOrFollower)) => {
                State::Closed(ErrorCode::NotCoordinator)
            }
            Err(error) => {
                tracing::error!(
                    "cannot load {}: {error}; its clients have no coordinator until another \
                     replica leads it",
                    self.name
                );
                State::Closed(ErrorCode::CoordinatorNotAvailable)
            }
        };
    }

    async fn fire_timers(self: Arc<Self>) {
        let fire = |active: &mut Active<M>| {
            active.fire_timer();
            active.next_wake()
        };
        while let Ok(wake) = self.with(fire) {
            match wake {
                Some(wake) if wake <= Instant::now() => coop::consume_budget().await,
                Some(wake) => drop(timeout_at(wake, self.earlier_timer.notified()).await),
                None => self.earlier_timer.notified().await,
            }
        }
    }
}
