//! Deletes old segments, by time, by size, and below the log's start.

use std::sync::Arc;

use klamm_protocol::{Offset, Timestamp};

use super::{Folder, Log};
use crate::error::Result;

/// Removes the files of segments that have left their log.
#[must_use]
pub struct Deletion {
    folder: Arc<Folder>,
}

impl Log {
    /// Moves the log's start past the segments that have expired, and takes them out.
    ///
    /// A segment stays on disk until it is flushed, since the snapshot after it holds the state of
    /// its producers. An expired active segment is rolled, so a later call removes it.
    pub fn apply_retention(&mut self, now: Timestamp) -> Result<Option<Deletion>> {
        self.check_open()?;
        // Asked first, so that no swap can come between the two.
        let is_compacting = self.compacting.is_held();
        self.adopt_swap();
        let expired = self.count_expired(now);
        if expired == self.segments.len() {
            self.roll(self.end_offset(), now)?;
        }
        self.advance_start_offset(self.segments[expired].base);
        let count = self.segments[..expired].partition_point(|segment| segment.unflushed.is_none());
        if count == 0 || is_compacting {
            // An earlier deletion may have failed.
            return Ok(self.folder.has_doomed().then(|| Deletion { folder: self.folder.clone() }));
        }
        self.folder.doom(self.segments.drain(..count));
        let first = self.segments[0].base;
        self.aborted.remove_before(first);
        tracing::info!("Deleting the records of {} before offset {first}", self.partition);
        Ok(Some(Deletion { folder: self.folder.clone() }))
    }

    fn count_expired(&self, now: Timestamp) -> usize {
        let deletes = self.config.cleanup_policy.delete;
        let max_age = self.config.retention.filter(|_| deletes);
        let max_size = self.config.retention_bytes.filter(|_| deletes);
        let mut size = self.size();
        let is_expired = |index: &usize| {
            let (segment, end) = (&self.segments[*index], self.upper_bound(*index));
            size -= segment.size;
            // A segment that compaction has emptied goes with the next one.
            let dated = self.segments[*index..].iter().find(|it| it.size > 0).unwrap_or(segment);
            let is_unwanted = end <= self.start_offset()
                || max_size.is_some_and(|max| size >= max)
                || max_age.is_some_and(|max| now.since(dated.largest_timestamp()) > max);
            is_unwanted && end > segment.base && end <= self.high_watermark()
        };
        (0..self.segments.len()).take_while(is_expired).count()
    }

    /// Where the segment after the one at `index` starts, or would.
    fn upper_bound(&self, index: usize) -> Offset {
        self.segments.get(index + 1).map_or(self.end_offset(), |next| next.base)
    }
}

impl Deletion {
    /// Blocks.
    pub fn run(self) -> Result<()> {
        self.folder.remove_doomed()
    }
}
