//! One partition on this broker: its log, its role, and those who wait on it, under one lock.

mod commit;
mod compaction;
mod following;
mod housekeeping;
mod isr;
mod leadership;
mod leading;
mod offsets;
mod placement;
mod reading;
#[cfg(feature = "testing")]
mod testing;
mod transactions;

use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_log::{DirId, Log, LogError};
use klamm_metadata::Partition;
use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch, TopicId, TopicPartition};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::ReplicaError;
use crate::host::Host;
use crate::leader::Leader;
use crate::statistics::{IsrHealth, ReplicaStatistics, Traffic};
use crate::watch::{Change, Watch};
pub use commit::Commit;
use commit::Commits;
pub(crate) use following::Progress;
pub use leadership::Leadership;
pub(crate) use leading::Append;
pub use offsets::{ListedOffset, OffsetQuery, OffsetTarget};
pub(crate) use placement::{Copied, MoveOutcome};
#[cfg(feature = "testing")]
pub use testing::ReplicaView;
pub use transactions::TxnCheck;

pub struct Replica {
    partition: TopicPartition,
    topic_id: TopicId,
    host: Arc<Host>,
    pub(crate) traffic: Arc<Traffic>,
    /// `None` once the replica is retired: deleted, offline or closed.
    state: Mutex<Option<State>>,
    /// Held during a flush, so that those who queue behind it share the next one.
    flushing: tokio::sync::Mutex<()>,
    /// Notified when a follower's log start offset, or the set of followers, may have changed.
    followers_moved: Notify,
}

struct State {
    log: Log,
    role: Role,
    watches: Vec<Arc<Watch>>,
    flushes: housekeeping::Flushes,
}

enum Role {
    /// Not assigned to this run of the broker, or without a first leader yet.
    Idle,
    Leader(Box<Leading>),
    Follower {
        leader: Option<BrokerId>,
        epoch: LeaderEpoch,
    },
}

struct Leading {
    leader: Leader,
    commits: Commits,
    /// The run of this broker that was elected.
    incarnation: Incarnation,
    /// `min.insync.replicas`, capped at the number of replicas.
    min_isr: usize,
}

/// What the image says of a partition that has a replica here.
pub(crate) struct Assignment<'a> {
    pub(crate) partition: &'a Partition,
    pub(crate) config: &'a Arc<TopicConfig>,
    pub(crate) min_isr: usize,
    pub(crate) incarnation: Incarnation,
}

/// A role, as the rest of the broker needs to know it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Duty {
    Idle,
    Lead(LeaderEpoch),
    Follow(BrokerId, LeaderEpoch),
    AwaitLeader(LeaderEpoch),
}

impl Duty {
    pub(crate) fn of(broker: BrokerId, partition: &Partition) -> Self {
        let Some(state) = &partition.state else { return Self::Idle };
        match state.leader {
            _ if !partition.replicas.contains(&broker) => Self::Idle,
            Some(leader) if leader == broker => Self::Lead(state.leader_epoch),
            Some(leader) => Self::Follow(leader, state.leader_epoch),
            None => Self::AwaitLeader(state.leader_epoch),
        }
    }
}

impl Replica {
    pub(crate) fn new(
        host: Arc<Host>,
        log: Log,
        topic_id: TopicId,
        traffic: Arc<Traffic>,
    ) -> Arc<Self> {
        let partition = log.partition().clone();
        let state = State { log, role: Role::Idle, watches: Vec::new(), flushes: <_>::default() };
        Arc::new(Self {
            partition,
            topic_id,
            host,
            traffic,
            state: Mutex::new(Some(state)),
            flushing: <_>::default(),
            followers_moved: Notify::new(),
        })
    }

    pub fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    pub(crate) fn topic_id(&self) -> TopicId {
        self.topic_id
    }

    /// Unlike its name, this is never that of a deleted topic's partition.
    pub(crate) fn key(&self) -> (TopicId, i32) {
        (self.topic_id, self.partition.partition)
    }

    pub(crate) fn duty(&self) -> Duty {
        self.lock().map_or(Duty::Idle, |state| state.duty())
    }

    pub(crate) fn dir(&self) -> Option<DirId> {
        self.lock().ok().map(|state| state.log.dir())
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.lock().is_err()
    }

    /// Whether its log is of no more use until the broker restarts.
    pub(crate) fn is_lost(&self) -> bool {
        self.lock().is_ok_and(|state| !state.log.is_usable())
    }

    pub(crate) fn statistics(&self) -> Option<ReplicaStatistics> {
        let mut state = self.lock().ok()?;
        let isr = state.leading(None).ok().map(|(_, Leading { leader, min_isr, .. })| IsrHealth {
            is_under_replicated: leader.followers().iter().any(|it| !leader.is_in_sync(it.id)),
            is_under_min_isr: !leader.has_min_isr(*min_isr),
        });
        Some(ReplicaStatistics { partition: self.partition.clone(), size: state.log.size(), isr })
    }

    /// Takes the role that the image gives this broker.
    pub(crate) fn assign(self: &Arc<Self>, assignment: &Assignment<'_>) {
        let Assignment { partition, config, min_isr, incarnation } = *assignment;
        let Some(stored) = &partition.state else { return self.suspend() };
        let Ok(mut guard) = self.lock() else { return };
        let state = &mut *guard;
        if state.log.config() != config {
            state.log.set_config(config.clone());
        }
        let (id, now) = (self.host.id, Instant::now());
        let duty = Duty::of(id, partition);
        if duty != state.duty() {
            let role = match duty {
                Duty::Idle => Role::Idle,
                Duty::Follow(leader, epoch) => Role::Follower { leader: Some(leader), epoch },
                Duty::AwaitLeader(epoch) => Role::Follower { leader: None, epoch },
                Duty::Lead(epoch) => {
                    state.log.begin_epoch(epoch);
                    let leader =
                        Leader::new(id, &partition.replicas, stored, state.log.end_offset(), now);
                    let commits = Commits::default();
                    Role::Leader(Box::new(Leading { leader, commits, incarnation, min_isr }))
                }
            };
            self.change_role(state, role);
        }
        if let Role::Leader(leading) = &mut state.role {
            leading.min_isr = min_isr;
            leading.leader.observe(&partition.replicas, stored, now);
            self.review_isr(state);
            self.followers_moved.notify_waiters();
        }
    }

    /// Stops leading or following, and keeps the log.
    pub(crate) fn suspend(&self) {
        if let Ok(mut state) = self.lock() {
            self.change_role(&mut state, Role::Idle);
        }
    }

    /// Ends the replica, and hands over its log.
    pub(crate) fn retire(&self) -> Option<Log> {
        let mut state = self.state.lock().take()?;
        self.change_role(&mut state, Role::Idle);
        Some(state.log)
    }

    /// Dropping the old role fails every wait that belongs to its epoch.
    fn change_role(&self, state: &mut State, role: Role) {
        state.role = role;
        state.signal(Change::Other);
        self.followers_moved.notify_waiters();
    }

    pub(crate) fn subscribe(self: Arc<Self>, watch: Arc<Watch>) -> Subscription {
        if let Ok(mut state) = self.lock() {
            state.watches.push(watch.clone());
        }
        Subscription { replica: self, watch }
    }

    fn lock(&self) -> Result<MappedMutexGuard<'_, State>, ReplicaError> {
        MutexGuard::try_map(self.state.lock(), Option::as_mut)
            .map_err(|_| ReplicaError::NotLeaderOrFollower)
    }

    /// As [`Self::checked`], for a job that ran without the lock.
    pub(crate) fn job_failed(&self, error: LogError) -> ReplicaError {
        self.dir()
            .map_or(ReplicaError::NotLeaderOrFollower, |dir| self.host.on_log_error(dir, error))
    }

    /// Passes on the outcome of work on a log in `dir`, noticing if it shows a failed disk.
    fn checked<T>(&self, dir: DirId, outcome: Result<T, LogError>) -> Result<T, ReplicaError> {
        outcome.map_err(|error| self.host.on_log_error(dir, error))
    }
}

impl State {
    fn duty(&self) -> Duty {
        match self.role {
            Role::Idle => Duty::Idle,
            Role::Leader(ref leading) => Duty::Lead(leading.leader.epoch),
            Role::Follower { leader: Some(leader), epoch } => Duty::Follow(leader, epoch),
            Role::Follower { leader: None, epoch } => Duty::AwaitLeader(epoch),
        }
    }

    /// Checks the leader epoch that a request names, whatever the role.
    fn check_epoch(&self, named: Option<LeaderEpoch>) -> Result<(), ReplicaError> {
        match self.duty() {
            Duty::Idle => Err(ReplicaError::NotLeaderOrFollower),
            Duty::Lead(epoch) | Duty::Follow(_, epoch) | Duty::AwaitLeader(epoch) => {
                ReplicaError::check_epoch(named, epoch)
            }
        }
    }

    /// The log and the leader's view of it, if this broker leads in the epoch that a request names.
    fn leading(
        &mut self,
        named: Option<LeaderEpoch>,
    ) -> Result<(&mut Log, &mut Leading), ReplicaError> {
        self.check_epoch(named)?;
        match &mut self.role {
            Role::Leader(leading) => Ok((&mut self.log, leading)),
            _ => Err(ReplicaError::NotLeaderOrFollower),
        }
    }

    fn signal(&self, change: Change) {
        self.watches.iter().for_each(|watch| watch.signal(change));
    }
}

/// Keeps a watch on a replica for as long as it lives.
pub(crate) struct Subscription {
    pub(crate) replica: Arc<Replica>,
    pub(crate) watch: Arc<Watch>,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Ok(mut state) = self.replica.lock() {
            state.watches.retain(|watch| !Arc::ptr_eq(watch, &self.watch));
        }
    }
}
