//! Evens out the preferred leaders, which copies nothing.

use crate::layout::Layout;
use crate::model::Role;

/// Changes only `partitions`, the earlier ones by preference.
pub(crate) fn level(layout: &mut Layout, partitions: &[usize]) {
    let mut led = vec![0; layout.broker_count()];
    for partition in 0..layout.partition_count() {
        led[layout.replicas(partition)[0]] += 1;
    }
    let open = Vec::from_iter(layout.open_brokers());
    let share = open.iter().map(|&it| led[it]).sum::<usize>().div_ceil(open.len().max(1));
    // First only the hand-overs that no later one undoes.
    hand_over(layout, partitions, &mut led, |giver, taker| giver > share && taker < share);
    while hand_over(layout, partitions, &mut led, |giver, taker| giver > taker + 1) {}
}

/// Returns whether any leader changed. `is_due` is given how many partitions two brokers lead.
fn hand_over(
    layout: &mut Layout,
    partitions: &[usize],
    led: &mut [usize],
    is_due: impl Fn(usize, usize) -> bool,
) -> bool {
    let mut has_changed = false;
    for &partition in partitions {
        let replicas = layout.replicas(partition);
        let is_open = |&place: &usize| layout.role(replicas[place]) == Role::Open;
        let best = (1..replicas.len()).filter(is_open).min_by_key(|&place| led[replicas[place]]);
        if let Some(place) = best
            && is_open(&0)
            && !layout.is_pinned(partition)
            && is_due(led[replicas[0]], led[replicas[place]])
        {
            led[replicas[0]] -= 1;
            led[replicas[place]] += 1;
            layout.prefer(partition, place);
            has_changed = true;
        }
    }
    has_changed
}
