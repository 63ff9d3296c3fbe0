//! Empties the brokers that are leaving.

use std::cmp::Reverse;

use crate::layout::Layout;
use crate::model::{Obstacle, Refusal, Role};

/// The largest replicas are placed first, so that the small ones can even out what is left.
pub(crate) fn empty_leaving_brokers(layout: &mut Layout) -> Result<(), Refusal> {
    let mut leaving = Vec::new();
    for partition in 0..layout.partition_count() {
        let holders = layout.replicas(partition).iter();
        leaving.extend(
            holders.filter(|&&it| layout.role(it) == Role::Leaving).map(|&it| (partition, it)),
        );
    }
    leaving.sort_by_key(|&(partition, _)| Reverse(layout.bytes(partition)));
    for (partition, from) in leaving {
        let refuse = |obstacle| Refusal { partition, obstacle };
        if layout.is_pinned(partition) {
            return Err(refuse(Obstacle::Pinned));
        }
        let to = layout.best_holder(partition, Some(from)).map_err(refuse)?;
        layout.adopt(partition, from, to);
    }
    Ok(())
}
