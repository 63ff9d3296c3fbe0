//! When the active segment gives way to a new one. No I/O happens here.

use std::time::Duration;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::records::BatchHeader;
use klamm_protocol::{Offset, Timestamp, TopicPartition, crc32c};

use crate::segment::{MAX_RELATIVE_OFFSET, Segment};

pub(super) struct RollRules<'a> {
    active: &'a Segment,
    config: &'a TopicConfig,
    partition: &'a TopicPartition,
}

impl<'a> RollRules<'a> {
    pub(super) fn new(
        active: &'a Segment,
        config: &'a TopicConfig,
        partition: &'a TopicPartition,
    ) -> Self {
        Self { active, config, partition }
    }

    /// The base offset of the new segment that `batch` needs, if it needs one.
    pub(super) fn new_base(&self, batch: &BatchHeader, now: Timestamp) -> Option<Offset> {
        if batch.last_offset() - self.active.end > MAX_RELATIVE_OFFSET {
            return Some(batch.base_offset());
        }
        let is_full = !self.fits(0, batch) || self.active.is_index_full(self.config);
        let must_roll = self.active.size > 0 && (is_full || self.is_too_old(batch, now));
        // At the log end offset, even if the batch starts later: recovery takes a gap between
        // segments for lost records.
        must_roll.then_some(self.active.end)
    }

    /// Whether the active segment can hold `batch` after `pending` more bytes.
    pub(super) fn fits(&self, pending: u64, batch: &BatchHeader) -> bool {
        self.active.size + pending + batch.size() as u64 <= self.config.segment_bytes
            && batch.last_offset() - self.active.base <= MAX_RELATIVE_OFFSET
    }

    /// Whether `batch` may need a new segment after `pending` more bytes. A segment's first batch
    /// sets the segment's age, so nothing is written together with that batch.
    pub(super) fn may_roll(&self, pending: u64, batch: &BatchHeader, now: Timestamp) -> bool {
        self.active.size == 0 || !self.fits(pending, batch) || self.is_too_old(batch, now)
    }

    /// Age is measured between the records' own timestamps, if they have any.
    fn is_too_old(&self, batch: &BatchHeader, now: Timestamp) -> bool {
        let config = self.config;
        let age = match self.active.first_timestamp {
            Timestamp(..0) => now.since(self.active.created),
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
        let name = crc32c(&[self.partition.topic.as_bytes()]);
        let partition = u64::from(name) << 32 | u64::from(self.partition.partition.unsigned_abs());
        max.mul_f64(Rng::with_seed(partition ^ self.active.base.0.unsigned_abs() << 16).f64())
    }
}
