//! Plans which replicas to move. [`plan`] is a pure function, and knows no topic and no store.
//!
//! - No move lowers the number of a partition's racks, or of its replicas, unless a lower
//!   replication factor is the goal.
//! - Only an open broker gets replicas, and only as many as it has room for.
//! - The plan for the outcome of a plan is empty.

mod byte_leveling;
mod count_leveling;
mod evacuation;
mod factor;
mod layout;
mod leaders;
mod leveling;
mod model;
#[cfg(test)]
mod tests;

use layout::Layout;
pub use model::{Broker, Goal, Move, Obstacle, Partition, Refusal, Role, Tolerance};

/// The moves that reach `goal`, in the order in which to make them. Each replica of `partitions`
/// must be on one of `brokers`.
pub fn plan(
    brokers: &[Broker],
    partitions: &[Partition],
    goal: &Goal,
) -> Result<Vec<Move>, Refusal> {
    let mut layout = Layout::new(brokers, partitions);
    evacuation::empty_leaving_brokers(&mut layout)?;
    let may_change_leader = match goal {
        Goal::Even(tolerance) => {
            // A swap for the sake of bytes may free the room that a move for the count lacked.
            loop {
                let moved_for_counts = count_leveling::level(&mut layout);
                let moved_for_bytes = byte_leveling::level(&mut layout, *tolerance);
                if !moved_for_counts && !moved_for_bytes {
                    break;
                }
            }
            layout.changed().iter().copied().chain(0..partitions.len()).collect()
        }
        Goal::Drain => layout.changed().to_vec(),
        Goal::Factor { partitions, factor } => {
            for partition in partitions.clone() {
                factor::set(&mut layout, partition, *factor)?;
            }
            Vec::new()
        }
    };
    leaders::level(&mut layout, &may_change_leader);
    Ok(layout.into_moves())
}
