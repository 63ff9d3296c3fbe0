//! Evens out the open brokers' bytes, by swaps of a large replica for a small one, which keep the
//! counts even.
//!
//! What it finds depends only on where the replicas are, and not on the moves before. So it finds
//! nothing in the outcome of its own plan.

use std::collections::BTreeSet;

use crate::layout::Layout;
use crate::leveling;
use crate::model::Tolerance;

/// How many replicas of about the right size are looked at, to find one that may move.
const LOOKS: usize = 32;

/// A partition's bytes, and the partition.
type Replica = (u64, usize);

/// Returns whether anything moved. It aims at half the tolerance, so that a little traffic does not
/// call for another plan.
pub(crate) fn level(layout: &mut Layout, tolerance: Tolerance) -> bool {
    let loads = Vec::from_iter(layout.open_brokers().map(|broker| layout.load(broker).bytes));
    let (Some(least), Some(most)) = (loads.iter().min(), loads.iter().max()) else { return false };
    let mean = loads.iter().sum::<u64>() / loads.len() as u64;
    let tolerated = (mean / 100 * tolerance.percent_of_mean).max(tolerance.bytes);
    if most - least <= tolerated {
        return false;
    }
    let sized = |broker| layout.movable(broker).iter().map(|&it| (layout.bytes(it), it)).collect();
    let mut by_size = BySize((0..layout.broker_count()).map(sized).collect());
    let step = |layout: &mut Layout, from, to| by_size.narrow_gap(layout, from, to);
    leveling::level(layout, |load| load.bytes, tolerated / 2, step)
}

/// Each broker's movable partitions.
struct BySize(Vec<BTreeSet<Replica>>);

impl BySize {
    fn narrow_gap(&mut self, layout: &mut Layout, from: usize, to: usize) -> bool {
        let Some((large, small)) = self.find_swap(layout, from, to) else { return false };
        self.move_replica(layout, large, from, to);
        if let Some(small) = small {
            self.move_replica(layout, small, to, from);
        }
        true
    }

    /// A replica to move, and unless `from` has more replicas, one to move back. The smallest that
    /// has a counterpart moves back, since that copies the least.
    fn find_swap(
        &self,
        layout: &Layout,
        from: usize,
        to: usize,
    ) -> Option<(Replica, Option<Replica>)> {
        if layout.load(from).replicas > layout.load(to).replicas
            && let Some(large) = self.counterpart(layout, from, to, 0)
        {
            return Some((large, None));
        }
        let mut at_least = 0;
        loop {
            let mut looked = self.0[to].range((at_least, 0)..).take(LOOKS);
            let last = *looked.clone().last()?;
            let small = looked.find(|small| layout.may_replace(small.1, to, from));
            if let Some(&small) = small
                && let Some(large) = self.counterpart(layout, from, to, small.0)
                && layout.load(from).room + large.0 as i64 >= small.0 as i64
            {
                return Some((large, Some(small)));
            }
            let tried = small.map_or(last.0, |small| small.0);
            at_least = tried + tried / 8 + 1;
        }
    }

    /// The replica of `from` that best closes the gap to `to`, if `returned` bytes come back.
    fn counterpart(
        &self,
        layout: &Layout,
        from: usize,
        to: usize,
        returned: u64,
    ) -> Option<Replica> {
        let (giver, taker) = (layout.load(from), layout.load(to));
        let gap = giver.bytes - taker.bytes;
        let wanted = (returned + gap / 2).min(taker.room.max(0) as u64);
        let may_move = |large: &&Replica| layout.may_move(large.1, from, to);
        let below = self.0[from].range(..(wanted + 1, 0)).rev().take(LOOKS).find(may_move);
        let above = self.0[from].range((wanted + 1, 0)..).take(LOOKS).find(may_move);
        let gain = |large: &Replica| {
            gap.saturating_sub(gap.abs_diff(2 * large.0.saturating_sub(returned)))
        };
        let best = below.into_iter().chain(above).copied().max_by_key(gain)?;
        // A copy must gain a fair share of its own size, and of the gap.
        let least_gain = (best.0 / 8).max(gap / (4 * giver.replicas));
        (gain(&best) > least_gain).then_some(best)
    }

    fn move_replica(&mut self, layout: &mut Layout, replica: Replica, from: usize, to: usize) {
        self.0[from].remove(&replica);
        self.0[to].insert(replica);
        let slot = layout.movable(from).iter().position(|&held| held == replica.1);
        layout.move_slot(from, slot.expect("both lists have the same partitions"), to);
    }
}
