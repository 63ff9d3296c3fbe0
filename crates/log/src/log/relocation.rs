//! Moves a log to another log directory, while it serves.
//!
//! Its files are copied to a `-future` directory in rounds, until a round finds little that is new.
//! The last round runs under the log's lock and ends with `partition.metadata`. Then the original
//! is renamed for deletion, and only then the copy to its real name. So at start-up a copy beside
//! its original is dropped, and a whole one without it is promoted.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::IoSlice;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::Offset;

use super::{Claim, Folder, Log, Scope, Ticket};
use crate::dirs::Dir;
use crate::error::{Context, LogError, Result};
use crate::segment::Segment;
use crate::storage::LogFile;
use crate::storage::names::{FileKind, LEADER_EPOCHS, PARTITION_METADATA};

/// The most that a step copies.
const STEP: u64 = 1 << 20;
/// After a round that copies no more than this, the next can run under the log's lock.
const SMALL_ROUND: u64 = 8 << 20;

/// Call [`Log::advance_move`] under the log's lock, and do as it says. A directory that fails goes
/// offline by itself. Unless the move completes, end it with [`abandon`](Self::abandon).
#[must_use]
pub struct Move {
    source: Arc<Folder>,
    future: Arc<Folder>,
    /// What the original will be renamed to.
    deleted: PathBuf,
    ticket: Ticket,
    _claim: Claim,
    /// The files named after offsets below this no longer change.
    settled_below: Offset,
    /// How much of each file is copied. Only a `.log` file is copied before it is settled.
    copied: BTreeMap<String, u64>,
    round: VecDeque<String>,
    round_size: u64,
    is_close: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveStep {
    /// A compaction is ending. Ask again shortly.
    Wait,
    /// Call [`Move::run`].
    Copy,
    /// Call [`Log::finish_move`].
    Finish,
    /// The log was truncated, so the copy is of no use.
    Abandon,
}

/// Removes the original of a log that has moved.
#[must_use]
pub struct Moved(Move);

impl Log {
    pub(crate) fn begin_move(&mut self, to: Arc<Dir>, future: &str, deleted: &str) -> Move {
        Move {
            source: self.folder.clone(),
            future: Folder::new(to, future),
            deleted: self.folder.dir.path.join(deleted),
            ticket: self.next_ticket(),
            _claim: self.moving.claim(),
            settled_below: Offset(0),
            copied: BTreeMap::new(),
            round: VecDeque::new(),
            round_size: 0,
            is_close: false,
        }
    }

    pub fn advance_move(&self, job: &mut Move) -> MoveStep {
        let flushed = self.sealed().partition_point(|segment| segment.unflushed.is_none());
        job.settled_below = self.segments[flushed].base;
        match job.is_close {
            _ if !self.owns(&job.source, job.ticket) => MoveStep::Abandon,
            _ if self.compacting.is_held() => MoveStep::Wait,
            true => MoveStep::Finish,
            false => MoveStep::Copy,
        }
    }

    /// Copies what is left, and makes the copy the log. Blocks.
    pub fn finish_move(&mut self, mut job: Move) -> Result<Moved> {
        let (from, to) = (job.source.dir.clone(), job.future.dir.clone());
        let partition = self.partition.clone();
        let prepared = self.copy_the_rest(&mut job).and_then(|()| {
            self.segments.iter().try_for_each(Segment::retire)?;
            let stamp = to.register(&partition, self.marks)?;
            let renamed = to
                .save_checkpoints()
                .and_then(|()| from.storage.rename(&job.source.path, &job.deleted));
            renamed.inspect_err(|_| to.unregister(&partition)).map(|()| stamp)
        });
        self.stamp = match prepared {
            Ok(stamp) => stamp,
            Err(error) => {
                job.blame(&error);
                job.abandon();
                // In place of any flush that the attempt cancelled.
                self.flush_now(Scope::Everything).inspect_err(|error| from.blame(error))?;
                return Err(error);
            }
        };
        from.must_finish(|| from.storage.sync_dir(&from.path))?;
        self.folder = Folder::new(to.clone(), &partition.to_string());
        self.segments
            .iter_mut()
            .for_each(|segment| segment.move_to(&to.storage, &self.folder.path));
        self.is_rooted = true;
        from.unregister(&partition);
        to.must_finish(|| {
            to.storage.rename(&job.future.path, &self.folder.path)?;
            to.storage.sync_dir(&to.path)
        })?;
        from.must_finish(|| from.save_checkpoints())?;
        tracing::info!("Moved {partition} to {:?}", to.path);
        Ok(Moved(job))
    }

    fn copy_the_rest(&mut self, job: &mut Move) -> Result<()> {
        self.check_open()?;
        if self.advance_move(job) != MoveStep::Finish {
            return Err(LogError::Truncated);
        }
        self.void_jobs()?;
        self.flush_now(Scope::Sealed)?;
        job.settled_below = Offset(i64::MAX);
        job.begin_round()?;
        job.round.push_back(LEADER_EPOCHS.to_owned());
        job.finish_round()?;
        job.future.sync()?;
        job.round.push_back(PARTITION_METADATA.to_owned());
        job.finish_round()?;
        job.future.sync()?;
        job.future.storage().sync_dir(&job.future.dir.path)
    }
}

impl Move {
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
        if stepped.is_err() && !self.source.is_valid(self.ticket) {
            return Ok(0);
        }
        stepped.inspect_err(|error| self.blame(error))
    }

    /// Removes the copy. Blocks. If that fails, the directory tries again later.
    pub fn abandon(self) {
        let _ = self.future.dir.discard(&self.future.path);
    }

    fn step(&mut self) -> Result<u64> {
        if self.round.is_empty() {
            self.begin_round()?;
        }
        let size = self.copy_some()?;
        self.round_size += size;
        self.is_close = self.round.is_empty() && self.round_size <= SMALL_ROUND;
        Ok(size)
    }

    /// Queues the files that may have something new, and drops those that retention has removed.
    fn begin_round(&mut self) -> Result<()> {
        let storage = self.source.storage();
        self.future.dir.check_online()?;
        storage.create_dir(&self.future.path)?;
        let names = storage.list(&self.source.path)?.into_iter().map(|entry| entry.name);
        let names: BTreeSet<String> = names.collect();
        for (name, _) in self.copied.extract_if(.., |name, _| !names.contains(name)) {
            storage.remove(&self.future.path.join(name))?;
        }
        let is_due = |name: &String| match FileKind::parse(name) {
            Some((FileKind::Log, _)) => true,
            Some((_, offset)) => offset < self.settled_below && !self.copied.contains_key(name),
            None => false,
        };
        (self.round, self.round_size) = (names.into_iter().filter(is_due).collect(), 0);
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
        let storage = self.source.storage().clone();
        while let Some(name) = self.round.pop_front() {
            let (from, to) = (self.source.path.join(&name), self.future.path.join(&name));
            let Some(source) = storage.open(&from)? else { continue };
            let (size, copied) =
                (source.size().context("read", &from)?, self.copied.get(&name).copied());
            let target = match copied {
                Some(copied) if copied >= size => continue,
                Some(_) => LogFile::existing(&storage, to),
                None => LogFile::create(&storage, to)?,
            };
            let start = copied.unwrap_or(0);
            let mut bytes = vec![0; (size - start).min(STEP) as usize];
            source.read_at(&mut bytes, start).context("read", &from)?;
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

    fn blame(&self, error: &LogError) {
        let LogError::Io { path, .. } = error else { return };
        let is_target = path.starts_with(&self.future.dir.path);
        if is_target { &self.future } else { &self.source }.dir.blame(error);
    }
}

impl Folder {
    /// Whether this `-future` directory got as far as its last file.
    pub(crate) fn is_whole_copy(&self) -> Result<bool> {
        match self.read_topic_id() {
            Err(LogError::Malformed { .. }) => Ok(false),
            id => Ok(id?.is_some()),
        }
    }
}

impl Moved {
    /// Blocks.
    pub fn run(self) -> Result<()> {
        let job = self.0;
        job.source.dir.discard(&job.deleted).inspect_err(|error| job.blame(error))
    }
}

fn is_log(name: &str) -> bool {
    matches!(FileKind::parse(name), Some((FileKind::Log, _)))
}
