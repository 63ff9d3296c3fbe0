//! The segment that a group of old ones is compacted into, and how it takes their place on disk.
//!
//! It is written as `.log.cleaned`, with its indexes as `.swap`. Renaming it to `.log.swap` commits
//! it: start-up removes the files before that, and finishes the swap after it.

use std::io::IoSlice;
use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_protocol::records::{Batch, Retained};

use super::filter::Filtered;
use crate::dir::Writer;
use crate::error::{Context, Result};
use crate::partition_dir::{ListedSegment, PartitionDir, Swap};
use crate::producers::AbortedTransactions;
use crate::segment::Segment;
use crate::storage::checksum::Checksum;
use crate::storage::names::{CLEANED, FileKind, SWAP};
use crate::storage::{LogFile, SyncMode};

pub(super) struct Output {
    segment: Segment,
    cleaned: Arc<LogFile>,
    /// The end of the segment, which is not written yet.
    buffer: Vec<u8>,
    aborted: AbortedTransactions,
    is_changed: bool,
}

impl Output {
    pub(super) fn create(dir: &PartitionDir, old: &[Segment]) -> Result<Self> {
        let (base, modified) = (old[0].base, old[old.len() - 1].modified);
        let path = dir.file(FileKind::Log, base);
        let cleaned = LogFile::create(dir.storage(), path.with_added_extension(CLEANED))?;
        // From here on, its name may be removed or given to another file at any time.
        cleaned.pin()?;
        Ok(Self {
            segment: dir.segment(base, LogFile::existing(dir.storage(), path), modified),
            cleaned,
            buffer: Vec::new(),
            aborted: AbortedTransactions::default(),
            is_changed: old.len() > 1,
        })
    }

    pub(super) fn push(&mut self, batch: Batch<'_>, filtered: Filtered, config: &TopicConfig) {
        self.is_changed |= filtered.retained != Retained::Unchanged;
        let (header, slices) = match &filtered.retained {
            Retained::Nothing => return,
            Retained::Unchanged => (batch.header(), [batch.as_bytes(), &[]]),
            Retained::Rewritten(rewritten) => (rewritten.header(), rewritten.slices()),
            Retained::Rewrapped(header, wrapper) => (header, [&wrapper[..], &[]]),
        };
        slices.into_iter().for_each(|slice| self.buffer.extend_from_slice(slice));
        self.segment.track(header, config);
        if let Some(transaction) = filtered.aborted {
            self.aborted.push(transaction);
        }
    }

    /// Writes what was pushed, and says how much that was.
    pub(super) fn write(&mut self, dir: &PartitionDir) -> Result<usize> {
        let size = self.buffer.len();
        dir.log_dir().space().take(Writer::Broker, size)?;
        self.cleaned.append(&mut [IoSlice::new(&self.buffer)], self.segment.size - size as u64)?;
        self.buffer.clear();
        Ok(size)
    }

    /// The slow part of a swap, which needs no lock.
    pub(super) fn sync(&self) -> Result<()> {
        if self.is_changed { self.cleaned.sync() } else { Ok(()) }
    }

    /// Replaces `old` on disk, unless that would change nothing. Call it in the job's turn.
    pub(super) fn swap(mut self, dir: &PartitionDir, old: &[Segment]) -> Result<Option<Swap>> {
        let (storage, base) = (dir.storage(), self.segment.base);
        if !self.is_changed {
            return storage.remove(self.cleaned.path()).map(|_| None);
        }
        // The log serves reads from these until it learns of the swap.
        old.iter().try_for_each(Segment::pin)?;
        self.segment.seal();
        if self.segment.newest.timestamp.0 < 0 {
            // After a restart, this is all that tells the age of records without timestamps.
            let path = self.cleaned.path();
            storage.disk.set_modified(path, self.segment.modified).context("write", path)?;
        }
        let offsets = base..old[old.len() - 1].end;
        let aborted = self.aborted.encode(offsets.clone());
        let txn_index = dir.file(FileKind::TxnIndex, base);
        let swap = |kind| dir.file(kind, base).with_added_extension(SWAP);
        let (offset_index, time_index) =
            (self.segment.offsets.encode()?, self.segment.times.encode()?);
        storage.write(&swap(FileKind::OffsetIndex), &offset_index, SyncMode::Synced)?;
        storage.write(&swap(FileKind::TimeIndex), &time_index, SyncMode::Synced)?;
        self.segment.offsets.set_checksum(Some(Checksum::of(&offset_index)));
        self.segment.times.set_checksum(Some(Checksum::of(&time_index)));
        // An empty index replaces the old one too, so that no entry can outlive its marker.
        if !aborted.is_empty() || storage.open(&txn_index)?.is_some() {
            storage.write(&swap(FileKind::TxnIndex), &aborted, SyncMode::Synced)?;
        }
        dir.sync()?;
        storage.rename(self.cleaned.path(), &swap(FileKind::Log))?;
        dir.log_dir().must_finish(|| {
            dir.sync()?;
            dir.swap_in(base, old[1..].iter().map(|segment| segment.base))?;
            if aborted.is_empty() { storage.remove(&txn_index).map(drop) } else { Ok(()) }
        })?;
        self.segment.mark_indexes_saved();
        let listed = ListedSegment::sealed(&self.segment, &self.aborted);
        dir.inventory().update(|inventory| _ = inventory.segments.insert(base, listed));
        // The swap must be reported in any case. The next flush tries again.
        let _ = dir.inventory().save();
        Ok(Some(Swap {
            offsets,
            replaced_count: old.len(),
            segment: self.segment,
            aborted: self.aborted,
        }))
    }
}
