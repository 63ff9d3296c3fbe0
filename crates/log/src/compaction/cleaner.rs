//! When a log needs a pass of compaction, and over which offsets. No I/O happens here.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::{Offset, Timestamp};

use super::filter::Filter;
use super::job::{Compaction, NextStep, Preparation};
use super::legacy_horizon::LegacyHorizon;
use super::offset_map::OffsetMap;
use crate::derived::DerivedState;
use crate::partition_dir::{InProgress, Job};
use crate::segment::{Segment, Segments};

/// Old records that are being loaded are overdue at once, and must not start pass after pass.
const MIN_ROLL_INTERVAL: Duration = Duration::from_secs(15);

/// How much a log needs compacting. The greater goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    is_overdue: bool,
    dirty_millionths: u32,
}

/// What a log remembers from one pass to the next.
pub(crate) struct Cleaner {
    /// No key has two records below this offset.
    first_dirty: Offset,
    /// When a pass can next remove a tombstone or a marker, as of the last pass.
    next_delete_horizon: Option<Timestamp>,
    legacy_horizon: Option<LegacyHorizon>,
    running: InProgress,
}

/// What the cleaner sees of its log at one moment.
pub(crate) struct CleanerView<'a> {
    pub(crate) segments: &'a Segments,
    pub(crate) config: &'a TopicConfig,
    pub(crate) start_offset: Offset,
    pub(crate) last_stable_offset: Offset,
    pub(crate) now: Timestamp,
}

impl Cleaner {
    pub(crate) fn new(first_dirty: Offset) -> Self {
        Self {
            first_dirty,
            next_delete_horizon: None,
            legacy_horizon: None,
            running: InProgress::default(),
        }
    }

    pub(crate) fn first_dirty(&self) -> Offset {
        self.first_dirty
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.get()
    }

    /// `None` unless a pass is called for, and none is running.
    pub(crate) fn urgency(&self, log: &CleanerView<'_>) -> Option<Urgency> {
        if self.is_running() {
            return None;
        }
        let first_dirty = self.first_dirty.max(log.start_offset);
        let cleanable = log.cleanable(first_dirty);
        let dirty = &cleanable[cleanable.partition_point(|segment| segment.end <= first_dirty)..];
        let size = |segments: &[Segment]| segments.iter().map(|segment| segment.size).sum::<u64>();
        let ratio = size(dirty) as f64 / size(cleanable).max(1) as f64;
        let is_overdue = dirty.iter().any(|segment| log.is_overdue(segment));
        let has_expired_tombstones =
            !cleanable.is_empty() && self.next_delete_horizon.is_some_and(|time| time <= log.now);
        (is_overdue || has_expired_tombstones || ratio > log.config.min_cleanable_dirty_ratio)
            .then_some(Urgency { is_overdue, dirty_millionths: (ratio * 1e6) as u32 })
    }

    /// The filter of a pass that begins now, and keeps its keys in at most `memory` bytes.
    pub(crate) fn filter(
        &self,
        log: &CleanerView<'_>,
        derived: &DerivedState,
        memory: usize,
        rng: &mut Rng,
    ) -> Filter {
        let first_dirty = self.first_dirty.max(log.start_offset);
        let cleanable = log.cleanable(first_dirty);
        let first_uncleanable = log.segments[cleanable.len()].base;
        let dirty = first_dirty.min(first_uncleanable)..first_uncleanable;
        let keys = OffsetMap::new(memory, (dirty.end - dirty.start) as usize, rng.u128(..));
        let last = cleanable.iter().rfind(|segment| segment.size > 0);
        let final_offset = last.map_or(dirty.end, |segment| segment.end);
        let retention = log.config.delete_retention;
        Filter::new(keys, dirty, final_offset, log.now, retention, self.legacy_horizon, derived)
    }

    pub(crate) fn begin(
        &mut self,
        job: Job,
        config: Arc<TopicConfig>,
        preparation: Preparation,
        filter: Filter,
        segments: &Segments,
    ) -> Compaction {
        Compaction::new(job, self.running.begin(), config, preparation, filter, segments)
    }

    /// Readies the next step of a pass, or notes the pass's result. Says whether a step is left.
    pub(crate) fn advance(
        &mut self,
        compaction: &mut Compaction,
        segments: &Segments,
        config: &TopicConfig,
    ) -> bool {
        match compaction.choose_next_step(segments, config) {
            NextStep::Run => true,
            NextStep::Stopped => false,
            NextStep::Completed { cleaned_to, next_delete_horizon, legacy_horizon } => {
                self.first_dirty = self.first_dirty.max(cleaned_to);
                self.next_delete_horizon = next_delete_horizon;
                self.legacy_horizon = legacy_horizon;
                false
            }
        }
    }
}

impl<'a> CleanerView<'a> {
    /// Whether the active segment has a record that is overdue, and is itself old enough to roll.
    pub(crate) fn must_roll(&self) -> bool {
        let active = self.segments.active();
        let min_age = self.config.max_compaction_lag.min(MIN_ROLL_INTERVAL);
        self.is_overdue(active) && self.now.since(active.created) >= min_age
    }

    /// Whether the segment's first record is older than `max.compaction.lag.ms`.
    fn is_overdue(&self, segment: &Segment) -> bool {
        let oldest =
            if segment.first_timestamp.0 < 0 { segment.created } else { segment.first_timestamp };
        segment.size > 0 && self.now.since(oldest) > self.config.max_compaction_lag
    }

    /// The segments from the first that are flushed, stable and old enough.
    fn cleanable(&self, first_dirty: Offset) -> &'a [Segment] {
        let lag = self.config.min_compaction_lag;
        let is_too_young = |segment: &Segment| {
            let is_dirty = segment.size > 0 && segment.end > first_dirty;
            is_dirty && lag > Duration::ZERO && segment.largest_timestamp() > self.now - lag
        };
        let is_cleanable = |(segment, next): &(&Segment, &Segment)| {
            segment.is_flushed() && next.base <= self.last_stable_offset && !is_too_young(segment)
        };
        let with_next = self.segments.iter().zip(&self.segments[1..]);
        &self.segments[..with_next.take_while(is_cleanable).count()]
    }
}
