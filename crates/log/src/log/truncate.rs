//! Removes the end of a log from its files, or all of it.
//!
//! The steps are ordered so that a crash between any two leaves a log that recovery accepts: first
//! the checkpoints are lowered, then the snapshots go, then the records, newest first. The log then
//! recovers its state in memory from what is left, as at start-up.

use klamm_protocol::{Offset, TopicPartition};

use crate::dir::{CheckpointOffsets, CheckpointVersion};
use crate::error::Result;
use crate::partition_dir::{Listing, PartitionDir};
use crate::segment::{Access, Segment, Segments, at_or_before};
use crate::storage::names::FileKind;

/// A log whose jobs are cancelled and that is flushed and out of the journal.
pub(super) struct Truncation<'a> {
    dir: &'a PartitionDir,
    partition: &'a TopicPartition,
    segments: &'a Segments,
    offsets: CheckpointOffsets,
}

/// What is left for the log to recover from.
pub(super) struct Truncated {
    pub(super) offsets: CheckpointOffsets,
    pub(super) checkpoint_version: CheckpointVersion,
    pub(super) kept_segments: usize,
}

impl<'a> Truncation<'a> {
    pub(super) fn new(
        dir: &'a PartitionDir,
        partition: &'a TopicPartition,
        segments: &'a Segments,
        offsets: CheckpointOffsets,
    ) -> Self {
        Self { dir, partition, segments, offsets }
    }

    /// Removes every batch that reaches `target`, which is within the log's segments. Blocks.
    pub(super) fn truncate_to(&self, target: Offset) -> Result<Truncated> {
        let kept_segments = self.segments.partition_point(|segment| segment.base <= target);
        let last = &self.segments[kept_segments - 1];
        let (size, end) = boundary(last, target)?;
        let old_end = self.segments.end_offset();
        tracing::info!("Truncating {} from offset {old_end} to {end}", self.partition);
        let offsets = self.offsets.at_most(end);
        let checkpoint_version = self.dir.log_dir().lower_checkpoints(self.partition, offsets)?;
        self.dir.inventory().forget(self.segments[kept_segments - 1..].iter().map(|it| it.base))?;
        self.remove_after(end, kept_segments)?;
        self.dir.truncating(|| last.file.truncate(size))?;
        Ok(Truncated { offsets, checkpoint_version, kept_segments })
    }

    /// Replaces every segment by an empty one at `offset`. Blocks.
    pub(super) fn restart_at(&self, offset: Offset) -> Result<Truncated> {
        tracing::info!("Emptying {} to start it at offset {offset}", self.partition);
        let dir = self.dir;
        let starting_at = |start| CheckpointOffsets { start, ..CheckpointOffsets::default() };
        let lowered = starting_at(self.offsets.start.min(offset));
        let checkpoint_version = dir.log_dir().lower_checkpoints(self.partition, lowered)?;
        dir.inventory().update(|inventory| inventory.epochs = None);
        dir.inventory().forget(self.segments.iter().map(|segment| segment.base))?;
        self.remove_after(Offset(-1), 0)?;
        dir.storage().remove(&dir.epochs_path())?;
        dir.sync_name_and_topic_id()?;
        dir.create_segment(offset, self.segments.active().modified)?;
        dir.sync()?;
        Ok(Truncated { offsets: starting_at(offset), checkpoint_version, kept_segments: 0 })
    }

    /// Removes the snapshots after `end`, and all segments but the first `kept`.
    fn remove_after(&self, end: Offset, kept: usize) -> Result<()> {
        let dir = self.dir;
        dir.truncating(|| {
            for offset in Listing::read(dir)?.snapshots.range(end + 1..).rev() {
                dir.storage().remove(&dir.file(FileKind::Snapshot, *offset))?;
            }
            dir.sync()?;
            for segment in self.segments[kept..].iter().rev() {
                segment.file.invalidate_from(0);
                dir.remove_segment(segment.base)?;
            }
            Ok(())
        })
    }
}

/// The size and the end offset of `segment` without the batches that reach `target`.
pub(super) fn boundary(segment: &Segment, target: Offset) -> Result<(u64, Offset)> {
    let extent = segment.extent();
    let last_kept = target + -1;
    let mut scanner = extent.scan(Access::Short)?;
    if let Some(entry) = segment.lookup(last_kept).finish(at_or_before(last_kept, segment.base))? {
        scanner.jump(entry)?;
    }
    let mut end = segment.base;
    while let Some(header) = scanner.header()?
        && header.last_offset() < target
    {
        scanner.batch(&header)?;
        end = header.next_offset();
        scanner.skip(&header);
    }
    Ok((scanner.position(), end))
}
