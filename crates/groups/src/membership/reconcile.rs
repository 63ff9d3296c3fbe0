//! Moves a member towards its target: first it revokes what it lost, then it gets what is free.

use super::progress::{HeldPartitions, MemberProgress, MemberState};
use crate::assignor::{Assignment, Partition};

/// Whether a member may still own any of `partitions`. `owned` is `None` if it has not said.
pub(crate) fn may_own_any(owned: Option<&Assignment>, partitions: &HeldPartitions) -> bool {
    partitions.keys().any(|partition| owned.is_none_or(|owned| owned.contains(partition)))
}

/// A member's next step towards `target`. It keeps its epoch while it has partitions to revoke, and
/// then moves to `assignment_epoch`. `is_held` says whether any member holds a partition.
pub(crate) fn next_progress(
    progress: &MemberProgress,
    target: &Assignment,
    assignment_epoch: i32,
    owned: Option<&Assignment>,
    is_held: impl Fn(&Partition) -> bool,
) -> MemberProgress {
    let (mut assigned, lost): (HeldPartitions, HeldPartitions) =
        progress.assigned.iter().partition(|(partition, _)| target.contains(partition));
    let previous_epoch = progress.epoch;
    if may_own_any(owned, &lost) {
        let state = MemberState::Unrevoked;
        return MemberProgress {
            epoch: previous_epoch,
            previous_epoch,
            state,
            assigned,
            revoking: lost,
        };
    }
    let is_free =
        |partition: &Partition| !is_held(partition) || progress.revoking.contains_key(partition);
    assigned.extend(target.iter().copied().filter(is_free).map(|free| (free, assignment_epoch)));
    let state =
        if assigned.len() == target.len() { MemberState::Stable } else { MemberState::Unreleased };
    MemberProgress {
        epoch: assignment_epoch,
        previous_epoch,
        state,
        assigned,
        revoking: HeldPartitions::new(),
    }
}
