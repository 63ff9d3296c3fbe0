//! Makes a log durable: in the background while it runs, and when it is closed.

use std::sync::Arc;

use klamm_protocol::{Offset, Timestamp};

use super::{Folder, Log, Ticket};
use crate::AbortedTransactions;
use crate::epochs::EpochsVersion;
use crate::error::Result;
use crate::segment::Segment;
use crate::storage::names::{FileKind, LEADER_EPOCHS};
use crate::storage::{Durability, LogFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The segments before the active one, with their indexes and snapshots.
    Sealed,
    /// Those, and the active segment's records.
    Everything,
}

/// Run it without the log's lock, and hand the result to [`Log::finish_flush`].
#[must_use]
pub struct Flush {
    sealed: Vec<Segment>,
    aborted: AbortedTransactions,
    active: Option<Arc<LogFile>>,
    epochs: Option<String>,
    is_rooted: bool,
    done: Flushed,
}

#[must_use]
pub struct Flushed {
    folder: Arc<Folder>,
    ticket: Ticket,
    /// Every segment before this base is flushed.
    active_base: Offset,
    recovery_point: Offset,
    epochs: Option<EpochsVersion>,
}

impl Log {
    /// Whether a segment has been sealed and still waits for its flush.
    pub fn has_unflushed_segments(&self) -> bool {
        self.sealed().last().is_some_and(|segment| segment.unflushed.is_some())
    }

    /// Whether `flush.messages` or `flush.ms` asks for everything to be flushed.
    pub fn flush_due(&self, now: Timestamp) -> bool {
        self.end_offset() - self.recovery_point() >= self.config.flush_messages
            || self.unflushed_since.is_some_and(|since| now.since(since) >= self.config.flush)
    }

    /// `None` if there is nothing to do.
    pub fn begin_flush(&mut self, scope: Scope) -> Option<Flush> {
        self.unflushed_since.take_if(|_| scope == Scope::Everything);
        self.flush_for(scope)
    }

    /// A flush that `flush.ms` does not count on, since it may never run.
    pub(crate) fn flush_for(&mut self, scope: Scope) -> Option<Flush> {
        let active = self.active();
        let with_active = scope == Scope::Everything && active.end > self.recovery_point();
        if self.is_closed || !with_active && !self.has_unflushed_segments() {
            return None;
        }
        let (active_base, file) = (active.base, with_active.then(|| active.file.clone()));
        let recovery_point = if with_active { active.end } else { active.base };
        let (epochs, version) = self.epochs.unsaved(self.end_offset()).unzip();
        let flushed = self.sealed().partition_point(|segment| segment.unflushed.is_none());
        Some(Flush {
            sealed: self.sealed()[flushed..].to_vec(),
            aborted: self.aborted.clone(),
            active: file,
            epochs,
            is_rooted: self.is_rooted,
            done: Flushed {
                folder: self.folder.clone(),
                ticket: self.next_ticket(),
                active_base,
                recovery_point,
                epochs: version,
            },
        })
    }

    pub fn finish_flush(&mut self, done: Flushed) {
        if !self.owns(&done.folder, done.ticket) {
            return;
        }
        let sealed = self.segments.partition_point(|segment| segment.base < done.active_base);
        for segment in self.segments[..sealed].iter_mut().rev() {
            let Some(snapshot) = segment.unflushed.take() else { break };
            segment.mark_indexes_saved();
            self.snapshot_at = self.snapshot_at.max(snapshot.offset);
        }
        if let Some(version) = done.epochs {
            self.epochs.mark_saved(version);
        }
        self.marks.recovery_point = self.marks.recovery_point.max(done.recovery_point);
        self.is_rooted = true;
    }

    /// Blocks.
    pub(crate) fn flush_now(&mut self, scope: Scope) -> Result<()> {
        if let Some(flush) = self.begin_flush(scope) {
            self.finish_flush(flush.run()?);
        }
        Ok(())
    }

    /// Writes what the next start needs to load the log without reading it. Blocks, but an idle log
    /// touches no file, and a busy one leaves its syncs to [`mark_clean_stop`].
    ///
    /// [`mark_clean_stop`]: crate::LogDirs::mark_clean_stop
    pub fn close(&mut self) -> Result<()> {
        if self.is_closed {
            return Ok(());
        }
        self.check_open()?;
        self.void_jobs()?;
        self.flush_now(Scope::Sealed)?;
        self.is_closed = true;
        self.active_mut().seal();
        let (active, end) = (self.active(), self.end_offset());
        if active.size > 0 && !(active.offsets.is_saved() && active.times.is_saved()) {
            active.save_indexes(Durability::Cached)?;
        }
        if end > self.snapshot_at {
            // Recovery cannot tell a stale transaction index, so it must not trail the snapshot.
            if self.folder.save_aborted(active, &self.aborted)? {
                self.folder.sync()?;
            }
            let (path, bytes) =
                (self.folder.file(FileKind::Snapshot, end), self.producers.encode());
            self.folder.storage().replace(&path, &bytes, Durability::Cached)?;
        }
        if end > self.segments[0].base
            && let Some((epochs, _)) = self.epochs.unsaved(end)
        {
            self.folder.save_epochs(&epochs, Durability::Cached)?;
        }
        self.folder.dir.note_closed(&self.checkpoint(), end);
        Ok(())
    }
}

impl Folder {
    fn save_epochs(&self, text: &str, durability: Durability) -> Result<()> {
        self.storage().replace(&self.path.join(LEADER_EPOCHS), text.as_bytes(), durability)
    }
}

impl Flush {
    /// Blocks.
    pub fn run(self) -> Result<Flushed> {
        let mut work = self.done.folder.work();
        if self.done.ticket > work.void_through {
            self.done.folder.dir.check_online()?;
            let files = self.sealed.iter().map(|segment| &segment.file).chain(&self.active);
            files.into_iter().try_for_each(LogFile::sync)?;
            // A later flush has written all that this one would, and newer.
            if self.done.ticket > work.flushed {
                self.write_files()?;
                work.flushed = self.done.ticket;
            }
        }
        drop(work);
        Ok(self.done)
    }

    fn write_files(&self) -> Result<()> {
        let (folder, storage) = (&self.done.folder, self.done.folder.storage());
        if !self.is_rooted {
            folder.root()?;
        }
        for segment in &self.sealed {
            segment.save_indexes(Durability::Synced)?;
            folder.save_aborted(segment, &self.aborted)?;
        }
        if let Some(epochs) = &self.epochs {
            folder.save_epochs(epochs, Durability::Synced)?;
        }
        if !self.is_rooted || !self.sealed.is_empty() || self.epochs.is_some() {
            folder.sync()?;
        }
        // Last, since a snapshot tells recovery that the segments before it are whole.
        for snapshot in self.sealed.iter().filter_map(|segment| segment.unflushed.as_ref()) {
            let path = folder.file(FileKind::Snapshot, snapshot.offset);
            storage.replace(&path, &snapshot.bytes, Durability::Synced)?;
        }
        if self.sealed.is_empty() { Ok(()) } else { folder.sync() }
    }
}
