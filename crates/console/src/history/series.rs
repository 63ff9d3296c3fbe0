//! One figure through the samples, stored only where it changes.

use std::collections::VecDeque;
use std::ops::Range;

/// The samples are numbered from the broker's start.
pub(super) type SampleNumber = u32;

/// `None` is a figure that is unknown, as it is before the first point.
#[derive(Default)]
pub(super) struct Series(VecDeque<(SampleNumber, Option<f32>)>);

impl Series {
    pub(super) fn push(&mut self, tick: SampleNumber, value: Option<f32>) {
        if value != self.latest() {
            self.0.push_back((tick, value));
        }
    }

    pub(super) fn latest(&self) -> Option<f32> {
        self.0.back()?.1
    }

    pub(super) fn at(&self, tick: SampleNumber) -> Option<f32> {
        let after = self.0.partition_point(|(since, _)| *since <= tick);
        self.0[after.checked_sub(1)?].1
    }

    /// Drops what is needed only before `tick`, and returns how many changes are left.
    pub(super) fn forget_before(&mut self, tick: SampleNumber) -> usize {
        let after = self.0.partition_point(|(since, _)| *since <= tick);
        self.0.drain(..after.saturating_sub(1));
        self.0.shrink_to(2 * self.0.len());
        self.0.len().saturating_sub(1)
    }
}

/// For each tick, the sum of the figures that are known then, if any is.
pub(super) fn sum<'a>(
    all: impl Iterator<Item = &'a Series>,
    ticks: Range<SampleNumber>,
) -> Vec<Option<f32>> {
    let mut sums = vec![None; ticks.len()];
    for series in all {
        let ends = series.0.iter().skip(1).map(|(since, _)| *since).chain([ticks.end]);
        for (&(since, value), end) in series.0.iter().zip(ends) {
            let Some(value) = value else { continue };
            let index = |tick: SampleNumber| tick.saturating_sub(ticks.start) as usize;
            for sum in &mut sums[index(since)..index(end)] {
                *sum = Some(sum.unwrap_or(0.0) + value);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_not_forgotten_reads_back_as_it_was_pushed(
            values in prop::collection::vec(prop::option::of((0..3u8).prop_map(f32::from)), 1..40),
            first in any::<prop::sample::Index>(),
        ) {
            let (first, mut series) = (first.index(values.len()), Series::default());
            (0..).zip(&values).for_each(|(tick, value)| series.push(tick, *value));
            let ticks = first as SampleNumber..values.len() as SampleNumber;

            let changes = series.forget_before(ticks.start);

            let kept = &values[first..];
            prop_assert!(changes <= kept.windows(2).filter(|it| it[0] != it[1]).count());
            prop_assert_eq!(&ticks.clone().map(|tick| series.at(tick)).collect::<Vec<_>>(), kept);
            prop_assert_eq!(sum([&series].into_iter(), ticks), kept);
        }
    }
}
