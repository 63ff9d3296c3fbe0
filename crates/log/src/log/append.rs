//! Which batches an append writes with one call, and at which offsets. No I/O happens here.

use klamm_protocol::records::{Batch, BatchHeader, TimestampType, ValidBatch, batches};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::roll::RollRules;
use crate::error::{LogError, Result};
use crate::producers::{BatchMetadata, continues};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: Offset,
    pub next_offset: Offset,
    pub log_append_time: Option<Timestamp>,
}

/// What a leader writes into the headers of the batches that it appends.
pub(super) struct LeaderAppend {
    epoch: LeaderEpoch,
    now: Timestamp,
    uses_log_append_time: bool,
}

impl LeaderAppend {
    pub(super) fn new(epoch: LeaderEpoch, timestamp_type: TimestampType, now: Timestamp) -> Self {
        Self { epoch, now, uses_log_append_time: timestamp_type == TimestampType::LogAppendTime }
    }

    pub(super) fn assign(&self, batch: &mut ValidBatch, offset: Offset) {
        let has_log_append_time = batch.header().timestamp_type() == TimestampType::LogAppendTime;
        if self.uses_log_append_time && !has_log_append_time {
            batch.set_log_append_time(self.now);
        }
        batch.assign(offset, self.epoch);
    }

    /// Given that the first of `batches` has its offsets, assigns those of the batches that can be
    /// written with it. Returns how many batches that makes, the first included.
    pub(super) fn assign_following(
        &self,
        batches: &mut [ValidBatch],
        rules: &RollRules<'_>,
    ) -> usize {
        let mut count = 1;
        let mut pending = batches[0].header().size() as u64;
        while let [last, next, ..] = &mut batches[count - 1..] {
            self.assign(next, last.header().next_offset());
            let (last, next) = (last.header(), next.header());
            if !continues(last, next) || rules.may_roll(pending, next, self.now) {
                break;
            }
            count += 1;
            pending += next.size() as u64;
        }
        count
    }

    pub(super) fn appended(&self, batch: &BatchHeader) -> Appended {
        Appended {
            base_offset: batch.base_offset(),
            next_offset: batch.next_offset(),
            log_append_time: self.uses_log_append_time.then(|| batch.max_timestamp()),
        }
    }

    /// The answer to a batch that the log already has.
    pub(super) fn duplicate_of(&self, original: BatchMetadata) -> Appended {
        Appended {
            base_offset: original.last_offset + -i64::from(original.offset_delta),
            next_offset: original.last_offset + 1,
            log_append_time: self.uses_log_append_time.then_some(original.timestamp),
        }
    }
}

/// The fetched batches that a follower whose log ends at `end` appends, with checksums verified.
pub(super) fn check_fetched(
    bytes: &[u8],
    mut end: Offset,
    fetch_epoch: LeaderEpoch,
) -> Result<&[u8]> {
    let mut size = 0;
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
        size += header.size();
        end = header.next_offset();
    }
    Ok(&bytes[..size])
}

/// Splits fetched batches after the last that fits in the active segment. The first always does.
pub(super) fn split_fitting<'a>(bytes: &'a [u8], rules: &RollRules<'_>) -> (&'a [u8], &'a [u8]) {
    let mut size = 0;
    for batch in parsed(bytes) {
        if size > 0 && !rules.fits(size as u64, batch.header()) {
            break;
        }
        size += batch.header().size();
    }
    bytes.split_at(size)
}

/// The batches that start at `offset` or later.
pub(super) fn from_offset(bytes: &[u8], offset: Offset) -> &[u8] {
    let earlier = parsed(bytes).take_while(|batch| batch.header().base_offset() < offset);
    &bytes[earlier.map(|batch| batch.header().size()).sum()..]
}

/// The batches before the first that cannot be parsed.
pub(super) fn parsed(bytes: &[u8]) -> impl Iterator<Item = Batch<'_>> {
    batches(bytes).map_while(Result::ok)
}
