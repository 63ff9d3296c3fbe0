//! Loads a log from its directory.
//!
//! The latest sound snapshot at or below the recovery point divides the log. Below it, the files
//! beside the segments are trusted. From it on, batches are replayed. From the recovery point on,
//! they are checked as well, and the log ends before the first that is damaged.

use klamm_protocol::{Offset, Timestamp};

use super::listing::Listing;
use super::{Blueprint, Log};
use crate::epochs::Epochs;
use crate::error::{Context, LogError, Result};
use crate::producers::{Producers, aborted};
use crate::segment::{Access, Scanner, Segment};
use crate::storage::names::{FileKind, LEADER_EPOCHS};
use crate::storage::{Durability, LogFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LastStop {
    Clean,
    Unclean,
}

struct Recovery<'a> {
    log: Log,
    listing: Listing,
    last_stop: LastStop,
    /// The segments from before a truncation, whose open files and readers carry over.
    known: &'a [Segment],
    now: Timestamp,
    trusted: Offset,
    /// The greatest offset that an index on disk speaks of, among those that are derived again.
    indexed_to: Option<Offset>,
    /// Whether the last segment so far ended in damage.
    is_torn: bool,
}

impl Log {
    pub(crate) fn recover(
        blueprint: Blueprint,
        last_stop: LastStop,
        known: &[Segment],
        now: Timestamp,
    ) -> Result<Self> {
        let mut listing = Listing::tidy(&blueprint.folder)?;
        let mut log = Self::without_segments(blueprint);
        if listing.segments.is_empty() {
            log.folder.create_segment(log.marks.start, now)?;
            listing.segments.insert(log.marks.start);
        }
        let first = *listing.segments.first().expect("there is a segment");
        log.marks.recovery_point = log.marks.recovery_point.max(first);
        log.is_rooted = last_stop == LastStop::Clean;
        let mut recovery = Recovery {
            log,
            listing,
            last_stop,
            known,
            now,
            trusted: first,
            indexed_to: None,
            is_torn: false,
        };
        recovery.load_state(first)?;
        recovery.load_segments()?;
        recovery.finish()
    }
}

impl Recovery<'_> {
    /// Loads the epochs, aborted transactions and producers as of the offset that can be trusted.
    fn load_state(&mut self, first: Offset) -> Result<()> {
        let folder = self.log.folder.clone();
        let mut limit = self.log.recovery_point();
        let path = folder.path.join(LEADER_EPOCHS);
        match folder.storage().read(&path)?.and_then(|bytes| Epochs::decode(&bytes)) {
            Some(epochs) => self.log.epochs = epochs,
            None if limit > first => {
                tracing::warn!("{path:?} is missing or damaged. Rebuilding it from offset {first}");
                limit = first;
            }
            None => {}
        }
        let mut all_aborted = Vec::new();
        for &base in &self.listing.txn_indexes {
            let path = folder.file(FileKind::TxnIndex, base);
            match folder.storage().read(&path)?.and_then(|bytes| aborted::decode(&bytes, base)) {
                Some(entries) => all_aborted.extend(entries),
                None => {
                    tracing::warn!("{path:?} is damaged. Rebuilding it from offset {base}");
                    (limit, self.indexed_to) = (limit.min(base), Some(Offset(i64::MAX)));
                }
            }
        }
        for &offset in self.listing.snapshots.range(first..=limit).rev() {
            if let Some(producers) = self.read_snapshot(offset)? {
                (self.log.producers, self.trusted) = (producers, offset);
                break;
            }
        }
        if self.last_stop == LastStop::Clean && self.trusted < limit {
            let (path, from) = (&folder.path, self.trusted);
            tracing::warn!("{path:?} lacks its last snapshot. Rebuilding it from offset {from}");
        }
        self.log.snapshot_at = self.trusted;
        self.log.epochs.remove_from(self.trusted);
        self.indexed_to = self.indexed_to.max(all_aborted.last().map(|txn| txn.last_offset));
        let trusted = all_aborted.into_iter().take_while(|txn| txn.last_offset < self.trusted);
        trusted.for_each(|transaction| self.log.aborted.push(transaction));
        Ok(())
    }

    fn read_snapshot(&self, offset: Offset) -> Result<Option<Producers>> {
        let path = self.log.folder.file(FileKind::Snapshot, offset);
        let Some(bytes) = self.log.folder.storage().read(&path)? else { return Ok(None) };
        let producers = Producers::decode(&bytes);
        if producers.is_none() {
            tracing::warn!("{path:?} is damaged. Rebuilding the producer state at offset {offset}");
            self.log.folder.storage().remove(&path)?;
        }
        Ok(producers)
    }

    fn load_segments(&mut self) -> Result<()> {
        let bases: Vec<Offset> = self.listing.segments.iter().copied().collect();
        for (index, &base) in bases.iter().enumerate() {
            if index > 0 && !self.cross_into(base)? {
                let (path, end) = (&self.log.folder.path, self.log.end_offset());
                tracing::warn!(
                    "{path:?} lost unflushed records at offset {end}. Removing the segments from \
                     offset {base} on"
                );
                self.indexed_to = self.indexed_to.max(Some(base));
                self.remove_snapshots(|offset| offset > end)?;
                let mut later = bases[index..].iter().rev();
                let folder = &self.log.folder;
                return folder
                    .truncating(|| later.try_for_each(|base| folder.remove_segment(*base)));
            }
            self.load_segment(base, bases.get(index + 1).copied())?;
        }
        Ok(())
    }

    /// Seals the last segment so far, if the one at `base` carries on from it.
    fn cross_into(&mut self, base: Offset) -> Result<bool> {
        let end = self.log.end_offset();
        if base < end {
            return Err(self.flushed_data_lost(format!("the next segment starts at offset {base}")));
        }
        // Only compaction leaves a gap, and only in segments that were flushed before a snapshot.
        let is_flushed = base <= self.log.recovery_point();
        let has_snapshot = self.listing.snapshots.range(base..).next().is_some();
        if base > end && !is_flushed && (self.is_torn || !has_snapshot) {
            return Ok(false);
        }
        if base > self.trusted {
            // Compacted records no longer tell all that their snapshot does.
            if is_flushed && let Some(producers) = self.read_snapshot(base)? {
                self.log.producers = producers;
            }
            self.log.seal_active(base);
        }
        Ok(true)
    }

    fn load_segment(&mut self, base: Offset, next: Option<Offset>) -> Result<()> {
        let folder = self.log.folder.clone();
        let known = self.known.binary_search_by_key(&base, |segment| segment.base);
        let known = known.ok().map(|index| &self.known[index]);
        let open = || LogFile::existing(folder.storage(), folder.file(FileKind::Log, base));
        let blank = folder.segment(base, known.map_or_else(open, |old| old.file.clone()), self.now);
        let is_trusted = next.is_some_and(|next| next <= self.trusted);
        self.is_torn = false;
        let mut segment = match known {
            Some(segment) if is_trusted => segment.clone(),
            _ if is_trusted || next.is_none() && self.last_stop == LastStop::Clean => {
                match blank.clone().load_whole(&self.log.config)? {
                    Some(segment) if segment.end <= self.trusted => segment,
                    Some(_) => self.replay(blank, self.trusted)?,
                    None => self.rebuild(blank)?,
                }
            }
            _ => self.replay(blank, self.trusted)?,
        };
        if segment.size > 0 && segment.newest.timestamp.0 < 0 {
            let path = segment.file.path();
            segment.modified = folder.storage().disk.modified(path).context("read", path)?;
        }
        self.log.segments.push(segment);
        Ok(())
    }

    fn rebuild(&mut self, blank: Segment) -> Result<Segment> {
        let mut segment = self.replay(blank.clone(), blank.base)?;
        segment.seal();
        segment.save_indexes(Durability::Synced)?;
        segment.mark_indexes_saved();
        self.log.folder.sync()?;
        Ok(segment)
    }

    /// Walks a segment from its last index entry below `indexed`, and cuts off a damaged tail.
    fn replay(&mut self, blank: Segment, indexed: Offset) -> Result<Segment> {
        let extent = blank.extent_on_disk()?;
        let mut scanner = extent.scan(Access::Sequential)?;
        let mut segment = blank.clone();
        self.indexed_to = self.indexed_to.max(segment.load_indexes_below(indexed)?);
        let walked = segment.resume(&mut scanner).and_then(|is_sound| {
            if !is_sound {
                let (path, base) = (blank.offsets.path(), blank.base);
                tracing::warn!(
                    "{path:?} does not match its segment. Rebuilding it from offset {base}"
                );
                (segment, self.indexed_to) = (blank, Some(Offset(i64::MAX)));
            }
            self.walk(&mut segment, &mut scanner)
        });
        match walked {
            Err(error @ LogError::Corrupt { .. }) if segment.end < self.log.recovery_point() => {
                Err(LogError::FlushedDataLost(error.into()))
            }
            Err(error @ LogError::Corrupt { .. }) => {
                let lost = extent.size - segment.size;
                tracing::warn!("{error}. Cutting off these {lost} unflushed bytes");
                self.is_torn = true;
                // They would vouch for the gap that the cut may leave.
                self.remove_snapshots(|offset| offset > segment.end)?;
                self.log.folder.truncating(|| segment.file.truncate(segment.size))?;
                Ok(segment)
            }
            walked => walked.map(|()| segment),
        }
    }

    fn walk(&mut self, segment: &mut Segment, scanner: &mut Scanner<'_>) -> Result<()> {
        let log = &mut self.log;
        while let Some(header) = scanner.header()? {
            let is_new = header.base_offset() >= self.trusted;
            let needs_body = header.is_control() || header.next_offset() > log.recovery_point();
            let marker = if needs_body { scanner.batch(&header)?.marker() } else { None };
            segment.track(&header, &log.config);
            if is_new {
                log.apply(&header, marker);
                log.producers.replicated_to(log.marks.high_watermark);
            }
            scanner.skip(&header);
        }
        Ok(())
    }

    fn remove_snapshots(&mut self, is_unwanted: impl Fn(Offset) -> bool) -> Result<()> {
        let folder = &self.log.folder;
        let unwanted = self.listing.snapshots.extract_if(.., |offset| is_unwanted(*offset));
        let paths: Vec<_> =
            unwanted.map(|offset| folder.file(FileKind::Snapshot, offset)).collect();
        paths.iter().try_for_each(|path| folder.storage().remove(path).map(drop))?;
        if paths.is_empty() || self.last_stop == LastStop::Clean { Ok(()) } else { folder.sync() }
    }

    fn flushed_data_lost(&self, reason: String) -> LogError {
        let last = self.log.active();
        let (path, position, offset) = (last.file.path().to_owned(), last.size, last.end);
        LogError::FlushedDataLost(LogError::Corrupt { path, position, offset, reason }.into())
    }

    fn finish(mut self) -> Result<Log> {
        let (end, flushed) = (self.log.end_offset(), self.log.recovery_point());
        if end < flushed {
            return Err(self.flushed_data_lost(format!("it ends before offset {flushed}")));
        }
        let bases: Vec<Offset> = self.log.segments.iter().map(|segment| segment.base).collect();
        let trusted = self.trusted;
        self.remove_snapshots(|offset| offset != trusted && bases.binary_search(&offset).is_err())?;
        let mut log = self.log;
        // Entries for records that are gone must not be trusted once others take their offsets.
        if self.indexed_to >= Some(end) {
            log.active().save_indexes(Durability::Synced)?;
            log.folder.save_aborted(log.active(), &log.aborted)?;
            log.folder.sync()?;
        }
        log.epochs.distrust_from(end);
        log.marks.start = log.marks.start.max(bases[0]);
        log.epochs.remove_before(log.marks.start);
        log.marks.first_dirty = log.marks.first_dirty.min(flushed);
        log.set_high_watermark_after_recovery();
        log.unflushed_since = (end > flushed).then_some(self.now);
        Ok(log)
    }
}

impl Log {
    /// The start may be past the end here, if the records before it were never flushed. Whoever
    /// loads the log then restarts it there.
    fn set_high_watermark_after_recovery(&mut self) {
        let high_watermark = self.marks.high_watermark.min(self.end_offset());
        self.marks.high_watermark = high_watermark.max(self.marks.start);
        self.producers.replicated_to(self.marks.high_watermark);
    }
}
