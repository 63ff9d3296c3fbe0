//! The positions of the last batches, so that a read at the tail needs no search of the file.

use std::collections::VecDeque;
use std::ops::Range;

use klamm_protocol::Offset;

use super::Segment;

const REMEMBERED: usize = 256;

/// For each batch, where the active segment ended before it: relative offset, and position.
#[derive(Default)]
pub(super) struct RecentBatches(VecDeque<(u32, u32)>);

impl RecentBatches {
    /// Notes the batch that `active` is about to grow by.
    pub(super) fn push(&mut self, active: &Segment) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(((active.end - active.base) as u32, active.size as u32));
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// The bytes of the first batch that ends at or after `offset`, which is below `active`'s end.
    pub(super) fn find(&self, active: &Segment, offset: Offset) -> Option<Range<u64>> {
        let count = self.0.partition_point(|batch| i64::from(batch.0) <= offset - active.base);
        let start = self.0[count.checked_sub(1)?].1.into();
        Some(start..self.0.get(count).map_or(active.size, |next| next.1.into()))
    }
}
