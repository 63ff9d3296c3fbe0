//! Compaction: removes the records that a later one with the same key has replaced.
//!
//! A pass learns the keys of the dirty records, as many as fit its memory, and then rewrites the
//! log from its start to the last of them, a group of segments at a time. It touches only flushed
//! segments below the last stable offset. Groups are swapped oldest first, so a crash never leaves
//! a value without the tombstone or the marker that was meant for it.

mod filter;
mod job;
mod key_map;
mod output;

use std::time::Duration;

use fastrand::Rng;
use filter::Filter;
pub use job::Compaction;
use job::{Input, Phase};
use key_map::KeyMap;
use klamm_protocol::{Offset, Timestamp};
pub(crate) use output::Swap;

use crate::error::Result;
use crate::segment::{MAX_RELATIVE_OFFSET, Segment};
use crate::{Log, Scope};

const MIN_ROLL_INTERVAL: Duration = Duration::from_secs(15);

/// A swap holds every segment of its group open.
const MAX_GROUP: usize = 32;

/// How much a log needs compacting. The greater goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    is_overdue: bool,
    dirty_millionths: u32,
}

impl Log {
    /// `None` unless the topic's settings call for a pass now, and one can begin.
    pub fn compaction_urgency(&self, now: Timestamp) -> Option<Urgency> {
        if !self.may_compact() || self.compacting.is_held() {
            return None;
        }
        let segments = &self.segments[..self.count_cleanable(now)];
        let dirty =
            &segments[segments.partition_point(|segment| segment.end <= self.first_dirty())..];
        let size = |segments: &[Segment]| segments.iter().map(|segment| segment.size).sum::<u64>();
        let ratio = size(dirty) as f64 / size(segments).max(1) as f64;
        let is_overdue = dirty.iter().any(|segment| self.is_overdue(segment, now));
        let has_expired = !segments.is_empty() && self.next_horizon.is_some_and(|time| time <= now);
        (is_overdue || has_expired || ratio > self.config.min_cleanable_dirty_ratio)
            .then_some(Urgency { is_overdue, dirty_millionths: (ratio * 1e6) as u32 })
    }

    /// Rolls an active segment that `max.compaction.lag.ms` will wait for no longer.
    pub fn roll_if_overdue(&mut self, now: Timestamp) -> Result<()> {
        // Old records that are being loaded are overdue at once, and must not start pass after pass.
        let least_age = self.config.max_compaction_lag.min(MIN_ROLL_INTERVAL);
        let active = self.active();
        if self.may_compact()
            && self.is_overdue(active, now)
            && now.since(active.created) >= least_age
        {
            self.roll(self.end_offset(), now)?;
        }
        Ok(())
    }

    /// Begins a pass, if one is called for, that keeps its keys in at most `memory` bytes.
    pub fn begin_compaction(
        &mut self,
        now: Timestamp,
        memory: usize,
        rng: &mut Rng,
    ) -> Option<Compaction> {
        self.compaction_urgency(now)?;
        self.adopt_swap();
        let count = self.count_cleanable(now);
        let dirty = self.first_dirty().min(self.segments[count].base)..self.segments[count].base;
        let keys = KeyMap::new(memory, (dirty.end - dirty.start) as usize, rng.u128(..));
        let last = self.segments[..count].iter().rfind(|segment| segment.size > 0);
        let final_offset = last.map_or(dirty.end, |segment| segment.end);
        let (times, aborted) = ((now, now + self.config.delete_retention), self.aborted.clone());
        let first = self.segments.partition_point(|segment| segment.base <= dirty.start) - 1;
        Some(Compaction {
            folder: self.folder.clone(),
            ticket: self.next_ticket(),
            _claim: self.compacting.claim(),
            config: self.config.clone(),
            phase: Phase::Preparing(
                self.checkpoint(),
                self.flush_for(Scope::Everything).map(Box::new),
            ),
            filter: Filter::new(keys, dirty, final_offset, times, &self.producers, aborted),
            input: Input::default(),
            next_base: self.segments[first].base,
            output: None,
            replaced: Vec::new(),
        })
    }

    /// Takes in what the job's last step did, and readies the next. Says whether there is one.
    pub fn advance_compaction(&mut self, job: &mut Compaction) -> bool {
        job.replaced = self.adopt_swap();
        if !self.owns(&job.folder, job.ticket) || matches!(job.phase, Phase::Ended) {
            return false;
        }
        if !self.may_compact() {
            job.phase = Phase::Cancelling;
        }
        if !job.input.segments.is_empty() {
            return true;
        }
        let end = job.filter.mapped.end;
        if matches!(job.phase, Phase::Learning) && job.next_base >= end {
            (job.phase, job.next_base) = (Phase::Cleaning, self.segments[0].base);
        }
        let index_of = |offset| self.segments.partition_point(|segment| segment.base < offset);
        let first = index_of(job.next_base);
        let left = &self.segments[first..index_of(end).max(first)];
        let count = match job.phase {
            Phase::Learning => 1,
            Phase::Cleaning if left.is_empty() => {
                self.marks.first_dirty = self.marks.first_dirty.max(end);
                self.next_horizon = job.filter.next_horizon;
                return false;
            }
            Phase::Cleaning => self.count_mergeable(left),
            _ => return true,
        };
        job.input.segments = left[..count].to_vec();
        job.next_base = self.segments[first + count].base;
        true
    }

    /// Makes the segments in memory match a swap on disk, if there has been one. Returns the old
    /// ones: dropping them frees their blocks, which waits for the disk.
    pub(crate) fn adopt_swap(&mut self) -> Vec<Segment> {
        let Some(swap) = self.folder.swap.lock().take() else { return Vec::new() };
        let first = self.segments.partition_point(|segment| segment.base < swap.offsets.start);
        self.aborted.replace(swap.offsets, swap.aborted);
        self.segments.splice(first..first + swap.count, [swap.segment]).collect()
    }

    fn may_compact(&self) -> bool {
        self.config.cleanup_policy.compact && self.check_open().is_ok() && !self.moving.is_held()
    }

    fn first_dirty(&self) -> Offset {
        self.marks.first_dirty.max(self.start_offset())
    }

    fn is_overdue(&self, segment: &Segment, now: Timestamp) -> bool {
        let oldest =
            if segment.first_timestamp.0 < 0 { segment.created } else { segment.first_timestamp };
        segment.size > 0 && now.since(oldest) > self.config.max_compaction_lag
    }

    /// How many segments from the first are flushed, stable and old enough.
    fn count_cleanable(&self, now: Timestamp) -> usize {
        let (stable, lag) = (self.last_stable_offset(), self.config.min_compaction_lag);
        let is_too_young = |segment: &Segment| {
            let is_dirty = segment.size > 0 && segment.end > self.first_dirty();
            is_dirty && lag > Duration::ZERO && segment.largest_timestamp() > now - lag
        };
        let is_cleanable = |pair: &&[Segment]| {
            pair[0].unflushed.is_none() && pair[1].base <= stable && !is_too_young(&pair[0])
        };
        self.segments.windows(2).take_while(is_cleanable).count()
    }

    /// How many of `segments` fit in one, even if nothing is removed from them.
    fn count_mergeable(&self, segments: &[Segment]) -> usize {
        let (config, base) = (&self.config, segments[0].base);
        let (mut size, mut index_size) = (0, 0);
        let fits = |segment: &&Segment| {
            size += segment.size;
            index_size += segment.offsets.size().max(segment.times.size());
            size <= config.segment_bytes
                && index_size <= config.segment_index_bytes
                && segment.end - base <= MAX_RELATIVE_OFFSET
        };
        segments.iter().take(MAX_GROUP).take_while(fits).count().max(1)
    }
}
