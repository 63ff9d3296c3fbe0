//! One `.log` file with its offset and time indexes.

mod entries;
mod index;
mod load;
mod scan;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
pub(crate) use entries::{Entry, OffsetEntry, TimeEntry, sound_entries};
pub(crate) use index::{Entries, Index, Lookup};
use klamm_config::TopicConfig;
use klamm_protocol::records::BatchHeader;
use klamm_protocol::{Offset, Timestamp};
pub(crate) use scan::{Access, Extent, Scanner};

use crate::error::Result;
use crate::storage::names::FileKind;
use crate::storage::{Durability, LogFile, Storage};

/// Indexes hold offsets in a signed 32-bit field.
pub(crate) const MAX_RELATIVE_OFFSET: i64 = i32::MAX as i64;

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
    /// These two stand in for records without timestamps.
    pub(crate) created: Timestamp,
    pub(crate) modified: Timestamp,
    /// From when the segment is sealed until it is flushed: the producer state after it.
    pub(crate) unflushed: Option<Snapshot>,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) offset: Offset,
    pub(crate) bytes: Bytes,
}

impl Segment {
    /// A segment that knows none of the batches in `file` yet.
    pub(crate) fn new(
        storage: &Arc<Storage>,
        folder: &Path,
        base: Offset,
        file: Arc<LogFile>,
        now: Timestamp,
    ) -> Self {
        Self {
            base,
            end: base,
            size: 0,
            file,
            offsets: Index::empty(storage, folder, base),
            times: Index::empty(storage, folder, base),
            newest: TimeEntry { timestamp: Timestamp::NONE, offset: 0 },
            first_timestamp: Timestamp::NONE,
            created: now,
            modified: now,
            unflushed: None,
        }
    }

    /// Takes in the batch that the file holds at `size`.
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

    /// The time by which retention and compaction judge the segment's age.
    pub(crate) fn largest_timestamp(&self) -> Timestamp {
        if self.newest.timestamp.0 >= 0 { self.newest.timestamp } else { self.modified }
    }

    pub(crate) fn extent(&self) -> Extent {
        let (file, version) = (self.file.clone(), self.file.version());
        Extent { file, version, base: self.base, size: self.size }
    }

    /// Looks for the index entry to walk from to reach `offset`.
    pub(crate) fn lookup(&self, offset: Offset) -> Lookup<OffsetEntry> {
        self.offsets.lookup(at_or_before(offset, self.base))
    }

    /// Blocks.
    pub(crate) fn save_indexes(&self, durability: Durability) -> Result<()> {
        self.offsets.save(durability)?;
        self.times.save(durability)
    }

    pub(crate) fn mark_indexes_saved(&mut self) {
        self.offsets.mark_saved();
        self.times.mark_saved();
    }

    /// Refers to the copies of the segment's files in `folder` from now on.
    pub(crate) fn move_to(&mut self, storage: &Arc<Storage>, folder: &Path) {
        self.file = LogFile::existing(storage, folder.join(FileKind::Log.name(self.base)));
        self.offsets.take_file(Index::empty(storage, folder, self.base));
        self.times.take_file(Index::empty(storage, folder, self.base));
    }

    /// Keeps the segment readable after its files' names are gone. Blocks.
    pub(crate) fn pin(&self) -> Result<()> {
        self.file.pin()?;
        self.offsets.pin()?;
        self.times.pin()
    }

    /// Pins a segment that has left its log, if a job still refers to it.
    pub(crate) fn retire(&self) -> Result<()> {
        if Arc::strong_count(&self.file) > 1 { self.pin() } else { Ok(()) }
    }
}

pub(crate) fn at_or_before(offset: Offset, base: Offset) -> impl Fn(&OffsetEntry) -> bool {
    move |entry| i64::from(entry.offset) <= offset - base
}
