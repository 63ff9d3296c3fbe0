//! The segments of one log, oldest first.

use std::io::IoSlice;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_protocol::records::BatchHeader;
use klamm_protocol::{Offset, Timestamp};

use super::recent::RecentBatches;
use super::{Segment, Snapshot};
use crate::error::Result;
use crate::storage::Storage;

/// Never empty. The last segment is active and takes the appends. The others are sealed, and those
/// that are flushed come before those that are not.
pub(crate) struct Segments {
    all: Vec<Segment>,
    recent: RecentBatches,
}

impl Deref for Segments {
    type Target = [Segment];

    fn deref(&self) -> &[Segment] {
        &self.all
    }
}

impl Segments {
    pub(crate) fn new(first: Segment) -> Self {
        Self { all: vec![first], recent: RecentBatches::default() }
    }

    pub(crate) fn active(&self) -> &Segment {
        self.all.last().expect("a log has a segment")
    }

    fn active_mut(&mut self) -> &mut Segment {
        self.all.last_mut().expect("a log has a segment")
    }

    pub(crate) fn end_offset(&self) -> Offset {
        self.active().end
    }

    pub(crate) fn size(&self) -> u64 {
        self.all.iter().map(|segment| segment.size).sum()
    }

    /// How many segments start below `offset`.
    pub(crate) fn count_below(&self, offset: Offset) -> usize {
        self.all.partition_point(|segment| segment.base < offset)
    }

    fn sealed(&self) -> &[Segment] {
        &self.all[..self.all.len() - 1]
    }

    pub(crate) fn count_flushed(&self) -> usize {
        self.sealed().partition_point(Segment::is_flushed)
    }

    /// The sealed segments that wait for their flush.
    pub(crate) fn unflushed(&self) -> &[Segment] {
        &self.sealed()[self.count_flushed()..]
    }

    pub(crate) fn has_unflushed(&self) -> bool {
        self.sealed().last().is_some_and(|segment| !segment.is_flushed())
    }

    /// The bytes of the active segment's first batch that ends at or after `offset`, if that batch
    /// is among the last that were appended.
    pub(crate) fn find_recent(&self, offset: Offset) -> Option<Range<u64>> {
        self.recent.find(self.active(), offset)
    }

    /// Writes whole batches to the active segment. [`track`](Self::track) must follow for each.
    pub(crate) fn write(&mut self, slices: &mut [IoSlice<'_>], now: Timestamp) -> Result<()> {
        let active = self.active_mut();
        active.file.append(slices, active.size)?;
        active.modified = now;
        Ok(())
    }

    /// Indexes a batch that has just been written.
    pub(crate) fn track(&mut self, batch: &BatchHeader, config: &TopicConfig) {
        let active = self.all.last_mut().expect("a log has a segment");
        self.recent.push(active);
        active.track(batch, config);
    }

    /// Completes the active segment's indexes. A segment that is sealed with a snapshot waits for
    /// a flush, which also writes that snapshot.
    pub(crate) fn seal_active(&mut self, snapshot: Option<Snapshot>) {
        let active = self.active_mut();
        active.seal();
        active.pending_snapshot = snapshot;
    }

    /// Makes `segment` the active one.
    pub(crate) fn push(&mut self, segment: Segment) {
        self.all.push(segment);
        self.recent.clear();
    }

    /// Notes that the segments below `offset` are flushed. Returns the offset of the latest
    /// snapshot that was written with them.
    pub(crate) fn mark_flushed_below(&mut self, offset: Offset) -> Option<Offset> {
        let count = self.count_below(offset);
        let mut latest = None;
        for segment in self.all[..count].iter_mut().rev() {
            let Some(snapshot) = segment.pending_snapshot.take() else { break };
            segment.mark_indexes_saved();
            latest = latest.max(Some(snapshot.offset));
        }
        latest
    }

    pub(crate) fn remove_oldest(&mut self, count: usize) -> impl Iterator<Item = Segment> {
        assert!(count < self.all.len(), "the active segment is never removed");
        self.all.drain(..count)
    }

    /// Puts `merged` in the place of `count` sealed segments from its base on, and returns those.
    pub(crate) fn replace(&mut self, count: usize, merged: Segment) -> Vec<Segment> {
        let first = self.count_below(merged.base);
        assert!(first + count < self.all.len(), "the active segment is never replaced");
        self.all.splice(first..first + count, [merged]).collect()
    }

    /// Keeps the segments that a job or a read still uses readable after their directory is
    /// renamed. Blocks.
    pub(crate) fn pin_those_in_use(&self) -> Result<()> {
        self.all.iter().try_for_each(Segment::pin_if_in_use)
    }

    /// Refers to the copies of the segments' files in `dir` from now on.
    pub(crate) fn move_to(&mut self, storage: &Arc<Storage>, dir: &Path) {
        self.all.iter_mut().for_each(|segment| segment.move_to(storage, dir));
    }
}
