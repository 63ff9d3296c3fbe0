//! Picks the brokers between which to move next, for any measure of their load.

use std::cmp::Reverse;

use crate::layout::{Layout, Load};

/// Calls `step` from the most loaded open broker to the least loaded, while they are more than
/// `tolerated` apart. A pair for which it finds nothing is not tried again. Returns whether anything
/// moved.
pub(crate) fn level(
    layout: &mut Layout,
    measure: impl Fn(Load) -> u64,
    tolerated: u64,
    mut step: impl FnMut(&mut Layout, usize, usize) -> bool,
) -> bool {
    let open = Vec::from_iter(layout.open_brokers());
    let mut givers = open.clone();
    let mut takers = vec![open; layout.broker_count()];
    let mut has_moved = false;
    loop {
        let load = |broker: usize| measure(layout.load(broker));
        let Some(&from) = givers.iter().min_by_key(|&&it| Reverse(load(it))) else {
            return has_moved;
        };
        let lightest = takers[from].iter().copied().min_by_key(|&it| load(it));
        let Some(to) = lightest.filter(|&to| load(from) > load(to) + tolerated) else {
            givers.retain(|&giver| giver != from);
            continue;
        };
        if step(layout, from, to) {
            has_moved = true;
        } else if layout.movable(from).iter().any(|&it| layout.keeps_racks(it, from, to)) {
            takers[from].retain(|&taker| taker != to);
        } else {
            // Or each broker of that rack would be tried with each replica.
            takers[from].retain(|&taker| layout.rack(taker) != layout.rack(to));
        }
    }
}
