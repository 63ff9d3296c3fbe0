//! All the log directories of a broker. Loads, creates and removes the logs in them.

mod load;
mod lost;
mod recycle;
mod removal;
mod reopen;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::{BrokerId, Incarnation, SyncedRun, Timestamp, TopicId, TopicPartition};
use load::Loader;
pub use load::{Expected, Loaded};
use parking_lot::{Mutex, RwLock};
pub use recycle::Recycle;
use removal::Removals;
pub use removal::{Removal, StoredLog};
pub use reopen::Reopened;
use rustix::process::{Resource, getrlimit};

use crate::dir::{
    CheckpointOffsets, DirId, DirLimits, Identity, LogCheckpoint, LogDir, clean_stop,
};
use crate::disk::{Capacity, Disk};
use crate::error::{Context, LogError, Result};
use crate::log::{Log, LogSpec, Move};
use crate::partition_dir::PartitionDir;
use crate::storage::Storage;
use crate::storage::names::DirSuffix;

pub struct DirOptions {
    /// How many segments are kept open. Reads in flight may hold more.
    pub max_open_files: usize,
    pub limits: DirLimits,
    /// The directories that start offline, by their place in the list, each with the cause.
    pub offline: Vec<(usize, LogError)>,
    pub rng: Rng,
}

impl DirOptions {
    /// Leaves three quarters of the process's descriptors to sockets.
    pub fn new(rng: Rng) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self {
            max_open_files: (descriptors / 4) as usize,
            limits: DirLimits::default(),
            offline: Vec::new(),
            rng,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirStatus {
    pub id: DirId,
    pub path: PathBuf,
    pub state: DirState,
}

/// A capacity is as it was last measured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DirState {
    Online(Capacity),
    /// It takes no produces.
    Full(Capacity),
    /// With the reason.
    Offline(String),
}

impl DirState {
    pub fn capacity(&self) -> Option<Capacity> {
        match self {
            Self::Online(capacity) | Self::Full(capacity) => Some(*capacity),
            Self::Offline(_) => None,
        }
    }
}

/// A directory goes offline by itself when an operation here fails on it. After a log's own
/// operation fails, see [`LogError::fails_directory`] and [`fail`](Self::fail).
pub struct LogDirs {
    slots: Vec<Slot>,
    storage: Arc<Storage>,
    limits: DirLimits,
    /// As the directories were found.
    identity: Identity,
    adopted: Mutex<Identity>,
    last_clean_stop: Option<Incarnation>,
    last_synced_run: Mutex<Option<SyncedRun>>,
    recovery_threads: usize,
    rng: Mutex<Rng>,
    interrupted_moves: Mutex<Vec<(TopicPartition, DirId)>>,
}

/// One entry of `log.dirs`.
struct Slot {
    path: PathBuf,
    /// One that has gone offline stays so. It is replaced when the disk works again.
    dir: RwLock<Arc<LogDir>>,
    removals: Mutex<Removals>,
}

/// Starting and stopping.
impl LogDirs {
    /// Creates and locks the directories, and checks that they belong together. Blocks. If any
    /// holds data that cannot be served, none is changed.
    pub fn open(disk: Arc<dyn Disk>, paths: &[PathBuf], options: DirOptions) -> Result<Self> {
        let storage = Arc::new(Storage::new(disk, options.max_open_files));
        let slot = |(index, path): (usize, &PathBuf)| {
            let path = std::path::absolute(path).context("resolve", path)?;
            let dir = LogDir::new(DirId(index), path.clone(), storage.clone(), options.limits);
            Ok(Slot { path, dir: RwLock::new(dir.into()), removals: Mutex::default() })
        };
        let dirs = Self {
            slots: paths.iter().enumerate().map(slot).collect::<Result<_>>()?,
            storage,
            limits: options.limits,
            identity: Identity::default(),
            adopted: Mutex::default(),
            last_clean_stop: None,
            last_synced_run: Mutex::default(),
            recovery_threads: 1,
            rng: Mutex::new(options.rng),
            interrupted_moves: Mutex::default(),
        };
        options.offline.iter().for_each(|(index, cause)| _ = dirs.fail(DirId(*index), cause));
        let (mut identity, mut stops) = (Identity::default(), Vec::new());
        dirs.for_each_online(|dir| {
            let found = Identity::read(dir.storage(), dir.path())?;
            found.check(&identity, dir.path())?;
            identity = found.or(identity.clone());
            Ok(())
        })?;
        dirs.for_each_online(|dir| {
            dir.create_and_lock()?;
            stops.push(clean_stop::read(dir.storage(), dir.path())?);
            Ok(())
        })?;
        let is_unanimous = stops.len() == paths.len() && stops.iter().all(|stop| *stop == stops[0]);
        let last_clean_stop = if is_unanimous { stops[0] } else { None };
        Ok(Self { adopted: identity.clone().into(), identity, last_clean_stop, ..dirs })
    }

    /// How many logs are loaded at once.
    pub fn set_recovery_threads(&mut self, threads: usize) {
        self.recovery_threads = threads;
    }

    /// The cluster and the broker that the directories belonged to when they were opened.
    pub fn identity(&self) -> Option<(String, BrokerId)> {
        self.identity.cluster_id.clone().zip(self.identity.broker_id)
    }

    /// Checks that the directories belong to this broker, and makes new ones belong to it. Blocks.
    pub fn adopt(&self, cluster_id: &str, broker_id: BrokerId) -> Result<()> {
        let own = Identity { cluster_id: Some(cluster_id.to_owned()), broker_id: Some(broker_id) };
        *self.adopted.lock() = own.clone();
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

    /// Loads and recovers every log. Blocks. A directory that fails goes offline, and its logs are
    /// left out.
    ///
    /// A partition that was created while a directory was offline may also have a log there.
    pub fn load(&self, expected: &Expected<'_>, now: Timestamp) -> Result<Loaded> {
        let mut loader = self.loader(expected, now);
        self.for_each_online(|dir| loader.list(dir))?;
        self.for_each_online(|dir| loader.resolve_moves(dir, self.has_offline()))?;
        let (mut all, mut runs) = (Loaded::default(), Vec::new());
        self.for_each_online(|dir| {
            let (loaded, run) = loader.load(dir)?;
            all.logs.extend(loaded.logs);
            all.damaged.extend(loaded.damaged);
            runs.extend(run);
            Ok(())
        })?;
        if runs.len() == self.slots.len() {
            *self.last_synced_run.lock() = load::merge(runs);
        }
        self.interrupted_moves.lock().extend(loader.into_interrupted_moves());
        let dirs = Vec::from_iter(self.all());
        all.damaged.extend(lost::account_for_lost_dirs(&dirs, &expected.only_copies)?);
        Ok(all)
    }

    fn loader<'a>(&'a self, expected: &'a Expected<'a>, now: Timestamp) -> Loader<'a> {
        Loader::new(self.slots.len(), self.recovery_threads, &self.rng, expected, now)
    }

    /// Syncs everything, and marks each directory whose logs have all been closed. Blocks.
    pub fn mark_clean_stop(&self, incarnation: impl Into<Option<Incarnation>>) -> Result<()> {
        let incarnation = incarnation.into();
        if !self.has_online() {
            return Ok(());
        }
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

    /// A disk's failure takes its directory offline, and is an error only if none is left.
    fn for_each_online(&self, mut action: impl FnMut(&Arc<LogDir>) -> Result<()>) -> Result<()> {
        for dir in self.online() {
            match action(&dir) {
                Err(error) if error.fails_directory() || error.is_out_of_space() => {
                    if self.online().all(|other| other.id() == dir.id()) {
                        return Err(error);
                    }
                    dir.go_offline(&error);
                }
                outcome => outcome?,
            }
        }
        if self.has_online() { Ok(()) } else { Err(LogError::NoDirectory) }
    }
}

/// The logs. Each call touches only the disks of the logs that it names.
impl LogDirs {
    /// The directory for a new log: of those that are not full, the one that has the fewest.
    /// `coming` says how many more a directory is about to get, or `None` to pass it over.
    pub fn choose(&self, coming: impl Fn(DirId) -> Option<usize>) -> Option<DirId> {
        let rank = |dir: Arc<LogDir>| {
            let count = dir.checkpoints().log_count() + coming(dir.id())?;
            Some((dir.space().is_full(), count, dir.id()))
        };
        self.online().filter_map(rank).min().map(|(.., id)| id)
    }

    /// The directory that has a log of this name, or is still removing one.
    pub fn holder_of(&self, partition: &TopicPartition) -> Option<DirId> {
        self.all().find(|dir| dir.checkpoints().contains(partition)).map(|dir| dir.id())
    }

    /// Makes an empty log. Blocks, and syncs nothing.
    pub fn create(
        &self,
        dir: DirId,
        partition: TopicPartition,
        topic_id: TopicId,
        config: Arc<TopicConfig>,
        now: Timestamp,
    ) -> Result<Log> {
        if let Some(holder) = self.holder_of(&partition) {
            return Err(LogError::Exists { partition, path: self.path(holder).to_owned() });
        }
        let log_dir = self.get(dir);
        log_dir.check_online()?;
        let dir = PartitionDir::new(log_dir.clone(), &partition.to_string());
        let offsets = CheckpointOffsets::default();
        let spec = LogSpec { dir, partition, topic_id: Some(topic_id), config, offsets };
        Log::create(spec, now).inspect_err(|error| log_dir.fail_on(error))
    }

    /// Removes logs of one directory, with as few syncs as one log takes. Blocks. Their partitions
    /// can be created again once it has succeeded.
    ///
    /// If descriptors, memory or space run out, the next call carries on, even with no `logs`.
    pub fn remove(&self, dir: DirId, logs: Vec<(StoredLog, Removal)>) -> Result<()> {
        let mut removals = self.slots[dir.0].removals.lock();
        for (log, removal) in logs {
            let name = removal.suffix().name(log.partition(), &mut self.rng.lock());
            removals.add(log, removal, self.path(dir).join(name));
        }
        removals.finish(&self.get(dir))
    }

    /// As [`remove`](Self::remove), for one log.
    pub fn remove_one(&self, log: impl Into<StoredLog>, removal: Removal) -> Result<()> {
        let log = log.into();
        self.remove(log.dir(), vec![(log, removal)])
    }

    /// Begins to move a log to a directory other than its own.
    pub fn begin_move(&self, log: &mut Log, to: DirId) -> Move {
        let future_name = DirSuffix::Future.name(log.partition(), &mut self.rng.lock());
        let deleted_name = DirSuffix::Delete.name(log.partition(), &mut self.rng.lock());
        log.begin_move(PartitionDir::new(self.get(to), &future_name), &deleted_name)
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
}

/// The directories. A call that blocks takes its directory offline if the disk fails.
impl LogDirs {
    /// Meets every [`SyncNeed::journal`](crate::SyncNeed) of a directory's logs so far. Blocks. The
    /// caller must run the job that it may return.
    pub fn sync_journal(&self, dir: DirId) -> Result<Option<Recycle>> {
        let dir = self.get(dir);
        dir.sync_journal()?;
        Ok(dir.journal().take_full_file().map(|full| Recycle { dir, full }))
    }

    /// Writes the checkpoint files that have changed. Blocks. Logs that are not named keep their
    /// entries.
    pub fn write_checkpoints(
        &self,
        dir: DirId,
        logs: impl IntoIterator<Item = LogCheckpoint>,
    ) -> Result<()> {
        let dir = self.get(dir);
        logs.into_iter().for_each(|checkpoint| dir.checkpoints().raise(&checkpoint));
        let saved = dir.save_checkpoints().and_then(|()| dir.discard_unwanted());
        saved.inspect_err(|error| dir.fail_on(error))
    }

    /// Measures a directory's free space, and acts on it. Blocks.
    pub fn check_space(&self, dir: DirId) -> Result<()> {
        let dir = self.get(dir);
        dir.space().check().inspect_err(|error| dir.fail_on(error))
    }

    /// Writes and syncs one byte, which does not end while the disk hangs.
    pub fn probe(&self, dir: DirId) -> Result<()> {
        let dir = self.get(dir);
        dir.space().probe().inspect_err(|error| dir.fail_on(error))
    }

    /// Closes the segments that were not used since the last call. Blocks.
    pub fn close_idle_files(&self) {
        self.storage.open_files.close_idle();
    }

    pub fn max_open_files(&self) -> usize {
        self.storage.open_files.max()
    }

    /// Replaces [`DirOptions::max_open_files`], and closes the segments that are over it.
    pub fn set_max_open_files(&self, max: usize) {
        self.storage.open_files.set_max(max);
    }

    /// Takes a directory offline until it is [reopened](Self::reopen). Says whether it was online.
    pub fn fail(&self, dir: DirId, cause: &LogError) -> bool {
        self.get(dir).go_offline(cause)
    }

    pub fn is_online(&self, dir: DirId) -> bool {
        self.slots[dir.0].dir.read().is_online()
    }

    pub fn has_offline(&self) -> bool {
        self.online().count() < self.slots.len()
    }

    pub fn has_online(&self) -> bool {
        self.online().next().is_some()
    }

    pub fn ids(&self) -> impl Iterator<Item = DirId> + use<> {
        (0..self.slots.len()).map(DirId)
    }

    pub fn find(&self, path: &Path) -> Option<DirId> {
        self.ids().find(|id| self.path(*id) == path)
    }

    pub fn path(&self, dir: DirId) -> &Path {
        &self.slots[dir.0].path
    }

    pub fn describe(&self) -> Vec<DirStatus> {
        let describe = |dir: Arc<LogDir>| {
            let state = match dir.offline_reason() {
                Some(reason) => DirState::Offline(reason.to_owned()),
                None if dir.space().is_full() => DirState::Full(dir.space().capacity()),
                None => DirState::Online(dir.space().capacity()),
            };
            DirStatus { id: dir.id(), path: dir.path().to_owned(), state }
        };
        self.all().map(describe).collect()
    }

    fn get(&self, dir: DirId) -> Arc<LogDir> {
        self.slots[dir.0].dir.read().clone()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Arc<LogDir>> {
        self.ids().map(|id| self.get(id))
    }

    fn online(&self) -> impl Iterator<Item = Arc<LogDir>> {
        self.all().filter(|dir| dir.is_online())
    }
}
