//! Evens out how many replicas the open brokers have.

use crate::layout::Layout;
use crate::leveling;

/// How many replicas that may move are compared for each move.
const CANDIDATES: usize = 16;

/// Returns whether anything moved.
pub(crate) fn level(layout: &mut Layout) -> bool {
    let mut rng = fastrand::Rng::with_seed(0);
    let step = |layout: &mut Layout, from, to| {
        let slot = choose(layout, from, to, &mut rng);
        slot.map(|slot| layout.move_slot(from, slot, to)).is_some()
    };
    leveling::level(layout, |load| load.replicas, 1, step)
}

/// A replica of about the size with which the two brokers' bytes meet when their counts do.
fn choose(layout: &Layout, from: usize, to: usize, rng: &mut fastrand::Rng) -> Option<usize> {
    let (giver, taker, held) = (layout.load(from), layout.load(to), layout.movable(from));
    let wanted = giver.bytes.saturating_sub(taker.bytes) / (giver.replicas - taker.replicas);
    let start = rng.usize(..=held.len());
    let slots = (start..held.len()).chain(0..start);
    let candidates = slots.filter(|&slot| layout.may_move(held[slot], from, to)).take(CANDIDATES);
    candidates.min_by_key(|&slot| layout.bytes(held[slot]).abs_diff(wanted))
}
