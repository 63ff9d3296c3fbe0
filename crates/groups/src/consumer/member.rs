//! What is stored of one member.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::TopicName;

use crate::assignor::Partition;
use crate::classic::Protocol;
use crate::memory::Reserved;
use crate::names::{InstanceId, Text};

/// The member epoch of a request to join.
pub(super) const JOINING: i32 = 0;
/// That of a request to leave.
pub(super) const LEAVING: i32 = -1;
/// That of a static member that has left, and keeps its partitions for its next run.
pub(super) const AWAY: i32 = -2;

#[derive(Default)]
pub(super) struct Member {
    pub(super) profile: Profile,
    pub(super) progress: Progress,
}

/// What a member has said of itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Profile {
    pub(crate) instance_id: Option<InstanceId>,
    pub(crate) rack: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    /// Sorted, with no name twice.
    pub(crate) topics: Arc<[TopicName]>,
    /// Empty if it has none.
    pub(crate) regex: Text,
    pub(crate) rebalance_timeout: Duration,
    pub(crate) assignor: Option<Text>,
    /// Set for a member that speaks the classic protocol.
    pub(crate) classic: Option<ClassicProfile>,
    pub(crate) memory: Reserved,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClassicProfile {
    pub(crate) session_timeout: Duration,
    pub(crate) protocols: Arc<[Protocol]>,
}

impl Profile {
    pub(crate) fn sorted_topics<'a>(names: impl Iterator<Item = &'a str>) -> Arc<[TopicName]> {
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(TopicName::from).collect()
    }

    pub(super) fn subscribes_as(&self, other: &Self) -> bool {
        self.topics == other.topics && self.regex == other.regex
    }
}

/// Partitions, each with the member epoch at which the member was given it (KIP-1251).
pub(crate) type Held = BTreeMap<Partition, i32>;

/// How far a member has come towards its target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(crate) epoch: i32,
    pub(crate) previous_epoch: i32,
    pub(crate) stage: Stage,
    pub(crate) assigned: Held,
    /// Taken from it, but still its own until it says that it has let go.
    pub(crate) revoking: Held,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It has all of the target of its epoch.
    #[default]
    Stable = 0,
    /// It stays at its epoch until it has revoked some partitions.
    Unrevoked = 1,
    /// It waits for partitions that others hold.
    Unreleased = 2,
}

impl Progress {
    pub(super) fn held(&self) -> impl Iterator<Item = &Partition> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    /// That of a static member whose run has ended, and so revokes nothing any more.
    pub(super) fn between_runs(&self, epoch: i32) -> Self {
        Self {
            epoch,
            previous_epoch: JOINING,
            stage: if self.stage == Stage::Stable { Stage::Stable } else { Stage::Unreleased },
            assigned: self.assigned.keys().map(|&partition| (partition, JOINING)).collect(),
            revoking: Held::new(),
        }
    }
}
