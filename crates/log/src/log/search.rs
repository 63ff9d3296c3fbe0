//! Finds a record by its timestamp.

use klamm_protocol::records::{Batch, InvalidBatch};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use crate::error::Result;
use crate::segment::{Access, Extent, Lookup, OffsetEntry, Segment, TimeEntry, at_or_before};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimestampOffset {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub leader_epoch: Option<LeaderEpoch>,
}

/// A search for the first record that is no older than a time. It runs without holding the log.
pub struct TimeSearch {
    target: Timestamp,
    from: Offset,
    candidates: Vec<Candidate>,
}

struct Candidate {
    extent: Extent,
    time: Lookup<TimeEntry>,
    position: Lookup<OffsetEntry>,
}

impl TimeSearch {
    pub(super) fn new(segments: &[Segment], from: Offset, target: Timestamp) -> Self {
        let may_hold =
            |segment: &&Segment| segment.end > from && segment.newest.timestamp >= target;
        let candidate = |segment: &Segment| {
            let time = segment.times.lookup(|entry| entry.timestamp <= target);
            let position = match &time {
                Lookup::Done(entry) => segment.lookup(first_offset(segment.base, *entry, from)),
                Lookup::Stored(_) => Lookup::Stored(segment.offsets.stored()),
            };
            Candidate { extent: segment.extent(), time, position }
        };
        let candidates = segments.iter().filter(may_hold).map(candidate).collect();
        Self { target, from, candidates }
    }

    /// Searches for the first record with the greatest timestamp.
    pub(super) fn for_max_timestamp(segments: &[Segment], from: Offset) -> Self {
        let visible = segments.iter().filter(|segment| segment.end > from);
        let newest = visible.map(|segment| segment.newest.timestamp).max();
        Self::new(segments, from, newest.unwrap_or(Timestamp::NONE).max(Timestamp(0)))
    }

    /// Blocks.
    pub fn run(&self) -> Result<Option<TimestampOffset>> {
        let search = |candidate: &Candidate| {
            let found = candidate.extent.unless_truncated(self.search(candidate));
            found.inspect_err(|error| candidate.extent.file.report_old_format(error))
        };
        self.candidates.iter().map(search).find_map(Result::transpose).transpose()
    }

    fn search(&self, candidate: &Candidate) -> Result<Option<TimestampOffset>> {
        let Candidate { extent, time, position } = candidate;
        let entry = time.finish(|entry| entry.timestamp <= self.target)?;
        let offset = first_offset(extent.base, entry, self.from);
        let mut scanner = extent.scan(Access::Short)?;
        scanner.seek(position.finish(at_or_before(offset, extent.base))?, offset)?;
        while let Some(header) = scanner.header()? {
            if header.max_timestamp() >= self.target {
                let found = self.search_batch(scanner.batch(&header)?);
                if let Some(found) = found.map_err(|error| scanner.damage(error))? {
                    return Ok(Some(found));
                }
            }
            scanner.skip(&header);
        }
        Ok(None)
    }

    fn search_batch(&self, batch: Batch<'_>) -> Result<Option<TimestampOffset>, InvalidBatch> {
        let leader_epoch = batch.header().leader_epoch();
        let mut records = batch.records();
        while let Some(record) = records.next()? {
            let (offset, timestamp) = (record.offset, record.timestamp);
            if timestamp >= self.target && offset >= self.from {
                return Ok(Some(TimestampOffset { offset, timestamp, leader_epoch }));
            }
        }
        Ok(None)
    }
}

/// The offset of the first batch worth reading, given the time index's entry before the target.
fn first_offset(base: Offset, entry: Option<TimeEntry>, from: Offset) -> Offset {
    from.max(base + entry.map_or(0, |entry| entry.offset.into()))
}
