//! Turns a range of offsets into a range of a file.

use std::io::ErrorKind;
use std::ops::Range;

use klamm_protocol::Offset;

use super::Log;
use super::range::{FileRange, Source};
use crate::error::{LogError, Result};
use crate::segment::{
    Access, Entries, Extent, Lookup, OffsetEntry, Scanner, Segment, at_or_before,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadLimit {
    pub max_bytes: usize,
    /// Whether to return the first batch even if it is larger than `max_bytes`.
    pub at_least_one_batch: bool,
}

/// A read that needs the log no more. It returns batches from one segment.
pub struct PendingRead {
    from: Offset,
    plan: Option<Plan>,
}

struct Plan {
    extent: Extent,
    first: Place,
    /// The first batch that must be left out.
    stop: Place,
    limit: ReadLimit,
    upper_bound: Offset,
    is_sealed: bool,
}

/// A batch in the segment.
enum Place {
    At(Range<u64>),
    Near(Offset, Lookup<OffsetEntry>),
}

impl Log {
    /// Reads the batch that holds `from`, or else the next, and those after it that end by `upto`.
    pub fn read(&self, from: Offset, upto: Offset, limit: ReadLimit) -> Result<PendingRead> {
        self.check_open()?;
        let (start, end) = (self.start_offset(), self.end_offset());
        if from < start || from > end {
            return Err(LogError::OutOfRange { offset: from, start, end });
        }
        let later = &self.segments[self.segments.partition_point(|segment| segment.end <= from)..];
        let wants_bytes = from < upto && (limit.max_bytes > 0 || limit.at_least_one_batch);
        let segment = later.iter().find(|segment| segment.size > 0).filter(|_| wants_bytes);
        Ok(PendingRead { from, plan: segment.map(|segment| self.plan(segment, from, upto, limit)) })
    }

    fn plan(&self, segment: &Segment, from: Offset, upto: Offset, limit: ReadLimit) -> Plan {
        let (first, stop) = (self.place(segment, from), self.place(segment, upto));
        let bound = match &first {
            Place::At(batch) if segment.size - batch.start <= limit.max_bytes as u64 => None,
            _ => bound(segment.offsets.recent(), segment.base, from, limit),
        };
        let upper_bound = bound.unwrap_or(segment.end).min(upto);
        let is_sealed = segment.base != self.active().base;
        Plan { extent: segment.extent(), first, stop, limit, upper_bound, is_sealed }
    }

    fn place(&self, segment: &Segment, offset: Offset) -> Place {
        if offset >= segment.end {
            return Place::At(segment.size..segment.size);
        }
        let is_active = segment.base == self.active().base;
        match is_active.then(|| self.recent.find(segment, offset)).flatten() {
            Some(batch) => Place::At(batch),
            None => Place::Near(offset, segment.lookup(offset)),
        }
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
    /// Finishes the read if that takes no wait for the disk. At the tail it takes no system call.
    pub fn try_cached(&self) -> Option<Result<FileRange>> {
        Some(self.finish(Access::Cached))
            .filter(|result| !result.as_ref().is_err_and(|error| error.is(ErrorKind::WouldBlock)))
    }

    /// Finishes the read. Blocks.
    pub fn run(&self) -> Result<FileRange> {
        self.finish(Access::Short)
    }

    fn finish(&self, access: Access) -> Result<FileRange> {
        let range =
            self.plan.as_ref().map(|plan| plan.extent.unless_truncated(plan.locate(access)));
        Ok(range.transpose()?.flatten().unwrap_or_else(|| FileRange::empty(self.from)))
    }
}

impl Plan {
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
            Place::Near(from, Lookup::Stored(stored)) => {
                bound(&stored.map()?, self.extent.base, *from, self.limit)
            }
            _ => None,
        };
        Ok(Some(FileRange {
            source: Some(Source {
                file: self.extent.file.clone(),
                version: self.extent.version,
                handle: scanner.handle(),
                is_recent: matches!(self.first, Place::At(_)),
                is_sealed: self.is_sealed,
            }),
            position: first.start,
            len: available.min(max_bytes.max(first_size)) as usize,
            upper_bound: bound.map_or(self.upper_bound, |bound| bound.min(self.upper_bound)),
        }))
    }

    fn find(&self, place: &Place, scanner: &mut Scanner<'_>, access: Access) -> Result<Range<u64>> {
        match place {
            Place::At(batch) => Ok(batch.clone()),
            Place::Near(_, Lookup::Stored(_)) if access == Access::Cached => {
                Err(self.extent.would_block())
            }
            Place::Near(offset, lookup) => {
                let entry = lookup.finish(at_or_before(*offset, self.extent.base))?;
                let size = scanner.seek(entry, *offset)?.map_or(0, |header| header.size());
                Ok(scanner.position()..scanner.position() + size as u64)
            }
        }
    }
}
