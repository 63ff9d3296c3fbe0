//! Which log directory holds each replica, and the task that moves replicas between them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_log::{DirId, DirStatus, LogDirs};
use klamm_protocol::{ErrorCode, TopicPartition};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::replica::{Copied, MoveOutcome};
use crate::throttle::Throttle;
use crate::{Replica, ReplicaError, Replicas, TopicKey};

/// The moves that were asked for and have not ended. They run one at a time.
#[derive(Default)]
pub(crate) struct Moves {
    wanted: Mutex<BTreeMap<TopicPartition, Wanted>>,
    added: Notify,
}

#[derive(Clone)]
struct Wanted {
    replica: Arc<Replica>,
    to: DirId,
    copied: Option<Copied>,
}

impl Wanted {
    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.replica, &other.replica) && self.to == other.to
    }
}

impl Moves {
    fn add(&self, replica: Arc<Replica>, to: DirId) {
        let (new, mut wanted) = (Wanted { replica, to, copied: None }, self.wanted.lock());
        if !wanted.get(new.replica.partition()).is_some_and(|old| old.is(&new)) {
            wanted.insert(new.replica.partition().clone(), new);
            self.added.notify_one();
        }
    }

    /// Notes how far a move has come, and says whether it is still wanted.
    fn report(&self, current: &Wanted, copied: Copied) -> bool {
        let mut wanted = self.wanted.lock();
        let entry = wanted.get_mut(current.replica.partition()).filter(|it| it.is(current));
        entry.map(|entry| entry.copied = Some(copied)).is_some()
    }

    fn remove(&self, ended: &Wanted) {
        let (partition, mut wanted) = (ended.replica.partition(), self.wanted.lock());
        if wanted.get(partition).is_some_and(|it| it.is(ended)) {
            wanted.remove(partition);
        }
    }
}

/// Moves replicas, for as long as it is polled.
pub(crate) async fn run(replicas: &Replicas) {
    let (moves, throttle) = (&replicas.moves, Throttle::default());
    for (name, to) in replicas.host.dirs.take_interrupted_moves() {
        let replica = replicas.index.read().get(&name.topic, name.partition).cloned();
        replica.into_iter().for_each(|replica| moves.add(replica, to));
    }
    loop {
        let next = moves.wanted.lock().values().next().cloned();
        let Some(next) = next else {
            moves.added.notified().await;
            continue;
        };
        let outcome =
            next.replica.move_to(next.to, &throttle, |copied| moves.report(&next, copied));
        if outcome.await == MoveOutcome::Ended {
            moves.remove(&next);
        }
    }
}

pub struct DirUsage {
    pub status: DirStatus,
    /// In order of partition.
    pub logs: Vec<LogUsage>,
}

pub struct LogUsage {
    pub partition: TopicPartition,
    pub dir: DirId,
    pub size: u64,
    /// For a copy on its way to this directory: how many offsets it is behind.
    pub lag: Option<i64>,
}

impl Replicas {
    /// Has a replica move to the log directory at `path`, in place of any move it was to make.
    pub fn move_replica(&self, partition: &TopicPartition, path: &str) -> Result<(), ErrorCode> {
        let dirs = &self.host.dirs;
        if !LogDirs::can_move(partition) {
            return Err(ErrorCode::InvalidTopicException);
        }
        let to = dirs.find(Path::new(path)).ok_or(ErrorCode::LogDirNotFound)?;
        if !dirs.is_online(to) {
            return Err(ErrorCode::KafkaStorageError);
        }
        let topic = TopicKey::Name(partition.topic.clone());
        let replica = self.get(&topic, partition.partition).map_err(|error| match error {
            // The reassignment tool waits on this code for a new replica to appear.
            ReplicaError::NotLeaderOrFollower => ErrorCode::ReplicaNotAvailable,
            error => error.code(),
        })?;
        // Even to where it is: a move that is finishing right now then gets undone.
        self.moves.add(replica, to);
        Ok(())
    }

    pub async fn describe_log_dirs(
        &self,
        is_wanted: impl Fn(&TopicPartition) -> bool,
    ) -> Vec<DirUsage> {
        let dirs = self.host.dirs.clone();
        let statuses = blocking(move || dirs.describe()).await;
        let mut dirs: Vec<_> =
            statuses.into_iter().map(|status| DirUsage { status, logs: Vec::new() }).collect();
        let replicas = self.all().into_iter().filter(|replica| is_wanted(replica.partition()));
        let usage = |replica: Arc<Replica>| {
            let wanted = self.moves.wanted.lock().get(replica.partition()).cloned();
            replica.usage(wanted.map(|wanted| (wanted.to, wanted.copied)))
        };
        for log in replicas.flat_map(usage) {
            let dir = dirs.iter_mut().find(|dir| dir.status.id == log.dir);
            if let Some(dir) = dir.filter(|dir| dir.status.capacity.is_some()) {
                dir.logs.push(log);
            }
        }
        dirs
    }
}
