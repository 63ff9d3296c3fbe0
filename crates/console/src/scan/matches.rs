//! Puts the matches of several partitions in one order, and holds only so many.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use klamm_protocol::{Offset, Timestamp};

/// The bytes of matches that wait to be sent, unless a single one has more.
pub(super) const MAX_HELD: usize = 4 << 20;

pub(super) struct Match {
    pub(super) partition: i32,
    pub(super) offset: Offset,
    pub(super) time: Timestamp,
    /// The event that shows it.
    pub(super) line: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Forwards,
    Backwards,
}

/// The first matches in the order of a scan. Those of one partition stay in the order given.
pub(super) struct Matches {
    direction: Direction,
    limit: usize,
    pub(super) kept: VecDeque<Match>,
    /// For each partition that has lost matches, where a scan would find them again.
    pub(super) lost: BTreeMap<i32, Offset>,
}

impl Matches {
    pub(super) fn new(direction: Direction, limit: usize) -> Self {
        Self { direction, limit, kept: VecDeque::new(), lost: BTreeMap::new() }
    }

    pub(super) fn room(&self) -> usize {
        let held: usize = self.kept.iter().map(|found| found.line.len()).sum();
        if held < MAX_HELD && self.lost.is_empty() { self.limit - self.kept.len() } else { 0 }
    }

    /// Adds the matches of another partition, by time.
    pub(super) fn merge(&mut self, mut other: VecDeque<Match>) {
        let mut own = std::mem::take(&mut self.kept);
        while let (Some(left), Some(right)) = (own.front(), other.front()) {
            let is_own_first = match self.direction {
                Direction::Forwards => left.time <= right.time,
                Direction::Backwards => left.time >= right.time,
            };
            self.kept.extend(if is_own_first { own.pop_front() } else { other.pop_front() });
        }
        self.kept.extend(own);
        self.append(other);
    }

    /// Adds matches that come after all that are kept.
    pub(super) fn append(&mut self, later: impl IntoIterator<Item = Match>) {
        self.kept.extend(later);
        self.trim();
    }

    /// Adds matches that come before all that are kept.
    pub(super) fn prepend(&mut self, earlier: impl DoubleEndedIterator<Item = Match>) {
        earlier.rev().for_each(|found| self.kept.push_front(found));
        self.trim();
    }

    fn trim(&mut self) {
        let mut held = 0;
        let fits = |found: &&Match| {
            held += found.line.len();
            held - found.line.len() < MAX_HELD
        };
        let count = self.kept.iter().take(self.limit).take_while(fits).count();
        for found in self.kept.drain(count..).rev() {
            let edge = match self.direction {
                Direction::Forwards => found.offset,
                Direction::Backwards => found.offset + 1,
            };
            self.lost.insert(found.partition, edge);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    static FILLER: [u8; MAX_HELD] = [0; MAX_HELD];

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn each_partition_keeps_a_start_of_its_matches_and_resumes_right_after_it(
            partitions in prop::collection::vec(prop::collection::vec((0..9i64, 0..MAX_HELD / 3), 0..8), 1..5),
            limit in 1..12usize,
        ) {
            let mut matches = Matches::new(Direction::Forwards, limit);
            for (partition, messages) in (0..).zip(&partitions) {
                let found = (0..).zip(messages).map(|(offset, &(time, size))| Match {
                    partition,
                    offset: Offset(offset),
                    time: Timestamp(time),
                    line: FILLER[..size].into(),
                });
                matches.merge(found.collect());
            }
            prop_assert!(matches.kept.len() <= limit);
            prop_assert_eq!(matches.kept.is_empty(), partitions.iter().all(Vec::is_empty));
            for (partition, messages) in (0..).zip(&partitions) {
                let kept = matches.kept.iter().filter(|found| found.partition == partition);
                let edge = matches.lost.get(&partition).map_or(messages.len() as i64, |it| it.0);
                prop_assert!(kept.map(|found| found.offset.0).eq(0..edge));
            }
        }
    }
}
