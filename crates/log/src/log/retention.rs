//! Which segments have expired: by time, by size, or by lying below the log start offset.

use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_protocol::Timestamp;

use super::visible::VisibleRange;
use crate::error::Result;
use crate::partition_dir::PartitionDir;
use crate::segment::Segments;

/// How many of the oldest segments have expired. None of them reaches above the high watermark.
pub(super) fn count_expired(
    segments: &Segments,
    visible: &VisibleRange,
    config: &TopicConfig,
    now: Timestamp,
) -> usize {
    let mut remaining_size = segments.size();
    for (index, segment) in segments.iter().enumerate() {
        let end = segments.get(index + 1).map_or(segment.end, |next| next.base);
        remaining_size -= segment.size;
        // A segment that compaction has emptied takes the age of the next one that has records.
        let dated = segments[index..].iter().find(|later| later.size > 0).unwrap_or(segment);
        let age = now.since(dated.largest_timestamp());
        let breaches_retention = config.retention.is_some_and(|max| age > max)
            || config.retention_bytes.is_some_and(|max| remaining_size >= max);
        let is_expired =
            end <= visible.start() || config.cleanup_policy.delete && breaches_retention;
        if !is_expired || end <= segment.base || end > visible.high_watermark() {
            return index;
        }
    }
    segments.len()
}

/// Removes the files of segments that have left their log.
#[must_use]
pub struct Deletion {
    dir: Arc<PartitionDir>,
}

impl Deletion {
    /// `None` if no segment of `dir` waits to be deleted.
    pub(super) fn of_queued_segments(dir: &Arc<PartitionDir>) -> Option<Self> {
        dir.has_queued_deletions().then(|| Self { dir: dir.clone() })
    }

    /// Blocks.
    pub fn run(self) -> Result<()> {
        self.dir.delete_queued_segments()
    }
}
