//! Moving a partition to other brokers: both sets are replicas until the new ones are in sync.

use klamm_metadata::{Assignment, NextState, Partition, capped_min_isr};
use klamm_protocol::BrokerId;

use super::leadership::{PartitionContext, following};

fn without(brokers: &[BrokerId], excluded: &[BrokerId]) -> Vec<BrokerId> {
    brokers.iter().copied().filter(|id| !excluded.contains(id)).collect()
}

/// The replicas from before any reassignment in progress. Cancelling is moving back to them.
pub(crate) fn origin(current: &Assignment) -> Vec<BrokerId> {
    without(&current.replicas, &current.adding)
}

/// Whether nothing but a cancelled reassignment's new replicas is left to remove.
pub(crate) fn is_cancelled(current: &Assignment) -> bool {
    without(&current.removing, &current.adding).is_empty()
        && without(&current.adding, &current.removing).is_empty()
}

/// Whether going back to `origin` needs no unclean election.
pub(crate) fn may_revert(partition: &Partition, origin: &[BrokerId]) -> bool {
    let isr = partition.state.as_ref().map_or(&[][..], |state| &state.isr);
    !origin.is_empty() && (isr.is_empty() || isr.iter().any(|id| origin.contains(id)))
}

/// Starts a move to `target`. A replica that an earlier move added and this one does not want is
/// both adding and removing, since it may be in the ISR and only the controller takes it out.
pub(crate) fn begin(current: &Assignment, target: &[BrokerId]) -> Assignment {
    let removing = without(&current.replicas, target);
    let replicas = [target, &removing].concat();
    Assignment { adding: without(&replicas, &origin(current)), replicas, removing }
}

impl PartitionContext<'_> {
    /// The final assignment and state, if a reassignment is ready to end.
    pub(crate) fn finish_reassignment(&self) -> Option<(Assignment, NextState)> {
        let state =
            self.partition.state.as_ref().filter(|_| self.partition.is_being_reassigned())?;
        let current = self.partition.assignment();
        let replicas = current.target();
        let isr = without(&state.isr, &current.removing);
        let mut complete = state.isr.iter().chain(&state.eligible).chain(&state.lapsed);
        let wanted_in_sync = if replicas.len() < origin(&current).len() {
            replicas.len()
        } else if complete.any(|id| current.removing.contains(id)) {
            // With fewer, the copy that goes may be one that the promise of min ISR rests on.
            capped_min_isr(self.rules.min_isr, replicas.len())
        } else {
            0
        };
        let have_caught_up =
            without(&current.adding, &current.removing).iter().all(|id| isr.contains(id));
        if !have_caught_up || isr.len() < wanted_in_sync {
            return None;
        }
        let leader = state.leader.iter().chain(&replicas).copied().find(|id| isr.contains(id))?;

        let moved = Partition { replicas: replicas.clone(), ..self.partition.clone() };
        let mut next = state.to_next(PartitionContext { partition: &moved, ..*self }.basis());
        next.set_isr(isr);
        next.eligible.retain(|id| replicas.contains(id));
        next.lapsed.retain(|id| replicas.contains(id));
        next.leader = Some(leader);
        next.leader_epoch = following(state.leader_epoch);
        Some((replicas.into(), next))
    }
}
