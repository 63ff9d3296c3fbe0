//! Loads a log from its directory.
//!
//! Recovery starts from the latest valid producer snapshot at or below the recovery point. Below
//! that snapshot, it trusts the indexes and other files beside the segments. From the snapshot on,
//! it replays the batches. From the recovery point on, it also verifies their checksums, and ends
//! the log before the first batch that is damaged.

use klamm_config::TopicConfig;
use klamm_protocol::{Offset, Timestamp};

use crate::derived::DerivedState;
use crate::dir::{CheckpointOffsets, LastStop};
use crate::epochs::Epochs;
use crate::error::{Context, LogError, Result};
use crate::partition_dir::{Listing, PartitionDir};
use crate::producers::{Producers, aborted, snapshot};
use crate::segment::{Access, Scanner, Segment, Segments, Snapshot, load};
use crate::storage::names::FileKind;
use crate::storage::{LogFile, SyncMode};

/// The value of `indexed_to` when an index is damaged, and so may name any offset.
const ANY_OFFSET: Option<Offset> = Some(Offset(i64::MAX));

pub(super) struct Recovered {
    pub(super) segments: Segments,
    pub(super) derived: DerivedState,
    pub(super) offsets: CheckpointOffsets,
    pub(super) snapshot_offset: Offset,
}

struct Recovery<'a> {
    dir: &'a PartitionDir,
    config: &'a TopicConfig,
    offsets: CheckpointOffsets,
    last_stop: LastStop,
    /// The segments from before a truncation, whose open files and readers carry over.
    known: &'a [Segment],
    now: Timestamp,
    listing: Listing,
    derived: DerivedState,
    /// The offset of the snapshot that the replay starts from.
    replay_from: Offset,
    /// The greatest offset in the index files whose contents are derived again.
    indexed_to: Option<Offset>,
    /// Whether the last segment so far ended in damage.
    is_torn: bool,
}

/// Blocks.
pub(super) fn recover(
    dir: &PartitionDir,
    config: &TopicConfig,
    mut offsets: CheckpointOffsets,
    last_stop: LastStop,
    known: &[Segment],
    now: Timestamp,
) -> Result<Recovered> {
    let mut listing = Listing::clean_up(dir)?;
    if listing.segments.is_empty() {
        dir.create_segment(offsets.start, now)?;
        listing.segments.insert(offsets.start);
    }
    let bases: Vec<Offset> = listing.segments.iter().copied().collect();
    offsets.recovery_point = offsets.recovery_point.max(bases[0]);
    let mut recovery = Recovery {
        dir,
        config,
        offsets,
        last_stop,
        known,
        now,
        listing,
        derived: DerivedState::default(),
        replay_from: bases[0],
        indexed_to: None,
        is_torn: false,
    };
    recovery.load_derived_state(bases[0])?;
    let segments = recovery.load_segments(&bases)?;
    recovery.finish(segments)
}

impl Recovery<'_> {
    /// Chooses where the replay starts, and loads the epochs, aborted transactions and producers as
    /// of that offset. A damaged file moves the start back, so that the replay rebuilds the file.
    fn load_derived_state(&mut self, first: Offset) -> Result<()> {
        let dir = self.dir;
        let mut limit = self.offsets.recovery_point;
        let path = dir.epochs_path();
        match dir.storage().read(&path)?.and_then(|bytes| Epochs::decode(&bytes)) {
            Some(epochs) => self.derived.epochs = epochs,
            // Only a flush writes the file, and only a replay from a snapshot needs it.
            None if self.listing.snapshots.range(first + 1..).any(|offset| *offset <= limit) => {
                tracing::warn!("{path:?} is missing or damaged. Rebuilding it from offset {first}");
                limit = first;
            }
            None => {}
        }
        let mut all_aborted = Vec::new();
        for &base in &self.listing.txn_indexes {
            let path = dir.file(FileKind::TxnIndex, base);
            match dir.storage().read(&path)?.and_then(|bytes| aborted::decode(&bytes, base)) {
                Some(entries) => all_aborted.extend(entries),
                None => {
                    tracing::warn!("{path:?} is damaged. Rebuilding it from offset {base}");
                    limit = limit.min(base);
                    self.indexed_to = ANY_OFFSET;
                }
            }
        }
        for &offset in self.listing.snapshots.range(first..=limit).rev() {
            if let Some(producers) = self.read_snapshot(offset)? {
                self.derived.producers = producers;
                self.replay_from = offset;
                break;
            }
        }
        let from = self.replay_from;
        if self.last_stop == LastStop::Clean && from < limit {
            let path = dir.path();
            tracing::warn!("{path:?} lacks its last snapshot. Rebuilding it from offset {from}");
        }
        self.derived.epochs.remove_from(from);
        self.indexed_to = self.indexed_to.max(all_aborted.last().map(|txn| txn.last_offset));
        for transaction in all_aborted.into_iter().take_while(|txn| txn.last_offset < from) {
            self.derived.aborted.push(transaction);
        }
        Ok(())
    }

    /// `None` if the snapshot is missing, or is damaged and has now been removed.
    fn read_snapshot(&self, offset: Offset) -> Result<Option<Producers>> {
        let path = self.dir.file(FileKind::Snapshot, offset);
        let Some(bytes) = self.dir.storage().read(&path)? else { return Ok(None) };
        let producers = snapshot::decode(&bytes);
        if producers.is_none() {
            tracing::warn!("{path:?} is damaged. Rebuilding the producer state at offset {offset}");
            self.dir.storage().remove(&path)?;
        }
        Ok(producers)
    }

    fn load_segments(&mut self, bases: &[Offset]) -> Result<Segments> {
        let mut segments = Segments::new(self.load_segment(bases[0], bases.get(1).copied())?);
        for (index, &base) in bases.iter().enumerate().skip(1) {
            if self.lost_records_between(segments.active(), base)? {
                self.remove_segments(segments.end_offset(), &bases[index..])?;
                break;
            }
            if base > self.replay_from {
                self.seal_replayed(&mut segments, base)?;
            }
            segments.push(self.load_segment(base, bases.get(index + 1).copied())?);
        }
        Ok(segments)
    }

    /// Whether a crash took unflushed records from between `last` and the segment at `base`.
    fn lost_records_between(&self, last: &Segment, base: Offset) -> Result<bool> {
        if base < last.end {
            let reason = format!("the next segment starts at offset {base}");
            return Err(flushed_data_lost(last, reason));
        }
        // Compaction leaves gaps too, but only in segments that were flushed before a snapshot.
        let is_flushed = base <= self.offsets.recovery_point;
        let has_snapshot = self.listing.snapshots.range(base..).next().is_some();
        Ok(base > last.end && !is_flushed && (self.is_torn || !has_snapshot))
    }

    /// Seals a segment whose batches were replayed, so that the next flush writes its files again.
    fn seal_replayed(&mut self, segments: &mut Segments, next_base: Offset) -> Result<()> {
        // A snapshot knows producers whose records compaction has since removed.
        if next_base <= self.offsets.recovery_point
            && let Some(producers) = self.read_snapshot(next_base)?
        {
            self.derived.producers = producers;
        }
        let bytes = snapshot::encode(&self.derived.producers).into();
        segments.seal_active(Some(Snapshot { offset: next_base, bytes }));
        Ok(())
    }

    /// Removes the segments at `bases`, which follow records that were lost at `end`.
    fn remove_segments(&mut self, end: Offset, bases: &[Offset]) -> Result<()> {
        let dir = self.dir;
        tracing::warn!(
            "{:?} lost unflushed records at offset {end}. Removing the segments from offset {} on",
            dir.path(),
            bases[0]
        );
        self.indexed_to = self.indexed_to.max(Some(bases[0]));
        self.remove_snapshots(|offset| offset > end)?;
        dir.truncating(|| bases.iter().rev().try_for_each(|base| dir.remove_segment(*base)))
    }

    fn load_segment(&mut self, base: Offset, next_base: Option<Offset>) -> Result<Segment> {
        let dir = self.dir;
        let known = self.known.binary_search_by_key(&base, |segment| segment.base);
        let known = known.ok().map(|index| &self.known[index]);
        let file = match known {
            Some(known) => known.file.clone(),
            None => LogFile::existing(dir.storage(), dir.file(FileKind::Log, base)),
        };
        let blank = dir.segment(base, file, self.now);
        let precedes_replay = next_base.is_some_and(|next| next <= self.replay_from);
        let was_closed = next_base.is_none() && self.last_stop == LastStop::Clean;
        self.is_torn = false;
        let mut segment = if precedes_replay && let Some(known) = known {
            known.clone()
        } else if precedes_replay || was_closed {
            match load::from_flushed_indexes(blank.clone(), self.config)? {
                Some(segment) if segment.end <= self.replay_from => segment,
                Some(_) => self.replay(blank, self.replay_from)?,
                None => self.rebuild_indexes(blank)?,
            }
        } else {
            self.replay(blank, self.replay_from)?
        };
        if segment.size > 0 && segment.newest.timestamp.0 < 0 {
            let path = segment.file.path();
            segment.modified = dir.storage().disk.modified(path).context("read", path)?;
        }
        Ok(segment)
    }

    fn rebuild_indexes(&mut self, blank: Segment) -> Result<Segment> {
        let base = blank.base;
        let mut segment = self.replay(blank, base)?;
        segment.seal();
        segment.save_indexes(SyncMode::Synced)?;
        segment.mark_indexes_saved();
        self.dir.sync()?;
        Ok(segment)
    }

    /// Reads a segment from its last index entry below `indexed`, and truncates a damaged tail.
    fn replay(&mut self, blank: Segment, indexed: Offset) -> Result<Segment> {
        let extent = blank.extent_on_disk()?;
        let mut scanner = extent.scan(Access::Sequential)?;
        let mut segment = blank.clone();
        self.indexed_to = self.indexed_to.max(load::indexes_below(&mut segment, indexed)?);
        let replayed = load::seek_last_entry(&mut segment, &mut scanner).and_then(|is_valid| {
            if !is_valid {
                tracing::warn!(
                    "{:?} does not match its segment. Rebuilding it from offset {}",
                    blank.offsets.path(),
                    blank.base
                );
                segment = blank;
                self.indexed_to = ANY_OFFSET;
            }
            self.replay_batches(&mut segment, &mut scanner)
        });
        match replayed {
            Ok(()) => Ok(segment),
            Err(error @ LogError::Corrupt { .. }) if segment.end < self.offsets.recovery_point => {
                Err(LogError::FlushedDataLost(error.into()))
            }
            Err(error @ LogError::Corrupt { .. }) => {
                let lost = extent.size - segment.size;
                tracing::warn!("{error}. Cutting off these {lost} unflushed bytes");
                self.is_torn = true;
                // With a later snapshot, the next start would take the gap for compaction's.
                self.remove_snapshots(|offset| offset > segment.end)?;
                self.dir.truncating(|| segment.file.truncate(segment.size))?;
                Ok(segment)
            }
            Err(error) => Err(error),
        }
    }

    fn replay_batches(&mut self, segment: &mut Segment, scanner: &mut Scanner<'_>) -> Result<()> {
        while let Some(header) = scanner.header()? {
            let is_unflushed = header.next_offset() > self.offsets.recovery_point;
            let needs_body = header.is_control() || is_unflushed;
            let marker = if needs_body { scanner.batch(&header)?.marker() } else { None };
            segment.track(&header, self.config);
            if header.base_offset() >= self.replay_from {
                self.derived.apply(&header, marker);
                self.derived.producers.replicated_to(self.offsets.high_watermark);
            }
            scanner.skip(&header);
        }
        Ok(())
    }

    fn remove_snapshots(&mut self, is_unwanted: impl Fn(Offset) -> bool) -> Result<()> {
        let mut has_removed = false;
        for offset in self.listing.snapshots.extract_if(.., |offset| is_unwanted(*offset)) {
            self.dir.storage().remove(&self.dir.file(FileKind::Snapshot, offset))?;
            has_removed = true;
        }
        if has_removed && self.last_stop == LastStop::Unclean { self.dir.sync() } else { Ok(()) }
    }

    fn finish(mut self, segments: Segments) -> Result<Recovered> {
        let active = segments.active();
        let recovery_point = self.offsets.recovery_point;
        if active.end < recovery_point {
            let reason = format!("it ends before offset {recovery_point}");
            return Err(flushed_data_lost(active, reason));
        }
        let snapshot_offset = self.replay_from;
        let is_base = |offset| segments.binary_search_by_key(&offset, |it| it.base).is_ok();
        self.remove_snapshots(|offset| offset != snapshot_offset && !is_base(offset))?;
        // Index entries of lost records must go before new records take their offsets.
        if self.indexed_to >= Some(active.end) {
            active.save_indexes(SyncMode::Synced)?;
            self.dir.save_aborted(active, &self.derived.aborted)?;
            self.dir.sync()?;
        }
        let Self { mut derived, mut offsets, .. } = self;
        offsets.start = offsets.start.max(segments[0].base);
        offsets.first_dirty = offsets.first_dirty.min(recovery_point);
        derived.epochs.mark_unsaved_from(active.end);
        derived.epochs.remove_before(offsets.start);
        Ok(Recovered { segments, derived, offsets, snapshot_offset })
    }
}

fn flushed_data_lost(last: &Segment, reason: String) -> LogError {
    let path = last.file.path().to_owned();
    let damage = LogError::Corrupt { path, position: last.size, offset: last.end, reason };
    LogError::FlushedDataLost(damage.into())
}
