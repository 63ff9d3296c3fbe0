//! Appends as a leader and as a follower, and rolls to a new segment.

use std::io::IoSlice;
use std::time::Duration;

use fastrand::Rng;
use klamm_protocol::records::{Batch, BatchHeader, Marker, TimestampType, ValidBatch, batches};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::Log;
use crate::error::{LogError, Result};
use crate::producers::carries_on;
use crate::segment::{MAX_RELATIVE_OFFSET, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendOrigin {
    Client,
    /// A marker, or a coordinator's own records. These have no sequence to check.
    Coordinator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: Offset,
    pub next_offset: Offset,
    pub log_append_time: Option<Timestamp>,
}

impl Log {
    /// Gives offsets to the first of `batches`, and to as many after it as carry on from it, and
    /// writes those with one call. A duplicate gets the offsets of its first copy.
    pub fn append_as_leader(
        &mut self,
        batches: &mut [ValidBatch],
        epoch: LeaderEpoch,
        origin: AppendOrigin,
        now: Timestamp,
    ) -> Result<Vec<Appended>> {
        self.check_open()?;
        let Some(first) = batches.first_mut() else { return Ok(Vec::new()) };
        let (size, max) = (first.header().size() as u64, self.config.segment_bytes);
        if size > max {
            return Err(LogError::LargerThanSegment { size, max });
        }
        let stamps = self.config.message_timestamp_type == TimestampType::LogAppendTime;
        if let Some(copy) = self.producers.check(first.header(), first.as_marker(), origin)? {
            return Ok(vec![Appended {
                base_offset: copy.last_offset + -i64::from(copy.offset_delta),
                next_offset: copy.last_offset + 1,
                log_append_time: stamps.then_some(copy.timestamp),
            }]);
        }
        let place = |batch: &mut ValidBatch, offset| {
            if stamps && batch.header().timestamp_type() != TimestampType::LogAppendTime {
                batch.set_log_append_time(now);
            }
            batch.assign(offset, epoch);
        };
        place(first, self.end_offset());
        self.make_room(first.header(), now)?;
        let (mut count, mut pending) = (1, size);
        while let [last, next, ..] = &mut batches[count - 1..] {
            place(next, last.header().next_offset());
            if !carries_on(last.header(), next.header()) || self.rolls(pending, next.header(), now)
            {
                break;
            }
            (count, pending) = (count + 1, pending + next.header().size() as u64);
        }
        let run = &batches[..count];
        self.write(
            &mut Vec::from_iter(run.iter().flat_map(ValidBatch::slices).map(IoSlice::new)),
            now,
        )?;
        let track = |batch: &ValidBatch| {
            let header = batch.header();
            self.track(header, batch.as_marker());
            Appended {
                base_offset: header.base_offset(),
                next_offset: header.next_offset(),
                log_append_time: stamps.then(|| header.max_timestamp()),
            }
        };
        Ok(run.iter().map(track).collect())
    }

    /// Writes the whole batches of a fetch. Those of an epoch after `fetch_epoch` are left out: the
    /// leader may have been truncated since this log was checked against it.
    pub fn append_as_follower(
        &mut self,
        bytes: &[u8],
        fetch_epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<()> {
        self.check_open()?;
        // A leader's log may start inside a batch, which it then sends whole.
        if self.start_offset() == self.end_offset()
            && let Some(first) = sound(bytes).next()
            && first.header().base_offset() < self.end_offset()
            && first.header().last_offset() >= self.end_offset()
        {
            first.check_crc()?;
            self.restart_at(first.header().base_offset())?;
        }
        let mut rest = &bytes[..self.check_fetched(bytes, fetch_epoch)?];
        while let Some(first) = sound(rest).next() {
            self.make_room(first.header(), now)?;
            let mut size = first.header().size();
            for batch in sound(&rest[size..]) {
                if !self.fits(size as u64, batch.header()) {
                    break;
                }
                size += batch.header().size();
            }
            let run;
            (run, rest) = rest.split_at(size);
            self.write(&mut [IoSlice::new(run)], now)?;
            sound(run).for_each(|batch| self.track(batch.header(), batch.marker()));
        }
        Ok(())
    }

    /// How many of a fetch's bytes to append.
    fn check_fetched(&self, bytes: &[u8], fetch_epoch: LeaderEpoch) -> Result<usize> {
        let (mut size, mut end) = (0, self.end_offset());
        for batch in batches(bytes) {
            let batch = batch?;
            let header = batch.header();
            if header.leader_epoch() > Some(fetch_epoch) {
                break;
            }
            batch.check_crc()?;
            if header.base_offset() < end || header.last_offset_delta() < 0 {
                return Err(LogError::OutOfOrder { base: header.base_offset(), end });
            }
            (size, end) = (size + header.size(), header.next_offset());
        }
        Ok(size)
    }

    fn write(&mut self, slices: &mut [IoSlice<'_>], now: Timestamp) -> Result<()> {
        let active = self.active_mut();
        active.file.append(slices, active.size)?;
        active.modified = now;
        self.unflushed_since.get_or_insert(now);
        Ok(())
    }

    /// Takes in a batch that has just been written.
    fn track(&mut self, batch: &BatchHeader, marker: Option<Marker>) {
        let active = self.segments.last_mut().expect("a log has a segment");
        self.recent.push(active);
        active.track(batch, &self.config);
        self.apply(batch, marker);
    }

    /// Updates the state that follows from a batch, on an append and in recovery.
    pub(super) fn apply(&mut self, batch: &BatchHeader, marker: Option<Marker>) {
        if let Some(epoch) = batch.leader_epoch() {
            self.epochs.assign(epoch, batch.base_offset());
        }
        if let Some(aborted) = self.producers.apply(batch, marker) {
            self.aborted.push(aborted);
        }
    }

    /// Whether the active segment can hold `batch` after `pending` more bytes.
    fn fits(&self, pending: u64, batch: &BatchHeader) -> bool {
        let active = self.active();
        active.size + pending + batch.size() as u64 <= self.config.segment_bytes
            && batch.last_offset() - active.base <= MAX_RELATIVE_OFFSET
    }

    /// Whether `batch` may need a new segment after `pending` more bytes. A segment's first batch
    /// sets its age, so that one is written alone.
    fn rolls(&self, pending: u64, batch: &BatchHeader, now: Timestamp) -> bool {
        self.active().size == 0 || !self.fits(pending, batch) || self.is_too_old(batch, now)
    }

    fn make_room(&mut self, batch: &BatchHeader, now: Timestamp) -> Result<()> {
        let active = self.active();
        if batch.last_offset() - active.end > MAX_RELATIVE_OFFSET {
            return self.roll(batch.base_offset(), now);
        }
        let is_full = !self.fits(0, batch) || active.is_index_full(&self.config);
        if active.size > 0 && (is_full || self.is_too_old(batch, now)) {
            // Not at the batch's offset: recovery takes a gap between segments for a lost tail.
            return self.roll(self.end_offset(), now);
        }
        Ok(())
    }

    /// Age is measured between the records' own timestamps, if they have any.
    fn is_too_old(&self, batch: &BatchHeader, now: Timestamp) -> bool {
        let (active, config) = (self.active(), &self.config);
        let age = match active.first_timestamp {
            Timestamp(..0) => now.since(active.created),
            first => batch.max_timestamp().since(first),
        };
        let lag =
            if config.cleanup_policy.compact { config.max_compaction_lag } else { Duration::MAX };
        let limit = config.segment.min(lag);
        let max_jitter = config.segment_jitter.min(config.segment);
        age + max_jitter > limit && age + self.jitter(max_jitter) > limit
    }

    /// Fixed for a segment, and different between partitions, so that they do not roll together.
    fn jitter(&self, max: Duration) -> Duration {
        let name = crc_fast::crc32_iscsi(self.partition.topic.as_bytes());
        let partition = u64::from(name) << 32 | u64::from(self.partition.partition.unsigned_abs());
        max.mul_f64(Rng::with_seed(partition ^ self.active().base.0.unsigned_abs() << 16).f64())
    }

    pub(crate) fn roll(&mut self, base: Offset, now: Timestamp) -> Result<()> {
        let next = self.folder.create_segment(base, now)?;
        self.seal_active(base);
        self.segments.push(next);
        self.recent.clear();
        Ok(())
    }

    /// Readies the active segment for its flush, given where the next one starts.
    pub(super) fn seal_active(&mut self, next_base: Offset) {
        let snapshot = Snapshot { offset: next_base, bytes: self.producers.encode().into() };
        let active = self.active_mut();
        active.seal();
        active.unflushed = Some(snapshot);
    }
}

/// The batches before the first that cannot be parsed.
fn sound(bytes: &[u8]) -> impl Iterator<Item = Batch<'_>> {
    batches(bytes).map_while(Result::ok)
}
