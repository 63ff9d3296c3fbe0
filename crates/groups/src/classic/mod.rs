//! The classic protocol, in which every member joins, and then one of them assigns the work.
//!
//! ```text
//! Empty --> PreparingRebalance --> CompletingRebalance --> Stable
//!   ^          |       ^                   |                 |
//!   +----------+       +-------------------+-----------------+
//! ```
//!
//! As in Kafka, a rebalance in progress is only in memory. The log holds the [`GroupMetadata`] that
//! each rebalance ends with, so a new coordinator finds a group Stable or Empty.

mod admission;
mod describe;
mod join;
mod members;
mod metadata;
mod offsets;
mod rebalance;
mod session;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_coordinator::Parked;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{JoinGroupResponse, SyncGroupResponse};

pub(crate) use self::admission::Join;
pub(crate) use self::join::refusal;
pub(crate) use self::members::{Member, Members, Protocol, Timeouts};
pub(crate) use self::metadata::GroupMetadata;
use crate::Caller;
use crate::effects::Effects;
use crate::memory::Charge;
use crate::names::{GroupId, MemberId};
use crate::records::Record;

pub(crate) struct ClassicGroup {
    id: GroupId,
    metadata: GroupMetadata,
    phase: ClassicState,
    /// Ids given out with `MemberIdRequired`, whose clients have yet to join with them.
    pending: BTreeMap<MemberId, Option<Charge>>,
    /// Members of this generation that have not asked for their assignment.
    unsynced: BTreeSet<MemberId>,
}

enum ClassicState {
    Empty,
    /// Waits for the members to join again.
    PreparingRebalance {
        joined: BTreeMap<MemberId, Joined>,
        delay: Option<InitialDelay>,
    },
    /// Waits for the leader's assignment.
    CompletingRebalance {
        waiting: BTreeMap<MemberId, Parked<SyncGroupResponse>>,
    },
    Stable,
}

struct Joined {
    request: Parked<JoinGroupResponse>,
    /// The member has not been in any generation yet.
    is_new: bool,
}

/// An empty group's first rebalance goes on, a step at a time, while members keep arriving.
struct InitialDelay {
    step: Duration,
    remaining: Duration,
    member_arrived: bool,
}

impl ClassicGroup {
    pub(crate) fn new(id: GroupId) -> Self {
        let (pending, unsynced) = Default::default();
        Self {
            id,
            metadata: GroupMetadata::default(),
            phase: ClassicState::Empty,
            pending,
            unsynced,
        }
    }

    pub(crate) fn id(&self) -> &GroupId {
        &self.id
    }

    pub(crate) fn metadata(&self) -> &GroupMetadata {
        &self.metadata
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self.phase, ClassicState::Empty)
    }

    /// Takes in group metadata that is in the log. This is the only way to become Stable.
    pub(crate) fn apply(&mut self, metadata: GroupMetadata) {
        self.phase =
            if metadata.members.is_empty() { ClassicState::Empty } else { ClassicState::Stable };
        self.metadata = metadata;
    }

    /// Carries on from the log: each member has one session timeout to find this coordinator.
    pub(crate) fn resume(&mut self, max_size: usize, effects: &mut Effects) {
        self.start_missing_sessions(effects);
        if self.metadata.members.len() > max_size {
            self.rebalance("it is larger than group.max.size", effects);
        }
    }

    /// Recovers from group metadata that could not be stored.
    pub(crate) fn metadata_refused(&mut self, refused: &GroupMetadata, effects: &mut Effects) {
        tracing::warn!(
            "generation {} of group {:?} could not be stored; check the in-sync replicas and \
             max.message.bytes of __consumer_offsets",
            refused.generation,
            self.id
        );
        for (id, _) in refused.members.iter().filter(|(id, _)| !self.metadata.members.contains(id))
        {
            effects.cancel(&self.session_timer(id));
        }
        self.start_missing_sessions(effects);
        if let ClassicState::CompletingRebalance { .. } = self.phase {
            self.rebalance("its assignment could not be stored", effects);
        }
    }

    fn store(&self, metadata: GroupMetadata, effects: &mut Effects) {
        effects.write(Record::Group(self.id.clone(), Some(Box::new(metadata))));
    }

    /// The caller's id, if it is a member of the current generation.
    fn current_member(&self, caller: Caller) -> Result<MemberId, ErrorCode> {
        let id = self.metadata.members.identify(caller.member_id, caller.instance_id)?;
        if caller.generation != self.metadata.generation {
            return Err(ErrorCode::IllegalGeneration);
        }
        Ok(id)
    }
}
