//! Cuts off the end of a log, or all of it.
//!
//! The steps are ordered so that a crash between any two leaves a log that recovery accepts: first
//! the checkpoints stop vouching for the records, then the snapshots go, then the records, newest
//! first. The state in memory is then recovered from what is left, as at start-up.

use klamm_protocol::Offset;

use super::listing::Listing;
use super::{Blueprint, LastStop, Log, Scope};
use crate::dirs::Marks;
use crate::error::Result;
use crate::segment::{Access, Segment, at_or_before};
use crate::storage::names::{FileKind, LEADER_EPOCHS};

impl Log {
    /// Removes every batch with an offset of `target` or more. Blocks, if there is any.
    pub fn truncate_to(&mut self, target: Offset) -> Result<()> {
        self.check_open()?;
        if target >= self.end_offset() {
            self.epochs.remove_from(self.end_offset());
            return Ok(());
        }
        if target < self.segments[0].base {
            return self.restart_at(target);
        }
        self.rewrite(|log| {
            let kept = log.segments.partition_point(|segment| segment.base <= target);
            let (size, end) = boundary(&log.segments[kept - 1], target)?;
            tracing::info!(
                "Truncating {} from offset {} to {end}",
                log.partition,
                log.end_offset()
            );
            let marks = log.marks.at_most(end);
            log.remove_after(marks, end, kept)?;
            log.folder.truncating(|| log.segments[kept - 1].file.truncate(size))?;
            Ok((marks, kept))
        })
    }

    /// Removes everything, and starts the log again at `offset`. Blocks.
    pub fn restart_at(&mut self, offset: Offset) -> Result<()> {
        self.check_open()?;
        self.rewrite(|log| {
            tracing::info!("Emptying {} to start it at offset {offset}", log.partition);
            let interim = Marks { start: log.start_offset().min(offset), ..Marks::default() };
            log.remove_after(interim, Offset(-1), 0)?;
            log.folder.storage().remove(&log.folder.path.join(LEADER_EPOCHS))?;
            log.folder.root()?;
            log.folder.create_segment(offset, log.active().modified)?;
            log.folder.sync()?;
            Ok((Marks { start: offset, ..Marks::default() }, 0))
        })
    }

    /// Lets `change` work on the files and say how many segments it kept, and loads them again.
    /// If that fails, the log stays closed.
    fn rewrite(&mut self, change: impl FnOnce(&mut Self) -> Result<(Marks, usize)>) -> Result<()> {
        self.void_jobs()?;
        self.flush_now(Scope::Sealed)?;
        self.is_closed = true;
        let (marks, kept) = change(self)?;
        let blueprint = Blueprint { marks, ..self.blueprint() };
        let log = Self::recover(
            blueprint,
            LastStop::Unclean,
            &self.segments[..kept],
            self.active().modified,
        )?;
        let ticket = self.last_ticket;
        *self = Self { stamp: self.stamp, last_ticket: ticket, void_through: ticket, ..log };
        Ok(())
    }

    fn blueprint(&self) -> Blueprint {
        Blueprint {
            folder: self.folder.clone(),
            partition: self.partition.clone(),
            topic_id: self.topic_id,
            config: self.config.clone(),
            marks: self.marks,
        }
    }

    /// Lowers the checkpoints to `marks`, and removes the snapshots after `end` and all segments
    /// but the first `kept`.
    fn remove_after(&mut self, marks: Marks, end: Offset, kept: usize) -> Result<()> {
        self.stamp = self.folder.dir.lower(&self.partition, marks)?;
        let folder = &self.folder;
        folder.truncating(|| {
            for offset in Listing::read(folder)?.snapshots.range(end + 1..).rev() {
                folder.storage().remove(&folder.file(FileKind::Snapshot, *offset))?;
            }
            folder.sync()?;
            self.segments[kept..].iter().rev().try_for_each(|segment| {
                segment.file.disown_from(0);
                folder.remove_segment(segment.base)
            })
        })
    }
}

/// The size and the end offset of `segment` without the batches that reach `target`.
fn boundary(segment: &Segment, target: Offset) -> Result<(u64, Offset)> {
    let (extent, last_kept) = (segment.extent(), target + -1);
    let mut scanner = extent.scan(Access::Short)?;
    if let Some(entry) = segment.lookup(last_kept).finish(at_or_before(last_kept, segment.base))? {
        scanner.jump(entry)?;
    }
    let mut end = segment.base;
    while let Some(header) = scanner.header()?.filter(|header| header.last_offset() < target) {
        end = header.next_offset();
        scanner.skip(&header);
    }
    Ok((scanner.position(), end))
}
