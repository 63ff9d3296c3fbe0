//! What a member holds now, which Kafka calls its current assignment.

use std::collections::BTreeMap;

use super::epochs::JOINING;
use crate::assignor::Partition;

/// Partitions, each with the member epoch at which the member was given it (KIP-1251).
pub(crate) type HeldPartitions = BTreeMap<Partition, i32>;

/// How far a member has come towards its target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct MemberProgress {
    pub(crate) epoch: i32,
    pub(crate) previous_epoch: i32,
    pub(crate) state: MemberState,
    pub(crate) assigned: HeldPartitions,
    /// No longer in the member's target, but held until the member reports that it revoked them.
    pub(crate) revoking: HeldPartitions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum MemberState {
    /// The member has all of the target of its epoch.
    #[default]
    Stable = 0,
    /// The member stays at its epoch until it has revoked some partitions.
    Unrevoked = 1,
    /// The member waits for partitions that others hold.
    Unreleased = 2,
}

impl MemberProgress {
    pub(crate) fn held(&self) -> impl Iterator<Item = &Partition> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    /// The progress of a static member whose process has stopped, and so has nothing to revoke.
    pub(crate) fn while_stopped(&self, epoch: i32) -> Self {
        Self {
            epoch,
            previous_epoch: JOINING,
            state: if self.state == MemberState::Stable {
                MemberState::Stable
            } else {
                MemberState::Unreleased
            },
            assigned: self.assigned.keys().map(|&partition| (partition, JOINING)).collect(),
            revoking: HeldPartitions::new(),
        }
    }
}
