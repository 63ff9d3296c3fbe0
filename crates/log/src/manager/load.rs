//! Finds and loads the logs of every directory at start-up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::{Timestamp, TopicName, TopicPartition};
use parking_lot::Mutex;

use crate::dir::{DirId, LastStop, LogDir, StoredCheckpoints, clean_stop};
use crate::error::{LogError, Result};
use crate::log::{Log, LogSpec, is_whole_copy};
use crate::partition_dir::PartitionDir;
use crate::storage::names::{DirSuffix, parse_dir_name};

/// Call [`list`](Self::list) for every directory, then [`resolve_moves`](Self::resolve_moves) for
/// every directory, and then [`load`](Self::load).
pub(super) struct Loader<'a> {
    config_for: &'a dyn Fn(&TopicName) -> Arc<TopicConfig>,
    threads: usize,
    rng: &'a Mutex<Rng>,
    now: Timestamp,
    /// The log directories that have a log of each partition.
    found: BTreeMap<TopicPartition, BTreeSet<DirId>>,
    /// The `-future` directories that interrupted moves have left.
    copies: Vec<(TopicPartition, Arc<PartitionDir>)>,
    interrupted_moves: Vec<(TopicPartition, DirId)>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(
        config_for: &'a dyn Fn(&TopicName) -> Arc<TopicConfig>,
        threads: usize,
        rng: &'a Mutex<Rng>,
        now: Timestamp,
    ) -> Self {
        Self {
            config_for,
            threads,
            rng,
            now,
            found: BTreeMap::new(),
            copies: Vec::new(),
            interrupted_moves: Vec::new(),
        }
    }

    /// Notes the partitions in `dir`, and finishes the deletions that the last stop interrupted.
    pub(super) fn list(&mut self, dir: &Arc<LogDir>) -> Result<()> {
        for entry in dir.storage().list(dir.path())?.into_iter().filter(|entry| entry.is_dir) {
            let path = dir.path().join(&entry.name);
            match parse_dir_name(&entry.name) {
                Some((partition, None)) => {
                    self.found.entry(partition).or_default().insert(dir.id());
                }
                Some((partition, Some(DirSuffix::Future))) => {
                    self.copies.push((partition, PartitionDir::new(dir.clone(), &entry.name)));
                }
                Some((_, Some(DirSuffix::Delete))) => dir.storage().remove_dir(&path)?,
                Some((_, Some(DirSuffix::Stray))) => {
                    tracing::warn!(
                        "{path:?} is set aside. Remove it if its records are not needed"
                    );
                }
                None => tracing::debug!("Ignoring {path:?}, which is not a partition"),
            }
        }
        // A killed process may have left a rename unsynced, and loading relies on these names.
        dir.sync()
    }

    /// Removes each copy whose original is still there, and promotes a whole one that has none.
    pub(super) fn resolve_moves(&mut self, dir: &LogDir, is_any_offline: bool) -> Result<()> {
        for (partition, copy) in &self.copies {
            if copy.log_dir().id() != dir.id() {
                continue;
            }
            let path = copy.path();
            if self.found.contains_key(partition) {
                dir.storage().remove_dir(path)?;
                self.interrupted_moves.push((partition.clone(), dir.id()));
            } else if is_any_offline {
                tracing::warn!("Leaving {path:?}, whose original may be in an offline directory");
            } else if is_whole_copy(copy)? {
                dir.storage().rename(path, &dir.path().join(partition.to_string()))?;
                self.found.insert(partition.clone(), [dir.id()].into());
            } else {
                dir.storage().remove_dir(path)?;
            }
        }
        Ok(())
    }

    /// The moves whose copies were removed, each with its destination.
    pub(super) fn into_interrupted_moves(self) -> Vec<(TopicPartition, DirId)> {
        self.interrupted_moves
    }

    pub(super) fn load(&self, dir: &Arc<LogDir>) -> Result<Vec<Log>> {
        let found_here = self.found.iter().filter(|(_, dirs)| dirs.contains(&dir.id()));
        let partitions: Vec<_> = found_here.map(|(partition, _)| partition.clone()).collect();
        let last_stop = clean_stop::last_stop(dir.storage(), dir.path())?;
        if last_stop == LastStop::Unclean && !partitions.is_empty() {
            let (count, path) = (partitions.len(), dir.path());
            tracing::info!("Recovering {count} logs in {path:?}, which was not closed cleanly");
        }
        let stored = dir.checkpoints().read()?;
        let mut specs = Vec::new();
        for partition in partitions {
            specs.extend(self.read_spec(dir, partition, &stored, last_stop)?);
        }
        let now = self.now;
        let mut logs = in_parallel(specs, self.threads, |spec| Log::load(spec, last_stop, now))?;
        logs.iter_mut().try_for_each(Log::register)?;
        // Its sync also makes the promotion of a copy durable.
        clean_stop::remove(dir.storage(), dir.path())?;
        dir.checkpoints().enable_saving(stored);
        dir.save_checkpoints()?;
        for log in logs.iter_mut().filter(|log| log.start_offset() > log.end_offset()) {
            log.restart_at(log.start_offset())?;
        }
        Ok(logs)
    }

    /// `None` if the log had to be set aside.
    fn read_spec(
        &self,
        log_dir: &Arc<LogDir>,
        partition: TopicPartition,
        stored: &StoredCheckpoints,
        last_stop: LastStop,
    ) -> Result<Option<LogSpec>> {
        let dir = PartitionDir::new(log_dir.clone(), &partition.to_string());
        let config = (self.config_for)(&partition.topic);
        let offsets = stored.offsets_of(&partition);
        match dir.read_topic_id() {
            Ok(topic_id) => Ok(Some(LogSpec { dir, partition, topic_id, config, offsets })),
            // A log's first flush syncs its id. Without one, its records may be another topic's.
            Err(LogError::Malformed { path, .. })
                if last_stop == LastStop::Unclean && offsets.recovery_point.0 == 0 =>
            {
                let name = DirSuffix::Stray.name(&partition, &mut self.rng.lock());
                let stray = log_dir.path().join(name);
                log_dir.storage().rename(dir.path(), &stray)?;
                log_dir.sync()?;
                tracing::warn!("{path:?} was torn before any flush. Moved its log to {stray:?}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Maps `items` in order, on the calling thread and up to `threads - 1` others.
fn in_parallel<T: Send, U: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().enumerate());
    let results = Mutex::new(BTreeMap::new());
    let next = || queue.lock().next();
    let drain = || {
        while let Some((index, item)) = next() {
            let result = work(item);
            results.lock().insert(index, result);
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(drain);
        }
        drain();
    });
    results.into_inner().into_values().collect()
}
