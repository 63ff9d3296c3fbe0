//! One `.log` file with its offset and time indexes.

mod entries;
mod index;
mod list;
pub(crate) mod load;
mod recent;
mod scan;
pub(crate) mod verify;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
pub(crate) use entries::{Entry, MAX_RELATIVE_OFFSET, OffsetEntry, TimeEntry, valid_entries};
pub(crate) use index::{Entries, Index, Lookup};
use klamm_config::TopicConfig;
use klamm_protocol::records::BatchHeader;
use klamm_protocol::{Offset, Timestamp};
pub(crate) use list::Segments;
pub(crate) use scan::{Access, Extent, Scanner};

use crate::error::Result;
use crate::storage::names::FileKind;
use crate::storage::{LogFile, Storage, SyncMode};

#[derive(Clone)]
pub(crate) struct Segment {
    pub(crate) base: Offset,
    /// The offset after the last batch. Compaction may leave a gap before the next segment.
    pub(crate) end: Offset,
    pub(crate) size: u64,
    pub(crate) file: Arc<LogFile>,
    pub(crate) offsets: Index<OffsetEntry>,
    pub(crate) times: Index<TimeEntry>,
    /// The greatest timestamp, with the first batch that has it.
    pub(crate) newest: TimeEntry,
    /// The greatest timestamp of the first batch.
    pub(crate) first_timestamp: Timestamp,
    /// These two times are used where the records have no timestamps.
    pub(crate) created: Timestamp,
    pub(crate) modified: Timestamp,
    /// From when the segment is sealed until it is flushed: the producer state after it.
    pub(crate) pending_snapshot: Option<Snapshot>,
}

/// The contents of a `.snapshot` file.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) offset: Offset,
    pub(crate) bytes: Bytes,
}

impl Segment {
    /// A segment that knows none of the batches in `file` yet.
    pub(crate) fn new(
        storage: &Arc<Storage>,
        dir: &Path,
        base: Offset,
        file: Arc<LogFile>,
        now: Timestamp,
    ) -> Self {
        Self {
            base,
            end: base,
            size: 0,
            file,
            offsets: Index::empty(storage, dir, base),
            times: Index::empty(storage, dir, base),
            newest: TimeEntry { timestamp: Timestamp::NONE, offset: 0 },
            first_timestamp: Timestamp::NONE,
            created: now,
            modified: now,
            pending_snapshot: None,
        }
    }

    /// Indexes the batch that the file holds at position `size`, and grows the segment by it.
    pub(crate) fn track(&mut self, batch: &BatchHeader, config: &TopicConfig) {
        let offset = (batch.last_offset() - self.base) as u32;
        if self.size == 0 {
            self.first_timestamp = batch.max_timestamp();
        }
        if batch.max_timestamp() > self.newest.timestamp {
            self.newest = TimeEntry { timestamp: batch.max_timestamp(), offset };
        }
        let indexed = self.offsets.last().map_or(0, |entry| u64::from(entry.position));
        if self.size > indexed + config.index_interval_bytes && !self.is_index_full(config) {
            self.offsets.push(OffsetEntry { offset, position: self.size as u32 });
            self.times.push(self.newest);
        }
        self.size += batch.size() as u64;
        self.end = batch.next_offset();
    }

    /// The time index keeps its last place for [`seal`](Self::seal).
    pub(crate) fn is_index_full(&self, config: &TopicConfig) -> bool {
        self.offsets.size() + OffsetEntry::SIZE as u64 > config.segment_index_bytes
            || self.times.size() + 2 * TimeEntry::SIZE as u64 > config.segment_index_bytes
    }

    /// Ends the time index with the greatest timestamp, which is where loading looks for it.
    pub(crate) fn seal(&mut self) {
        self.times.push(self.newest);
    }

    /// Whether a sealed segment is durable, with its indexes and its snapshot.
    pub(crate) fn is_flushed(&self) -> bool {
        self.pending_snapshot.is_none()
    }

    /// The time by which retention and compaction judge the segment's age.
    pub(crate) fn largest_timestamp(&self) -> Timestamp {
        if self.newest.timestamp.0 >= 0 { self.newest.timestamp } else { self.modified }
    }

    pub(crate) fn extent(&self) -> Extent {
        let (file, version) = (self.file.clone(), self.file.version());
        Extent { file, version, base: self.base, end: self.end, size: self.size }
    }

    /// The whole file, of which a segment that is being loaded knows only a part.
    pub(crate) fn extent_on_disk(&self) -> Result<Extent> {
        Extent::of_file(self.file.clone(), self.base)
    }

    /// Looks for the index entry to walk from to reach `offset`.
    pub(crate) fn lookup(&self, offset: Offset) -> Lookup<OffsetEntry> {
        self.offsets.lookup(at_or_before(offset, self.base))
    }

    /// Blocks.
    pub(crate) fn save_indexes(&self, sync_mode: SyncMode) -> Result<()> {
        self.offsets.save(sync_mode)?;
        self.times.save(sync_mode)
    }

    pub(crate) fn mark_indexes_saved(&mut self) {
        self.offsets.mark_saved();
        self.times.mark_saved();
    }

    /// Refers to the copies of the segment's files in `dir` from now on.
    pub(crate) fn move_to(&mut self, storage: &Arc<Storage>, dir: &Path) {
        self.file = LogFile::existing(storage, dir.join(FileKind::Log.name(self.base)));
        self.offsets.take_file(Index::empty(storage, dir, self.base));
        self.times.take_file(Index::empty(storage, dir, self.base));
    }

    /// Keeps the segment readable after its files' names are gone. Blocks.
    pub(crate) fn pin(&self) -> Result<()> {
        // Damage is for a reader to report, and must not keep the segment from being removed.
        let pinned = [self.file.pin(), self.offsets.pin(), self.times.pin()];
        pinned.into_iter().find(|it| it.as_ref().is_err_and(|it| !it.is_damage())).unwrap_or(Ok(()))
    }

    /// Pins a segment that has left its log, if a job or a read still refers to it.
    pub(crate) fn pin_if_in_use(&self) -> Result<()> {
        if Arc::strong_count(&self.file) > 1 { self.pin() } else { Ok(()) }
    }
}

pub(crate) fn at_or_before(offset: Offset, base: Offset) -> impl Fn(&OffsetEntry) -> bool {
    move |entry| i64::from(entry.offset) <= offset - base
}
