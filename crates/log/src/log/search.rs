//! Finds a record by its timestamp.

use klamm_protocol::records::{Batch, InvalidBatch};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use crate::epochs::KnownEpochs;
use crate::error::Result;
use crate::segment::verify::verified_batch;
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
    epochs: KnownEpochs,
    candidates: Vec<Candidate>,
}

struct Candidate {
    extent: Extent,
    time: Lookup<TimeEntry>,
    position: Lookup<OffsetEntry>,
}

impl TimeSearch {
    pub(super) fn new(
        segments: &[Segment],
        epochs: KnownEpochs,
        from: Offset,
        target: Timestamp,
    ) -> Self {
        let may_hold =
            |segment: &&Segment| segment.end > from && segment.newest.timestamp >= target;
        let candidate = |segment: &Segment| {
            let time = segment.times.lookup(|entry| entry.timestamp <= target);
            let position = match &time {
                Lookup::Done(entry) => segment.lookup(start_of_walk(segment.base, *entry, from)),
                Lookup::Stored(_) => Lookup::Stored(segment.offsets.stored()),
            };
            Candidate { extent: segment.extent(), time, position }
        };
        let candidates = segments.iter().filter(may_hold).map(candidate).collect();
        Self { target, from, epochs, candidates }
    }

    /// Searches for the first record with the greatest timestamp.
    pub(super) fn for_max_timestamp(
        segments: &[Segment],
        epochs: KnownEpochs,
        from: Offset,
    ) -> Self {
        let visible = segments.iter().filter(|segment| segment.end > from);
        let newest = visible.map(|segment| segment.newest.timestamp).max();
        Self::new(segments, epochs, from, newest.unwrap_or(Timestamp::NONE).max(Timestamp(0)))
    }

    /// Blocks.
    pub fn run(&self) -> Result<Option<TimestampOffset>> {
        let search = |it: &Candidate| it.extent.unless_truncated(self.search(it));
        self.candidates.iter().map(search).find_map(Result::transpose).transpose()
    }

    fn search(&self, candidate: &Candidate) -> Result<Option<TimestampOffset>> {
        let Candidate { extent, time, position } = candidate;
        let entry = time.finish(|entry| entry.timestamp <= self.target)?;
        let offset = start_of_walk(extent.base, entry, self.from);
        let mut scanner = extent.scan(Access::Short)?;
        if let Some(entry) = position.finish(at_or_before(offset, extent.base))? {
            scanner.jump(entry)?;
        }
        let mut found = None;
        // One more header is read after the find, whose offsets it checks.
        while let Some(header) = scanner.header()?
            && found.is_none()
        {
            let batch = verified_batch(&mut scanner, &header, &self.epochs)?;
            if header.max_timestamp() >= self.target {
                found = self.search_batch(batch).map_err(|error| scanner.damage(error))?;
            }
            scanner.skip(&header);
        }
        Ok(found)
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

/// An offset before the first batch worth reading, given the time index's entry before the target.
fn start_of_walk(base: Offset, entry: Option<TimeEntry>, from: Offset) -> Offset {
    from.max(base + entry.map_or(0, |entry| entry.offset.into())) + -1
}
