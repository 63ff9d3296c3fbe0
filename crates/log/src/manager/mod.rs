//! All the log directories of a broker. Loads, creates and removes the logs in them.

mod load;
mod old_format;
mod removal;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::{
    BrokerId, Incarnation, SyncedRun, Timestamp, TopicId, TopicName, TopicPartition,
};
use load::Loader;
use old_format::refuse_old_formats;
use parking_lot::Mutex;
use removal::Removals;
use rustix::process::{Resource, getrlimit};

use crate::dir::{CheckpointOffsets, DirId, Identity, LogCheckpoint, LogDir, clean_stop};
use crate::disk::{Capacity, Disk};
use crate::error::{Context, LogError, Result};
use crate::journal::{JournalLimits, Recycle};
use crate::log::{Log, LogSpec, Move};
use crate::partition_dir::PartitionDir;
use crate::storage::Storage;
use crate::storage::names::DirSuffix;

pub struct DirOptions {
    /// How many segments are kept open. Reads in flight may hold more.
    pub max_open_files: usize,
    /// How many logs are loaded at once.
    pub recovery_threads: usize,
    pub journal: JournalLimits,
    pub rng: Rng,
}

impl DirOptions {
    /// Loads on one thread, and leaves three quarters of the process's descriptors to sockets.
    pub fn new(rng: Rng) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self {
            max_open_files: (descriptors / 4) as usize,
            recovery_threads: 1,
            journal: JournalLimits::default(),
            rng,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirStatus {
    pub id: DirId,
    pub path: PathBuf,
    /// `None` if the directory is offline.
    pub capacity: Option<Capacity>,
}

/// A directory goes offline by itself when an operation here fails on it. After a log's own
/// operation fails, see [`LogError::fails_directory`] and [`fail`](Self::fail).
pub struct LogDirs {
    dirs: Vec<Arc<LogDir>>,
    /// One for each of `dirs`.
    removals: Vec<Mutex<Removals>>,
    storage: Arc<Storage>,
    identity: Identity,
    last_clean_stop: Option<Incarnation>,
    last_synced_run: Mutex<Option<SyncedRun>>,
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
            let path = std::path::absolute(path).context("resolve", path)?;
            Ok(Arc::new(LogDir::new(DirId(index), path, storage.clone(), options.journal)))
        };
        let dirs = Self {
            dirs: paths.iter().enumerate().map(dir).collect::<Result<_>>()?,
            removals: paths.iter().map(|_| Mutex::default()).collect(),
            storage,
            identity: Identity::default(),
            last_clean_stop: None,
            last_synced_run: Mutex::default(),
            recovery_threads: options.recovery_threads,
            rng: Mutex::new(options.rng),
            interrupted_moves: Mutex::default(),
        };
        let (mut identity, mut stops) = (Identity::default(), Vec::new());
        dirs.for_each_online(|dir| {
            let found = Identity::read(dir.storage(), dir.path())?;
            found.check(&identity, dir.path())?;
            identity = found.or(identity.clone());
            refuse_old_formats(dir)
        })?;
        dirs.for_each_online(|dir| {
            dir.create_and_lock()?;
            stops.push(clean_stop::read(dir.storage(), dir.path())?);
            Ok(())
        })?;
        let is_unanimous = stops.len() == paths.len() && stops.iter().all(|stop| *stop == stops[0]);
        let last_clean_stop = if is_unanimous { stops[0] } else { None };
        Ok(Self { identity, last_clean_stop, ..dirs })
    }

    /// The cluster and the broker that the directories belonged to when they were opened.
    pub fn identity(&self) -> Option<(String, BrokerId)> {
        self.identity.cluster_id.clone().zip(self.identity.broker_id)
    }

    /// Checks that the directories belong to this broker, and makes new ones belong to it. Blocks.
    pub fn adopt(&self, cluster_id: &str, broker_id: BrokerId) -> Result<()> {
        let own = Identity { cluster_id: Some(cluster_id.to_owned()), broker_id: Some(broker_id) };
        self.for_each_online(|dir| {
            Identity::read(dir.storage(), dir.path())?.check(&own, dir.path())
        })?;
        self.for_each_online(|dir| {
            if Identity::read(dir.storage(), dir.path())? == own {
                Ok(())
            } else {
                Identity::write(dir.storage(), dir.path(), cluster_id, broker_id)
            }
        })
    }

    /// The incarnation that last ran here, if it closed every directory cleanly.
    pub fn last_clean_stop(&self) -> Option<Incarnation> {
        self.last_clean_stop
    }

    /// What every journal says of the incarnation that was last admitted, if that one has crashed.
    /// It is known once the logs are loaded.
    pub fn last_synced_run(&self) -> Option<SyncedRun> {
        self.last_synced_run.lock().clone()
    }

    /// Has the journals say, from their next syncs on, that the logs are those of `incarnation`.
    pub fn begin_run(&self, incarnation: Incarnation) {
        let run = SyncedRun { incarnation, incomplete: Default::default() };
        self.online().for_each(|dir| dir.journal().set_run(run.clone()));
    }

    /// Meets every [`SyncNeed::journal`](crate::SyncNeed) of a directory's logs so far. Blocks. A
    /// failure takes the directory offline. The caller must run the job that it may return.
    pub fn sync_journal(&self, dir: DirId) -> Result<Option<Recycle>> {
        let dir = &self.dirs[dir.0];
        dir.sync_journal()?;
        Ok(dir.journal().begin_recycle(dir))
    }

    /// Loads and recovers every log. Blocks. A directory that fails goes offline, and its logs are
    /// left out. Data that cannot be served is an error.
    ///
    /// A partition that was created while a directory was offline may also have a log there.
    pub fn load(
        &self,
        config_for: impl Fn(&TopicName) -> Arc<TopicConfig>,
        now: Timestamp,
    ) -> Result<Vec<Log>> {
        let mut loader = Loader::new(&config_for, self.recovery_threads, &self.rng, now);
        self.for_each_online(|dir| loader.list(dir))?;
        self.for_each_online(|dir| loader.resolve_moves(dir, self.has_offline()))?;
        let (mut logs, mut runs) = (Vec::new(), Vec::new());
        self.for_each_online(|dir| {
            let (loaded, run) = loader.load(dir)?;
            logs.extend(loaded);
            runs.extend(run);
            Ok(())
        })?;
        if runs.len() == self.dirs.len() {
            *self.last_synced_run.lock() = load::merge(runs);
        }
        self.interrupted_moves.lock().extend(loader.into_interrupted_moves());
        Ok(logs)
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
        if let Some(dir) = self.dirs.iter().find(|dir| dir.checkpoints().contains(&partition)) {
            return Err(LogError::Exists { partition, path: dir.path().to_owned() });
        }
        let emptiest = self.online().min_by_key(|dir| dir.checkpoints().log_count());
        let log_dir = emptiest.ok_or(LogError::NoDirectory)?;
        let dir = PartitionDir::new(log_dir.clone(), &partition.to_string());
        let offsets = CheckpointOffsets::default();
        let spec = LogSpec { dir, partition, topic_id: Some(topic_id), config, offsets };
        Log::create(spec, now).inspect_err(|error| log_dir.fail_on(error))
    }

    /// Removes a log. Blocks. Its partition can be created again once this has returned.
    pub fn delete(&self, log: Log) -> Result<()> {
        self.delete_all(vec![log])
    }

    /// Removes logs, with as few syncs as one log takes. Blocks. It also carries on with every
    /// removal that [is unfinished](Self::has_unfinished_removals), even if `logs` is empty.
    pub fn delete_all(&self, logs: Vec<Log>) -> Result<()> {
        self.remove(logs, DirSuffix::Delete)
    }

    /// Renames the directory of a log that the cluster does not know. Blocks.
    pub fn set_aside(&self, log: Log) -> Result<()> {
        self.remove(vec![log], DirSuffix::Stray)
    }

    /// Whether a log that was to be deleted or set aside is still there, because descriptors or
    /// memory ran out. Blocks while a removal runs.
    pub fn has_unfinished_removals(&self) -> bool {
        self.removals.iter().any(|removals| !removals.lock().is_empty())
    }

    /// Carries on past a directory that fails, and returns the first error.
    fn remove(&self, logs: Vec<Log>, reason: DirSuffix) -> Result<()> {
        for log in logs {
            let dir = log.dir();
            let new_path = self.path(dir).join(reason.name(log.partition(), &mut self.rng.lock()));
            self.removals[dir.0].lock().add(log, reason, new_path);
        }
        let mut result = Ok(());
        for (dir, removals) in self.dirs.iter().zip(&self.removals) {
            result = result.and(removals.lock().finish(dir));
        }
        result
    }

    /// Begins to move a log to a directory other than its own.
    pub fn begin_move(&self, log: &mut Log, to: DirId) -> Move {
        let future_name = DirSuffix::Future.name(log.partition(), &mut self.rng.lock());
        let deleted_name = DirSuffix::Delete.name(log.partition(), &mut self.rng.lock());
        log.begin_move(PartitionDir::new(self.dirs[to.0].clone(), &future_name), &deleted_name)
    }

    /// Whether a copy's directory can hold the partition's whole name, as start-up needs it to.
    pub fn can_move(partition: &TopicPartition) -> bool {
        DirSuffix::Future
            .name(partition, &mut Rng::with_seed(0))
            .starts_with(&format!("{partition}."))
    }

    /// The moves that were under way at the last stop, each with its destination. A second call
    /// returns none.
    pub fn take_interrupted_moves(&self) -> Vec<(TopicPartition, DirId)> {
        std::mem::take(&mut self.interrupted_moves.lock())
    }

    /// Writes the checkpoint files that have changed, and closes the segments that were not used
    /// since the last call. Blocks. Logs that are not named keep their entries.
    pub fn write_checkpoints(&self, logs: impl IntoIterator<Item = LogCheckpoint>) -> Result<()> {
        for checkpoint in logs {
            self.dirs[checkpoint.dir().0].checkpoints().raise(&checkpoint);
        }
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
            self.storage.disk.sync_all(dir.path()).context("flush", dir.path())?;
            let is_clean = dir.checkpoints().advance_closed_logs();
            dir.save_checkpoints()?;
            if is_clean {
                clean_stop::write(dir.storage(), dir.path(), incarnation)?;
                dir.journal().remove()?;
            }
            Ok(())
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
        self.dirs.iter().find(|dir| dir.path() == path).map(|dir| dir.id())
    }

    pub fn path(&self, dir: DirId) -> &Path {
        self.dirs[dir.0].path()
    }

    /// Blocks.
    pub fn describe(&self) -> Vec<DirStatus> {
        let describe = |dir: &Arc<LogDir>| DirStatus {
            id: dir.id(),
            path: dir.path().to_owned(),
            capacity: dir
                .is_online()
                .then(|| self.storage.disk.capacity(dir.path()).ok())
                .flatten(),
        };
        self.dirs.iter().map(describe).collect()
    }

    fn online(&self) -> impl Iterator<Item = &Arc<LogDir>> {
        self.dirs.iter().filter(|dir| dir.is_online())
    }

    /// A disk's failure takes its directory offline, and is an error only if none is left.
    fn for_each_online(&self, mut action: impl FnMut(&Arc<LogDir>) -> Result<()>) -> Result<()> {
        for dir in self.online() {
            match action(dir) {
                Err(error) if error.fails_directory() && self.online().count() > 1 => {
                    dir.fail_on(&error)
                }
                Err(error) => {
                    if error.fails_directory() {
                        dir.go_offline_quietly();
                    }
                    return Err(error);
                }
                Ok(()) => {}
            }
        }
        if self.has_online() { Ok(()) } else { Err(LogError::NoDirectory) }
    }
}
