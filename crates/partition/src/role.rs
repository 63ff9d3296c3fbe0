//! What a replica does for its partition, and why it refuses a request.

use klamm_protocol::{BrokerId, LeaderEpoch};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The partition is not assigned to this incarnation of the broker, or has never had a leader.
    Unassigned,
    Leader(LeaderEpoch),
    /// It copies the log of this broker, which leads in this epoch.
    Follower(BrokerId, LeaderEpoch),
    /// The partition has no leader in this epoch.
    Leaderless(LeaderEpoch),
}

/// Changes whenever the role does, even if an earlier role comes back. Work that was begun for one
/// role carries its id, and is refused under any other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RoleId(u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NotLeaderOrFollower,
    FencedLeaderEpoch,
    UnknownLeaderEpoch,
    NotEnoughReplicas,
    NotEnoughReplicasAfterAppend,
    SyncFailed,
}

impl Role {
    /// Compares the epoch that a request names, if it names one, with the role's (KIP-320).
    pub fn check_epoch(self, named: Option<LeaderEpoch>) -> Result<(), Refusal> {
        let current = match self {
            Self::Unassigned => return Err(Refusal::NotLeaderOrFollower),
            Self::Leader(epoch) | Self::Follower(_, epoch) | Self::Leaderless(epoch) => epoch,
        };
        match named {
            Some(named) if named < current => Err(Refusal::FencedLeaderEpoch),
            Some(named) if named > current => Err(Refusal::UnknownLeaderEpoch),
            _ => Ok(()),
        }
    }

    pub fn is_leader(self) -> bool {
        matches!(self, Self::Leader(_))
    }
}

impl RoleId {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
