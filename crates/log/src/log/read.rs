//! Turns a range of offsets into a range of a file.

use std::io::ErrorKind;
use std::ops::Range;

use klamm_protocol::Offset;

use super::range::{FileRange, Source};
use crate::epochs::KnownEpochs;
use crate::error::Result;
use crate::segment::{
    Access, Entries, Extent, Lookup, OffsetEntry, Scanner, Segment, Segments, at_or_before,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadLimit {
    pub max_bytes: usize,
    /// Whether to return the first batch even if it is larger than `max_bytes`.
    pub at_least_one_batch: bool,
}

/// A read that can finish without holding the log. It returns batches from one segment.
pub struct PendingRead {
    from: Offset,
    /// `None` if there is nothing to read.
    read: Option<SegmentRead>,
}

struct SegmentRead {
    extent: Extent,
    first: BatchPosition,
    /// The first batch that must be left out.
    stop: BatchPosition,
    before: (Offset, Lookup<OffsetEntry>),
    epochs: KnownEpochs,
    limit: ReadLimit,
    upper_bound: Offset,
    is_sealed: bool,
}

/// Where a batch is in its segment.
enum BatchPosition {
    Known(Range<u64>),
    /// It is found by scanning to this offset from an index entry.
    Indexed(Offset, Lookup<OffsetEntry>),
}

impl BatchPosition {
    /// Of the first batch in `segment` that ends at or after `offset`.
    fn new(segments: &Segments, segment: &Segment, offset: Offset) -> Self {
        if offset >= segment.end {
            return Self::Known(segment.size..segment.size);
        }
        if segment.base == segments.active().base
            && let Some(batch) = segments.find_recent(offset)
        {
            return Self::Known(batch);
        }
        Self::Indexed(offset, segment.lookup(offset))
    }
}

/// An offset that a read from `from` cannot reach within `limit`, if `entries` show one.
fn bound(
    entries: &(impl Entries<OffsetEntry> + ?Sized),
    base: Offset,
    from: Offset,
    limit: ReadLimit,
) -> Option<Offset> {
    let after_first = entries.around(at_or_before(from, base)).1?;
    let reach = u64::from(after_first.position).saturating_add(limit.max_bytes as u64);
    let beyond = entries.around(|entry| u64::from(entry.position) < reach).1?;
    Some(base + i64::from(beyond.offset) + 1)
}

impl PendingRead {
    pub(super) fn new(
        segments: &Segments,
        epochs: KnownEpochs,
        from: Offset,
        upto: Offset,
        limit: ReadLimit,
    ) -> Self {
        if from >= upto || limit.max_bytes == 0 && !limit.at_least_one_batch {
            return Self { from, read: None };
        }
        let later = &segments[segments.partition_point(|segment| segment.end <= from)..];
        let segment = later.iter().find(|segment| segment.size > 0);
        let read =
            segment.map(|segment| SegmentRead::new(segments, segment, epochs, from, upto, limit));
        Self { from, read }
    }

    /// Finishes the read if that takes no wait for the disk. At the tail it takes no system call.
    pub fn try_cached(&self) -> Option<Result<FileRange>> {
        match self.finish(Access::Cached) {
            Err(error) if error.is(ErrorKind::WouldBlock) => None,
            result => Some(result),
        }
    }

    /// Finishes the read. Blocks.
    pub fn run(&self) -> Result<FileRange> {
        self.finish(Access::Short)
    }

    /// Verifies the batches in place of reading them. Blocks. Returns the offset after them and
    /// their size, or `None` if there are none.
    pub fn scrub(&self) -> Result<Option<(Offset, usize)>> {
        let range = self.run()?;
        let Some(source) = &range.source else { return Ok(None) };
        Ok(Some((range.scrub(source)?, range.len())))
    }

    fn finish(&self, access: Access) -> Result<FileRange> {
        let Some(read) = &self.read else { return Ok(FileRange::empty(self.from)) };
        let range = read.extent.unless_truncated(read.locate(access))?;
        Ok(range.unwrap_or_else(|| FileRange::empty(self.from)))
    }
}

impl SegmentRead {
    fn new(
        segments: &Segments,
        segment: &Segment,
        epochs: KnownEpochs,
        from: Offset,
        upto: Offset,
        limit: ReadLimit,
    ) -> Self {
        let first = BatchPosition::new(segments, segment, from);
        let stop = BatchPosition::new(segments, segment, upto);
        let bound = match &first {
            BatchPosition::Known(batch) if segment.size - batch.start <= limit.max_bytes as u64 => {
                None
            }
            _ => bound(segment.offsets.recent(), segment.base, from, limit),
        };
        let upper_bound = bound.unwrap_or(segment.end).min(upto);
        let is_sealed = segment.base != segments.active().base;
        let before = (from + -1, segment.lookup(from + -1));
        Self {
            extent: segment.extent(),
            first,
            stop,
            before,
            epochs,
            limit,
            upper_bound,
            is_sealed,
        }
    }

    fn locate(&self, access: Access) -> Result<Option<FileRange>> {
        let mut scanner = self.extent.scan(access)?;
        let first = self.find(&self.first, &mut scanner, access)?;
        let available =
            self.find(&self.stop, &mut scanner, access)?.start.saturating_sub(first.start);
        let (first_size, max_bytes) = (first.end - first.start, self.limit.max_bytes as u64);
        if available == 0 || first_size > max_bytes && !self.limit.at_least_one_batch {
            return Ok(None);
        }
        let bound = match &self.first {
            BatchPosition::Indexed(from, Lookup::Stored(stored)) => {
                bound(&stored.map()?, self.extent.base, *from, self.limit)
            }
            _ => None,
        };
        Ok(Some(FileRange {
            source: Some(Source {
                extent: self.extent.clone(),
                before: self.before.clone(),
                epochs: self.epochs.clone(),
                handle: scanner.handle(),
                is_recent: matches!(self.first, BatchPosition::Known(_)),
                is_sealed: self.is_sealed,
            }),
            position: first.start,
            len: available.min(max_bytes.max(first_size)) as usize,
            upper_bound: bound.map_or(self.upper_bound, |bound| bound.min(self.upper_bound)),
        }))
    }

    fn find(
        &self,
        batch: &BatchPosition,
        scanner: &mut Scanner<'_>,
        access: Access,
    ) -> Result<Range<u64>> {
        match batch {
            BatchPosition::Known(batch) => Ok(batch.clone()),
            BatchPosition::Indexed(_, Lookup::Stored(_)) if access == Access::Cached => {
                Err(self.extent.would_block())
            }
            BatchPosition::Indexed(offset, lookup) => {
                let entry = lookup.finish(at_or_before(*offset, self.extent.base))?;
                match scanner.seek(entry, *offset)? {
                    Some(header) => {
                        Ok(scanner.position()..scanner.position() + header.size() as u64)
                    }
                    None => Err(scanner.damage(format_args!("it ends before offset {offset}"))),
                }
            }
        }
    }
}
