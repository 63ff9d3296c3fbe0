//! Finds and loads the logs of a directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::{Offset, SyncedRun, Timestamp, TopicId, TopicName, TopicPartition};
use parking_lot::Mutex;

use super::{StoredLog, lost};
use crate::damage::{DamagedLog, kept_appends};
use crate::dir::{CheckpointOffsets, DirId, LastStop, LogDir, StoredCheckpoints, clean_stop};
use crate::error::{Context, LogError, Result};
use crate::journal::Replay;
use crate::log::{Log, LogSpec, is_whole_copy};
use crate::partition_dir::{Listing, PartitionDir};
use crate::storage::names::{
    DirSuffix, JOURNAL_DIR, PARTITION_METADATA, STATE_DIR, parse_dir_name,
};

/// What the cluster's metadata says of this broker's logs.
pub struct Expected<'a> {
    pub config_for: &'a dyn Fn(&TopicName) -> Arc<TopicConfig>,
    /// The partitions that have had a leader, and whose only replica is here.
    pub only_copies: BTreeMap<TopicPartition, TopicId>,
}

#[derive(Default)]
pub struct Loaded {
    pub logs: Vec<Log>,
    pub damaged: Vec<DamagedLog>,
}

impl Loaded {
    pub fn into_stored(self) -> impl Iterator<Item = StoredLog> {
        let damaged = self.damaged.into_iter().map(StoredLog::from);
        self.logs.into_iter().map(StoredLog::from).chain(damaged)
    }
}

/// Call [`list`](Self::list) for every directory, then [`resolve_moves`](Self::resolve_moves) for
/// every directory, and then [`load`](Self::load).
pub(super) struct Loader<'a> {
    dir_count: usize,
    threads: usize,
    rng: &'a Mutex<Rng>,
    expected: &'a Expected<'a>,
    now: Timestamp,
    /// The log directories that have a log of each partition.
    found: BTreeMap<TopicPartition, BTreeSet<DirId>>,
    /// The partitions of the logs that were being deleted.
    deleted: BTreeSet<TopicPartition>,
    /// The partitions' directories that are symbolic links.
    links: BTreeSet<PathBuf>,
    /// The `-future` directories that interrupted moves have left.
    copies: Vec<(TopicPartition, Arc<PartitionDir>)>,
    interrupted_moves: Vec<(TopicPartition, DirId)>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(
        dir_count: usize,
        threads: usize,
        rng: &'a Mutex<Rng>,
        expected: &'a Expected<'a>,
        now: Timestamp,
    ) -> Self {
        let (found, deleted, links, copies, interrupted_moves) = Default::default();
        Self {
            dir_count,
            threads,
            rng,
            expected,
            now,
            found,
            deleted,
            links,
            copies,
            interrupted_moves,
        }
    }

    /// In place of [`list`](Self::list), for a directory that is in use.
    pub(super) fn note_logs_of(&mut self, dir: &LogDir) {
        for partition in dir.checkpoints().partitions() {
            self.found.entry(partition).or_default().insert(dir.id());
        }
    }

    /// Notes the partitions in `dir`, and finishes the deletions that the last stop interrupted.
    pub(super) fn list(&mut self, dir: &Arc<LogDir>) -> Result<()> {
        for entry in dir.storage().list(dir.path())?.into_iter().filter(|entry| entry.is_dir) {
            let path = dir.path().join(&entry.name);
            match parse_dir_name(&entry.name) {
                Some((partition, None)) => {
                    self.found.entry(partition).or_default().insert(dir.id());
                    self.links.extend(entry.is_link.then_some(path));
                }
                Some((partition, Some(DirSuffix::Future))) => {
                    self.copies.push((partition, PartitionDir::new(dir.clone(), &entry.name)));
                }
                _ if entry.name == JOURNAL_DIR || entry.name == STATE_DIR => {}
                Some((partition, Some(DirSuffix::Delete))) => {
                    self.deleted.insert(partition);
                    dir.storage().remove_dir(&path)?;
                }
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

    /// Also gives what the directory's journal says of the last run.
    pub(super) fn load(&self, dir: &Arc<LogDir>) -> Result<(Loaded, Option<SyncedRun>)> {
        let (stored, journal) = (dir.checkpoints().read()?, dir.journal().read()?);
        let mut replay = journal.replay()?;
        if let Some(incarnation) = clean_stop::read(dir.storage(), dir.path())? {
            replay.run = Some(SyncedRun { incarnation, incomplete: BTreeSet::new() });
        }
        let found_here = self.found.iter().filter(|(_, dirs)| dirs.contains(&dir.id()));
        let mut partitions = restore_new_logs(dir, &replay, &stored, self.now)?;
        partitions.extend(found_here.map(|(partition, _)| partition.clone()));
        self.mark_lost_logs(dir, &stored, &mut partitions)?;
        let last_stop = clean_stop::last_stop(dir.storage(), dir.path())?;
        if last_stop == LastStop::Unclean && !partitions.is_empty() {
            let (count, path) = (partitions.len(), dir.path());
            tracing::info!("Recovering {count} logs in {path:?}, which was not closed cleanly");
        }
        let mut loaded = self.load_logs(dir, partitions, &stored, &replay, last_stop)?;
        let run = self.replay_and_renew_journal(dir, replay, &mut loaded)?;
        loaded.logs.iter_mut().try_for_each(Log::register)?;
        dir.storage().create_dir(&dir.path().join(STATE_DIR))?;
        // Its sync also makes Klamm's own directories and the promotion of a copy durable.
        clean_stop::remove(dir.storage(), dir.path())?;
        dir.checkpoints().enable_saving(stored);
        if self.dir_count == 1 && self.expected.only_copies.is_empty() {
            // No lost directory has to be accounted for, so one write of the checkpoints will do.
            dir.checkpoints().set_dirs_used(1);
        }
        dir.save_checkpoints()?;
        loaded.logs.iter_mut().try_for_each(Log::catch_up_with_start)?;
        Ok((loaded, run))
    }

    /// Marks the only copies that the checkpoints know to have had records, and that are gone.
    fn mark_lost_logs(
        &self,
        dir: &Arc<LogDir>,
        stored: &StoredCheckpoints,
        present: &mut BTreeSet<TopicPartition>,
    ) -> Result<()> {
        for (partition, &topic_id) in &self.expected.only_copies {
            if stored.offsets_of(partition) != CheckpointOffsets::default()
                && !self.found.contains_key(partition)
                && !self.deleted.contains(partition)
                && present.insert(partition.clone())
            {
                lost::mark(dir, partition, topic_id)?;
            }
        }
        Ok(())
    }

    fn load_logs(
        &self,
        log_dir: &Arc<LogDir>,
        partitions: BTreeSet<TopicPartition>,
        stored: &StoredCheckpoints,
        replay: &Replay<'_>,
        last_stop: LastStop,
    ) -> Result<Loaded> {
        let (mut loaded, mut specs) = (Loaded::default(), Vec::new());
        for partition in partitions {
            let name = partition.to_string();
            let is_link = self.links.contains(&log_dir.path().join(&name));
            let dir = PartitionDir::found(log_dir.clone(), &name, is_link);
            let topic_id = match dir.load_inventory_and_topic_id() {
                Err(LogError::Malformed { path, .. }) => {
                    // A log's first flush syncs its id. Without one, its records may be another topic's.
                    let is_flushed = stored.offsets_of(&partition).recovery_point > Offset(0);
                    if last_stop == LastStop::Unclean && !is_flushed {
                        self.set_aside_torn(&dir, &partition)?;
                        continue;
                    }
                    tracing::warn!("{path:?} is damaged. Taking the id of the topic of that name");
                    dir.storage().remove(&path).map(|_| None)?
                }
                topic_id => topic_id?,
            };
            let offsets = replay.raise_recovery_point(topic_id, &partition, stored);
            let config = (self.expected.config_for)(&partition.topic);
            specs.push(LogSpec { dir, partition, topic_id, config, offsets });
        }
        let now = self.now;
        let load = |spec: LogSpec| Ok((Log::load(spec.clone(), last_stop, now), spec));
        for outcome in in_parallel(specs, self.threads, load)? {
            match outcome {
                (Err(cause), spec) if cause.is_damage() => {
                    loaded.damaged.push(keep_damaged(spec, cause, replay)?);
                }
                (log, _) => loaded.logs.push(log?),
            }
        }
        Ok(loaded)
    }

    fn replay_and_renew_journal(
        &self,
        dir: &LogDir,
        mut replay: Replay<'_>,
        loaded: &mut Loaded,
    ) -> Result<Option<SyncedRun>> {
        let mut incomplete = BTreeSet::new();
        // A killed process may have left records in the page cache that nothing would sync.
        let mut needs_sync = false;
        for log in &mut loaded.logs {
            let index = log.partition().partition;
            let appends = replay.appends(log.topic_id(), index);
            log.replay(appends, self.now)?;
            if (!appends.is_empty() || log.config().syncs_every_write())
                && log.recovery_point() < log.end_offset()
            {
                log.prepare_for_sync()?;
                needs_sync = true;
            }
            if log.known_committed() > log.end_offset() {
                incomplete.extend(log.topic_id().map(|id| (id, index)));
            }
        }
        for log in &loaded.damaged {
            incomplete.extend(log.topic_id().map(|id| (id, log.partition().partition)));
        }
        if needs_sync {
            dir.storage().disk.sync_all(dir.path()).context("flush", dir.path())?;
        }
        dir.journal().begin(self.rng.lock().fork())?;
        loaded.logs.iter_mut().for_each(|log| log.join_journal(needs_sync));
        if let Some(run) = &mut replay.run {
            run.incomplete.extend(incomplete);
            // The broker may crash again before the controller has heard of this.
            dir.journal().set_run(run.clone());
        }
        dir.sync_journal()?;
        Ok(replay.run)
    }

    fn set_aside_torn(&self, dir: &PartitionDir, partition: &TopicPartition) -> Result<()> {
        let (log_dir, path) = (dir.log_dir(), dir.path().join(PARTITION_METADATA));
        let name = DirSuffix::Stray.name(partition, &mut self.rng.lock());
        let stray = log_dir.path().join(name);
        log_dir.storage().rename(dir.path(), &stray)?;
        // Kafka loads a stray log too, and does not start if its topic id cannot be read.
        log_dir.storage().remove(&stray.join(PARTITION_METADATA))?;
        log_dir.sync()?;
        tracing::warn!("{path:?} was torn before any sync. Moved its log to {stray:?}");
        Ok(())
    }
}

/// Keeps what the checkpoints and the journal know of a log that cannot be loaded.
fn keep_damaged(spec: LogSpec, cause: LogError, replay: &Replay<'_>) -> Result<DamagedLog> {
    let LogSpec { dir, partition, topic_id, offsets, .. } = spec;
    let appends = replay.appends(topic_id, partition.partition);
    if !appends.is_empty() {
        dir.sync_name_and_topic_id()?;
        kept_appends::add(&dir, appends)?;
    }
    dir.log_dir().checkpoints().register(&partition, offsets)?;
    Ok(DamagedLog::new(dir, partition, topic_id, cause))
}

/// Makes the directories of the logs that were created just before a power cut, if that took them.
/// Returns the partitions of all such new logs.
fn restore_new_logs(
    log_dir: &Arc<LogDir>,
    replay: &Replay<'_>,
    stored: &StoredCheckpoints,
    now: Timestamp,
) -> Result<BTreeSet<TopicPartition>> {
    let mut partitions = BTreeSet::new();
    for (&(topic_id, index), log) in &replay.logs {
        let Some(topic) = log.created_in else { continue };
        let partition = TopicPartition::new(topic, index);
        let offsets = stored.offsets_of(&partition);
        let synced_below = replay.synced_below((topic_id, index), offsets.high_watermark);
        // A flush makes the directory durable. If such a one is gone, an operator has moved it.
        if synced_below.max(Some(offsets.recovery_point)) > Some(Offset(0)) {
            continue;
        }
        let dir = PartitionDir::new(log_dir.clone(), &partition.to_string());
        match dir.read_topic_id() {
            Ok(Some(_)) => {}
            Ok(None) | Err(LogError::Malformed { .. }) => dir.create(Some(topic_id))?,
            Err(error) => return Err(error),
        }
        if Listing::read(&dir)?.segments.is_empty() {
            // Not at the log start offset, which may be inside a batch that the journal has.
            dir.create_segment(Offset(0), now)?;
        }
        partitions.insert(partition);
    }
    Ok(partitions)
}

/// What the journals of all directories say together, if they speak of the same incarnation.
pub(super) fn merge(mut runs: Vec<SyncedRun>) -> Option<SyncedRun> {
    let mut merged = runs.pop()?;
    for run in runs {
        if run.incarnation != merged.incarnation {
            return None;
        }
        merged.incomplete.extend(run.incomplete);
    }
    Some(merged)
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
