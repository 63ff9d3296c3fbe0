//! The log directories: which logs each holds, and whether it still works.

mod checkpoints;
mod identity;
mod load;
mod old_format;
mod removal;

use std::any::Any;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use checkpoints::Checkpoints;
pub use checkpoints::LogCheckpoint;
pub(crate) use checkpoints::{Marks, Stamp};
use fastrand::Rng;
use identity::Identity;
use klamm_config::TopicConfig;
use klamm_protocol::{BrokerId, Incarnation, Timestamp, TopicId, TopicPartition};
use parking_lot::Mutex;
use removal::Removals;
use rustix::process::{Resource, getrlimit};

use crate::disk::{Capacity, Disk};
use crate::error::{Context, LogError, Result};
use crate::log::{Blueprint, Folder, Log, Move};
use crate::storage::Storage;
use crate::storage::names::Aside;

/// A directory's place in `log.dirs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DirId(usize);

pub struct DirOptions {
    /// How many segments are kept open. Reads in flight may hold more.
    pub max_open_files: usize,
    /// How many logs are loaded at once.
    pub recovery_threads: usize,
    pub rng: Rng,
}

impl DirOptions {
    /// Loads on one thread, and leaves three quarters of the process's descriptors to sockets.
    pub fn new(rng: Rng) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self { max_open_files: (descriptors / 4) as usize, recovery_threads: 1, rng }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirStatus {
    pub id: DirId,
    pub path: PathBuf,
    /// `None` if the directory is offline.
    pub capacity: Option<Capacity>,
}

pub(crate) struct Dir {
    pub(crate) id: DirId,
    pub(crate) path: PathBuf,
    pub(crate) storage: Arc<Storage>,
    is_offline: AtomicBool,
    checkpoints: Checkpoints,
    /// Copies and originals that moves have left, and that could not be removed at once.
    unwanted: Mutex<Vec<PathBuf>>,
    lock: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Dir {
    fn is_online(&self) -> bool {
        !self.is_offline.load(Ordering::Relaxed)
    }

    pub(crate) fn check_online(&self) -> Result<()> {
        if self.is_online() { Ok(()) } else { Err(LogError::Offline(self.path.clone())) }
    }

    /// Takes the directory offline if `error` is its disk's fault.
    pub(crate) fn blame(&self, error: &LogError) {
        if error.fails_directory() {
            self.go_offline(error);
        }
    }

    /// Does work that memory would no longer match if it were left half done. Whatever stops it
    /// takes the directory offline, and the next start finishes it.
    pub(crate) fn must_finish(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        work().inspect_err(|error| _ = self.go_offline(error))
    }

    /// Removes a subdirectory. If that fails, it is tried again with each round of checkpoints.
    pub(crate) fn discard(&self, path: &Path) -> Result<()> {
        match self.storage.remove_dir(path) {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(()),
            removed => removed.inspect_err(|_| self.unwanted.lock().push(path.to_owned())),
        }
    }

    fn discard_unwanted(&self) -> Result<()> {
        let paths = std::mem::take(&mut *self.unwanted.lock());
        paths.iter().map(|path| self.discard(path)).fold(Ok(()), Result::and)
    }

    fn go_offline(&self, cause: &LogError) -> bool {
        let was_online = !self.is_offline.swap(true, Ordering::Relaxed);
        if was_online {
            tracing::error!("{:?} is offline until the broker restarts: {cause}", self.path);
        }
        was_online
    }

    fn create_and_lock(&self) -> Result<()> {
        if self.storage.list(&self.path).is_err_and(|error| error.is(ErrorKind::NotFound)) {
            self.storage.create_dir(&self.path)?;
            // Parents may be new as well. One that is not ours may refuse to be opened.
            for parent in self.path.ancestors().skip(1) {
                if let Err(error) = self.storage.sync_dir(parent)
                    && error.is_transient()
                {
                    return Err(error);
                }
            }
        }
        let path = self.path.join(".lock");
        match self.storage.disk.lock(&path).context("lock", &path) {
            Err(error) if error.is(ErrorKind::WouldBlock) => {
                Err(LogError::Locked(self.path.clone()))
            }
            lock => lock.map(|lock| drop(self.lock.set(lock))),
        }
    }
}

/// A directory goes offline by itself when an operation here fails on it. After a log's own
/// operation fails, see [`LogError::fails_directory`] and [`fail`](Self::fail).
pub struct LogDirs {
    dirs: Vec<Arc<Dir>>,
    /// One for each of `dirs`.
    removals: Vec<Mutex<Removals>>,
    storage: Arc<Storage>,
    identity: Identity,
    last_clean_stop: Option<Incarnation>,
    recovery_threads: usize,
    rng: Mutex<Rng>,
    interrupted_moves: Mutex<Vec<(TopicPartition, DirId)>>,
}

impl LogDirs {
    /// Creates and locks the directories, and checks that they belong together. Blocks. If any
    /// holds data that cannot be served, none is changed.
    pub fn open(disk: Arc<dyn Disk>, paths: &[PathBuf], options: DirOptions) -> Result<Self> {
        let storage = Arc::new(Storage::new(disk, options.max_open_files));
        let dir = |(index, path): (usize, &PathBuf)| {
            Ok(Arc::new(Dir {
                id: DirId(index),
                path: std::path::absolute(path).context("resolve", path)?,
                storage: storage.clone(),
                is_offline: AtomicBool::new(false),
                checkpoints: Checkpoints::default(),
                unwanted: Mutex::default(),
                lock: OnceLock::new(),
            }))
        };
        let dirs = Self {
            dirs: paths.iter().enumerate().map(dir).collect::<Result<_>>()?,
            removals: paths.iter().map(|_| Mutex::default()).collect(),
            storage,
            identity: Identity::default(),
            last_clean_stop: None,
            recovery_threads: options.recovery_threads,
            rng: Mutex::new(options.rng),
            interrupted_moves: Mutex::default(),
        };
        let (mut identity, mut stops) = (Identity::default(), Vec::new());
        dirs.for_each_online(|dir| {
            let found = dir.read_identity()?;
            found.check(&identity, &dir.path)?;
            identity = found.or(identity.clone());
            dir.refuse_old_formats()
        })?;
        dirs.for_each_online(|dir| {
            dir.create_and_lock()?;
            stops.push(dir.read_clean_stop()?.flatten());
            Ok(())
        })?;
        let is_unanimous = stops.len() == paths.len() && stops.iter().all(|stop| *stop == stops[0]);
        Ok(Self { identity, last_clean_stop: stops[0].filter(|_| is_unanimous), ..dirs })
    }

    /// The cluster and the broker that the directories belonged to when they were opened.
    pub fn identity(&self) -> Option<(String, BrokerId)> {
        self.identity.cluster_id.clone().zip(self.identity.broker_id)
    }

    /// Checks that the directories belong to this broker, and claims those that are new. Blocks.
    pub fn adopt(&self, cluster_id: &str, broker_id: BrokerId) -> Result<()> {
        let own = Identity { cluster_id: Some(cluster_id.to_owned()), broker_id: Some(broker_id) };
        self.for_each_online(|dir| dir.read_identity()?.check(&own, &dir.path))?;
        self.for_each_online(|dir| {
            if dir.read_identity()? == own {
                Ok(())
            } else {
                dir.write_identity(cluster_id, broker_id)
            }
        })
    }

    /// The incarnation that last ran here, if it closed every directory cleanly.
    pub fn last_clean_stop(&self) -> Option<Incarnation> {
        self.last_clean_stop
    }

    /// Makes an empty log in the online directory that has the fewest. Syncs nothing, unless the
    /// removal of an earlier log of the partition has to be finished first.
    pub fn create(
        &self,
        partition: TopicPartition,
        topic_id: TopicId,
        config: Arc<TopicConfig>,
        now: Timestamp,
    ) -> Result<Log> {
        for (dir, removals) in self.dirs.iter().zip(&self.removals) {
            let mut removals = removals.lock();
            if removals.contains(&partition) {
                removals.finish(dir)?;
            }
        }
        if let Some(dir) = self.dirs.iter().find(|dir| dir.holds(&partition)) {
            return Err(LogError::Exists { partition, path: dir.path.clone() });
        }
        let dir = self.online().min_by_key(|dir| dir.log_count()).ok_or(LogError::NoDirectory)?;
        let (folder, marks) = (Folder::new(dir.clone(), &partition.to_string()), Marks::default());
        let stamp = dir.register(&partition, marks)?;
        let topic_id = Some(topic_id);
        let blueprint = Blueprint { folder, partition: partition.clone(), topic_id, config, marks };
        let mut log = Log::create(blueprint, now).inspect_err(|error| {
            dir.unregister(&partition);
            dir.blame(error);
        })?;
        log.stamp = stamp;
        Ok(log)
    }

    /// Removes a log. Blocks. Its partition can be created again once this has returned.
    pub fn delete(&self, log: Log) -> Result<()> {
        self.delete_all(vec![log])
    }

    /// Removes logs, with as few syncs as one log takes. Blocks. It also carries on with every
    /// removal that [is unfinished](Self::has_unfinished_removals), even if `logs` is empty.
    pub fn delete_all(&self, logs: Vec<Log>) -> Result<()> {
        self.remove(logs, Aside::Delete)
    }

    /// Renames the directory of a log that the cluster does not know. Blocks.
    pub fn set_aside(&self, log: Log) -> Result<()> {
        self.remove(vec![log], Aside::Stray)
    }

    /// Whether a log that was to be deleted or set aside is still there, because descriptors or
    /// memory ran out. Blocks while a removal runs.
    pub fn has_unfinished_removals(&self) -> bool {
        self.removals.iter().any(|removals| !removals.lock().is_empty())
    }

    /// Carries on past a directory that fails, and returns the first error.
    fn remove(&self, logs: Vec<Log>, reason: Aside) -> Result<()> {
        for log in logs {
            let dir = log.dir();
            let new_path = self.path(dir).join(reason.name(log.partition(), &mut self.rng.lock()));
            self.removals[dir.0].lock().add(log, reason, new_path);
        }
        let dirs = self.dirs.iter().zip(&self.removals);
        dirs.map(|(dir, removals)| removals.lock().finish(dir)).fold(Ok(()), Result::and)
    }

    /// Begins to move a log to a directory other than its own.
    pub fn begin_move(&self, log: &mut Log, to: DirId) -> Move {
        let names =
            [Aside::Future, Aside::Delete].map(|it| it.name(log.partition(), &mut self.rng.lock()));
        log.begin_move(self.dirs[to.0].clone(), &names[0], &names[1])
    }

    /// Whether a copy's directory can hold the partition's whole name, as start-up needs it to.
    pub fn can_move(partition: &TopicPartition) -> bool {
        Aside::Future.name(partition, &mut Rng::with_seed(0)).starts_with(&format!("{partition}."))
    }

    /// The moves that were under way at the last stop, each with its destination. Said only once.
    pub fn take_interrupted_moves(&self) -> Vec<(TopicPartition, DirId)> {
        std::mem::take(&mut self.interrupted_moves.lock())
    }

    /// Writes the checkpoint files that have changed, and closes the segments that were not used
    /// since the last call. Blocks. Logs that are not named keep their entries.
    pub fn write_checkpoints(&self, logs: impl IntoIterator<Item = LogCheckpoint>) -> Result<()> {
        logs.into_iter().for_each(|checkpoint| self.dirs[checkpoint.dir.0].raise(&checkpoint));
        self.storage.open_files.close_idle();
        self.for_each_online(|dir| {
            dir.save_checkpoints()?;
            dir.discard_unwanted()
        })
    }

    pub fn max_open_files(&self) -> usize {
        self.storage.open_files.max()
    }

    /// Replaces [`DirOptions::max_open_files`], and closes the segments that are over it.
    pub fn set_max_open_files(&self, max: usize) {
        self.storage.open_files.set_max(max);
    }

    /// Syncs everything, and marks each directory whose logs have all been closed. Blocks.
    pub fn mark_clean_stop(&self, incarnation: impl Into<Option<Incarnation>>) -> Result<()> {
        let incarnation = incarnation.into();
        self.for_each_online(|dir| {
            self.storage.disk.sync_all(&dir.path).context("flush", &dir.path)?;
            let is_clean = dir.settle_closed_logs();
            dir.save_checkpoints()?;
            if is_clean { dir.write_clean_stop(incarnation) } else { Ok(()) }
        })
    }

    /// Takes a directory offline until the broker restarts. Says whether it was online.
    pub fn fail(&self, dir: DirId, cause: &LogError) -> bool {
        self.dirs[dir.0].go_offline(cause)
    }

    pub fn is_online(&self, dir: DirId) -> bool {
        self.dirs[dir.0].is_online()
    }

    pub fn has_offline(&self) -> bool {
        self.online().count() < self.dirs.len()
    }

    pub fn has_online(&self) -> bool {
        self.online().next().is_some()
    }

    pub fn find(&self, path: &Path) -> Option<DirId> {
        self.dirs.iter().find(|dir| dir.path == path).map(|dir| dir.id)
    }

    pub fn path(&self, dir: DirId) -> &Path {
        &self.dirs[dir.0].path
    }

    /// Blocks.
    pub fn describe(&self) -> Vec<DirStatus> {
        let describe = |dir: &Arc<Dir>| DirStatus {
            id: dir.id,
            path: dir.path.clone(),
            capacity: dir.is_online().then(|| self.storage.disk.capacity(&dir.path).ok()).flatten(),
        };
        self.dirs.iter().map(describe).collect()
    }

    fn online(&self) -> impl Iterator<Item = &Arc<Dir>> {
        self.dirs.iter().filter(|dir| dir.is_online())
    }

    /// A disk's failure takes its directory offline, and is an error only if none is left.
    fn for_each_online(&self, mut action: impl FnMut(&Arc<Dir>) -> Result<()>) -> Result<()> {
        for dir in self.online() {
            match action(dir) {
                Err(error) if error.fails_directory() && self.online().count() > 1 => {
                    dir.blame(&error)
                }
                Err(error) => {
                    dir.is_offline.fetch_or(error.fails_directory(), Ordering::Relaxed);
                    return Err(error);
                }
                Ok(()) => {}
            }
        }
        if self.has_online() { Ok(()) } else { Err(LogError::NoDirectory) }
    }
}
