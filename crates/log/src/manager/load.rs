//! Finds and loads the logs of every directory at start-up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::{Offset, SyncedRun, Timestamp, TopicName, TopicPartition};
use parking_lot::Mutex;

use crate::dir::{DirId, LastStop, LogDir, StoredCheckpoints, clean_stop};
use crate::error::{Context, LogError, Result};
use crate::journal::Replay;
use crate::log::{Log, LogSpec, is_whole_copy};
use crate::partition_dir::{Listing, PartitionDir};
use crate::storage::names::{DirSuffix, JOURNAL_DIR, PARTITION_METADATA, parse_dir_name};

/// Call [`list`](Self::list) for every directory, then [`resolve_moves`](Self::resolve_moves) for
/// every directory, and then [`load`](Self::load).
pub(super) struct Loader<'a> {
    config_for: &'a dyn Fn(&TopicName) -> Arc<TopicConfig>,
    threads: usize,
    rng: &'a Mutex<Rng>,
    now: Timestamp,
    /// The log directories that have a log of each partition.
    found: BTreeMap<TopicPartition, BTreeSet<DirId>>,
    /// The partitions' directories that are symbolic links.
    links: BTreeSet<PathBuf>,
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
            links: BTreeSet::new(),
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
                    self.links.extend(entry.is_link.then_some(path));
                }
                Some((partition, Some(DirSuffix::Future))) => {
                    self.copies.push((partition, PartitionDir::new(dir.clone(), &entry.name)));
                }
                _ if entry.name == JOURNAL_DIR => {}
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

    /// Also gives what the directory's journal says of the last run.
    pub(super) fn load(&self, dir: &Arc<LogDir>) -> Result<(Vec<Log>, Option<SyncedRun>)> {
        let (stored, journal) = (dir.checkpoints().read()?, dir.journal().read()?);
        let mut replay = journal.replay()?;
        if let Some(incarnation) = clean_stop::read(dir.storage(), dir.path())? {
            replay.run = Some(SyncedRun { incarnation, incomplete: BTreeSet::new() });
        }
        let found_here = self.found.iter().filter(|(_, dirs)| dirs.contains(&dir.id()));
        let mut partitions = restore_new_logs(dir, &replay, &stored, self.now)?;
        partitions.extend(found_here.map(|(partition, _)| partition.clone()));
        let last_stop = clean_stop::last_stop(dir.storage(), dir.path())?;
        if last_stop == LastStop::Unclean && !partitions.is_empty() {
            let (count, path) = (partitions.len(), dir.path());
            tracing::info!("Recovering {count} logs in {path:?}, which was not closed cleanly");
        }
        let mut specs = Vec::new();
        for partition in partitions {
            specs.extend(self.read_spec(dir, partition, &stored, last_stop)?);
        }
        specs.iter_mut().for_each(|spec| raise_recovery_point(spec, &replay));
        let now = self.now;
        let mut logs = in_parallel(specs, self.threads, |spec| Log::load(spec, last_stop, now))?;
        let run = self.replay_and_renew_journal(dir, replay, &mut logs)?;
        logs.iter_mut().try_for_each(Log::register)?;
        // Its sync also makes the journal's directory and the promotion of a copy durable.
        clean_stop::remove(dir.storage(), dir.path())?;
        dir.checkpoints().enable_saving(stored);
        dir.save_checkpoints()?;
        for log in logs.iter_mut().filter(|log| log.start_offset() > log.end_offset()) {
            log.restart_at(log.start_offset())?;
        }
        Ok((logs, run))
    }

    fn replay_and_renew_journal(
        &self,
        dir: &LogDir,
        replay: Replay<'_>,
        logs: &mut [Log],
    ) -> Result<Option<SyncedRun>> {
        let Replay { logs: journaled, mut run } = replay;
        // A killed process may have left records in the page cache that nothing would sync.
        let mut needs_sync = false;
        for log in &mut *logs {
            let id = log.topic_id().map(|id| (id, log.partition().partition));
            if let Some(journaled) = id.and_then(|id| journaled.get(&id)) {
                log.replay(&journaled.appends, self.now)?;
            }
            let has_appends =
                id.and_then(|id| journaled.get(&id)).is_some_and(|it| !it.appends.is_empty());
            if (has_appends || log.config().syncs_every_write())
                && log.recovery_point() < log.end_offset()
            {
                log.prepare_for_sync()?;
                needs_sync = true;
            }
            if let Some(run) = &mut run
                && log.known_committed() > log.end_offset()
            {
                run.incomplete.extend(id);
            }
        }
        if needs_sync {
            dir.storage().disk.sync_all(dir.path()).context("flush", dir.path())?;
        }
        dir.journal().begin(self.rng.lock().fork())?;
        logs.iter_mut().for_each(|log| log.join_journal(needs_sync));
        // The broker may crash again before the controller has heard of this.
        run.iter().for_each(|run| dir.journal().set_run(run.clone()));
        dir.sync_journal()?;
        Ok(run)
    }

    /// `None` if the log had to be set aside.
    fn read_spec(
        &self,
        log_dir: &Arc<LogDir>,
        partition: TopicPartition,
        stored: &StoredCheckpoints,
        last_stop: LastStop,
    ) -> Result<Option<LogSpec>> {
        let name = partition.to_string();
        let is_link = self.links.contains(&log_dir.path().join(&name));
        let dir = PartitionDir::found(log_dir.clone(), &name, is_link);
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
                // Kafka loads a stray log too, and does not start if its topic id cannot be read.
                log_dir.storage().remove(&stray.join(PARTITION_METADATA))?;
                log_dir.sync()?;
                tracing::warn!("{path:?} was torn before any sync. Moved its log to {stray:?}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// A log that only the journal has synced keeps its stored recovery point until a segment rolls.
/// Recovery would then take damage to acknowledged records for a torn write, and cut them off.
fn raise_recovery_point(spec: &mut LogSpec, replay: &Replay<'_>) {
    let offsets = &mut spec.offsets;
    if let Some(topic_id) = spec.topic_id
        && let Some(synced) =
            replay.synced_below((topic_id, spec.partition.partition), offsets.high_watermark)
    {
        offsets.recovery_point = offsets.recovery_point.max(synced);
    }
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
