//! Gives a partition another number of replicas.

use crate::layout::Layout;
use crate::model::{Obstacle, Refusal, Role};

pub(crate) fn set(layout: &mut Layout, partition: usize, factor: usize) -> Result<(), Refusal> {
    let refuse = |obstacle| Refusal { partition, obstacle };
    if layout.is_pinned(partition) && layout.replicas(partition).len() != factor {
        return Err(refuse(Obstacle::Pinned));
    }
    while layout.replicas(partition).len() < factor {
        let to = layout.best_holder(partition, None).map_err(refuse)?;
        layout.replace(partition, None, Some(to));
    }
    while layout.replicas(partition).len() > factor {
        layout.replace(partition, Some(least_needed(layout, partition)), None);
    }
    Ok(())
}

/// A replica on a broker that is not open, or else one that shares its rack, or else a follower on
/// the broker with the most replicas.
fn least_needed(layout: &Layout, partition: usize) -> usize {
    let replicas = layout.replicas(partition);
    let rank = |&holder: &usize| {
        let shares_its_rack = !layout.adds_a_rack(partition, holder, holder);
        let is_follower = holder != replicas[0];
        (
            layout.role(holder) != Role::Open,
            shares_its_rack,
            is_follower,
            layout.load(holder).replicas,
        )
    };
    replicas.iter().copied().max_by_key(rank).expect("it has more replicas than some factor")
}
