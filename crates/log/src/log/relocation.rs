//! Moves a log to another log directory, while it serves.
//!
//! Its files are copied to a `-future` directory in rounds, until a round finds little that is new.
//! The last round runs while the log takes no appends, and ends with `partition.metadata`. Then the
//! original is renamed for deletion, which commits the move, and only then the copy to its real
//! name. So start-up removes a copy beside its original, and promotes a whole one that has none.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::IoSlice;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::{Offset, TopicPartition};

use crate::dir::{CheckpointOffsets, CheckpointVersion, Writer};
use crate::error::{Context, LogError, Result};
use crate::partition_dir::{InProgressGuard, Job, PartitionDir};
use crate::storage::LogFile;
use crate::storage::names::{FileKind, LEADER_EPOCHS, PARTITION_METADATA};

/// The most that a step copies.
const STEP: u64 = 1 << 20;
/// After a round that copies no more than this, the next can hold up the log.
const SMALL_ROUND: u64 = 8 << 20;

/// Call [`Log::advance_move`](crate::Log::advance_move), and do as it says. A directory that fails
/// goes offline by itself. Unless the move completes, end it with [`abandon`](Self::abandon).
#[must_use]
pub struct Move {
    job: Job,
    _in_progress: InProgressGuard,
    partition: TopicPartition,
    future: Arc<PartitionDir>,
    /// What the original will be renamed to.
    deleted: PathBuf,
    /// The indexes and snapshots that are named after offsets below this no longer change.
    flushed_below: Offset,
    /// How much of each file is copied. Only a `.log` file is copied while it may still change.
    copied: BTreeMap<String, u64>,
    /// The files that this round has yet to copy, and how many bytes it has copied.
    round: VecDeque<String>,
    round_size: u64,
    has_caught_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveStep {
    /// A compaction is ending. Ask again shortly.
    Wait,
    /// Call [`Move::run`].
    Copy,
    /// Call [`Log::finish_move`](crate::Log::finish_move).
    Finish,
    /// The log was truncated, so the copy is of no use.
    Abandon,
}

/// Removes the original of a log that has moved.
#[must_use]
pub struct Moved(Move);

impl Move {
    pub(super) fn new(
        job: Job,
        in_progress: InProgressGuard,
        partition: TopicPartition,
        future: Arc<PartitionDir>,
        deleted_name: &str,
    ) -> Self {
        Self {
            deleted: job.dir().log_dir().path().join(deleted_name),
            job,
            _in_progress: in_progress,
            partition,
            future,
            flushed_below: Offset(0),
            copied: BTreeMap::new(),
            round: VecDeque::new(),
            round_size: 0,
            has_caught_up: false,
        }
    }

    pub(super) fn job(&self) -> &Job {
        &self.job
    }

    pub(super) fn set_flushed_below(&mut self, offset: Offset) {
        self.flushed_below = offset;
    }

    pub(super) fn has_caught_up(&self) -> bool {
        self.has_caught_up
    }

    /// The bytes copied so far.
    pub fn size(&self) -> u64 {
        self.copied.iter().filter(|(name, _)| is_log(name)).map(|(_, size)| size).sum()
    }

    /// Every record below this offset is copied.
    pub fn copied_below(&self) -> Offset {
        let last = self.copied.keys().rfind(|name| is_log(name));
        last.and_then(|name| FileKind::parse(name)).map_or(Offset(0), |(_, base)| base)
    }

    /// Takes a step. Blocks. Returns how many bytes it copied.
    pub fn run(&mut self) -> Result<u64> {
        let stepped = self.step();
        // Files that were truncated or removed under a cancelled job are not damaged.
        if stepped.is_err() && self.job.is_cancelled() {
            return Ok(0);
        }
        stepped.inspect_err(|error| self.fail_dir_on(error))
    }

    /// Removes the copy. Blocks. If that fails, the directory tries again later.
    pub fn abandon(self) {
        let _ = self.future.log_dir().discard(self.future.path());
    }

    /// The last round, during which the original does not change.
    pub(super) fn copy_the_rest(&mut self) -> Result<()> {
        self.flushed_below = Offset(i64::MAX);
        self.begin_round()?;
        self.round.push_back(LEADER_EPOCHS.to_owned());
        self.finish_round()?;
        self.future.sync()?;
        self.round.push_back(PARTITION_METADATA.to_owned());
        self.finish_round()?;
        self.future.sync()?;
        self.future.log_dir().sync()
    }

    /// Gives the copy its checkpoint entries, and renames the original for deletion.
    pub(super) fn commit(&self, offsets: CheckpointOffsets) -> Result<CheckpointVersion> {
        let (source, to) = (self.job.dir(), self.future.log_dir());
        let version = to.checkpoints().register(&self.partition, offsets)?;
        to.save_checkpoints()
            .and_then(|()| source.storage().rename(source.path(), &self.deleted))
            .inspect_err(|_| to.checkpoints().unregister(&self.partition))?;
        Ok(version)
    }

    /// Makes the commit durable. Returns the directory that the copy is about to become.
    pub(super) fn sync_commit(&self) -> Result<Arc<PartitionDir>> {
        let from = self.job.dir().log_dir();
        from.must_finish(|| from.sync())?;
        Ok(PartitionDir::new(self.future.log_dir().clone(), &self.partition.to_string()))
    }

    /// Renames the copy to `new_dir`, and removes the original's checkpoint entries.
    pub(super) fn promote_copy(self, new_dir: &PartitionDir) -> Result<Moved> {
        let (from, to) = (self.job.dir().log_dir(), self.future.log_dir());
        from.checkpoints().unregister(&self.partition);
        to.must_finish(|| {
            to.storage().rename(self.future.path(), new_dir.path())?;
            to.sync()
        })?;
        from.must_finish(|| from.save_checkpoints())?;
        // The log is whole without it, and the next flush tries again.
        let _ = new_dir.inventory().save();
        tracing::info!("Moved {} to {:?}", self.partition, to.path());
        Ok(Moved(self))
    }

    fn step(&mut self) -> Result<u64> {
        if self.round.is_empty() {
            self.begin_round()?;
        }
        let size = self.copy_some()?;
        self.round_size += size;
        self.has_caught_up = self.round.is_empty() && self.round_size <= SMALL_ROUND;
        Ok(size)
    }

    /// Queues the files that may have something new, and drops those that retention has removed.
    fn begin_round(&mut self) -> Result<()> {
        let storage = self.job.dir().storage();
        self.future.log_dir().check_online()?;
        storage.create_dir(self.future.path())?;
        let names = storage.list(self.job.dir().path())?.into_iter().map(|entry| entry.name);
        let names: BTreeSet<String> = names.collect();
        for (name, _) in self.copied.extract_if(.., |name, _| !names.contains(name)) {
            storage.remove(&self.future.path().join(name))?;
        }
        let is_due = |name: &String| match FileKind::parse(name) {
            Some((FileKind::Log, _)) => true,
            Some((_, offset)) => offset < self.flushed_below && !self.copied.contains_key(name),
            None => false,
        };
        self.round = names.into_iter().filter(is_due).collect();
        self.round_size = 0;
        Ok(())
    }

    fn finish_round(&mut self) -> Result<()> {
        while !self.round.is_empty() {
            self.copy_some()?;
        }
        Ok(())
    }

    /// Copies a piece of the first queued file that has any, and syncs it if that was its last.
    fn copy_some(&mut self) -> Result<u64> {
        let storage = self.job.dir().storage().clone();
        while let Some(name) = self.round.pop_front() {
            let (from, to) = (self.job.dir().path().join(&name), self.future.path().join(&name));
            let Some(source) = storage.open(&from)? else { continue };
            let size = source.size().context("read", &from)?;
            let copied = self.copied.get(&name).copied();
            let target = match copied {
                Some(copied) if copied >= size => continue,
                Some(_) => LogFile::existing(&storage, to),
                None => LogFile::create(&storage, to)?,
            };
            let start = copied.unwrap_or(0);
            let mut bytes = vec![0; (size - start).min(STEP) as usize];
            source.read_at(&mut bytes, start).context("read", &from)?;
            self.future.log_dir().space().take(Writer::Copy, bytes.len())?;
            target.append(&mut [IoSlice::new(&bytes)], start)?;
            let end = start + bytes.len() as u64;
            self.copied.insert(name.clone(), end);
            if end < size {
                self.round.push_front(name)
            } else {
                target.sync()?
            }
            return Ok(end - start);
        }
        Ok(0)
    }

    /// Takes whichever of the two log directories `error` names offline, if its disk is at fault.
    pub(super) fn fail_dir_on(&self, error: &LogError) {
        let LogError::Io { path, .. } = error else { return };
        let (from, to) = (self.job.dir().log_dir(), self.future.log_dir());
        if path.starts_with(to.path()) { to.fail_on(error) } else { from.fail_on(error) }
    }
}

/// Whether a `-future` directory got as far as its last file.
pub(crate) fn is_whole_copy(copy: &PartitionDir) -> Result<bool> {
    match copy.read_topic_id() {
        Err(LogError::Malformed { .. }) => Ok(false),
        id => Ok(id?.is_some()),
    }
}

impl Moved {
    /// Blocks.
    pub fn run(self) -> Result<()> {
        let Self(moved) = self;
        let from = moved.job.dir().log_dir();
        from.discard(&moved.deleted).inspect_err(|error| from.fail_on(error))
    }
}

fn is_log(name: &str) -> bool {
    matches!(FileKind::parse(name), Some((FileKind::Log, _)))
}
