//! The classic protocol, in which every member joins, and then one of them assigns the work.
//!
//! ```text
//! Empty --> PreparingRebalance --> CompletingRebalance --> Stable
//!   ^          |       ^                   |                 |
//!   +----------+       +-------------------+-----------------+
//! ```
//!
//! As in Kafka, a rebalance in progress is only in memory. The log holds the [`Roster`] that each
//! one ends with, so a new coordinator finds a group Stable or Empty.

mod admission;
mod describe;
mod join;
mod members;
mod offsets;
mod rebalance;
mod roster;
mod session;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_protocol::messages::{JoinGroupResponse, SyncGroupResponse};
use klamm_coordinator::Parked;
use klamm_protocol::ErrorCode;

pub(crate) use self::admission::Join;
pub(crate) use self::join::refusal;
pub(crate) use self::members::{Member, Members, Protocol, Timeouts};
pub(crate) use self::roster::Roster;
use crate::Caller;
use crate::memory::Charge;
use crate::names::{GroupId, MemberId};
use crate::records::Record;
use crate::shard::Effects;

pub(crate) struct ClassicGroup {
    id: GroupId,
    roster: Roster,
    phase: Phase,
    /// Ids given out with `MemberIdRequired`, whose clients have yet to join with them.
    pending: BTreeMap<MemberId, Option<Charge>>,
    /// Members of this generation that have not asked for their assignment.
    unsynced: BTreeSet<MemberId>,
}

enum Phase {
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
        Self { id, roster: Roster::default(), phase: Phase::Empty, pending, unsynced }
    }

    pub(crate) fn id(&self) -> &GroupId {
        &self.id
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.roster
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self.phase, Phase::Empty)
    }

    /// Takes in a roster that is in the log. This is the only way to become Stable.
    pub(crate) fn apply(&mut self, roster: Roster) {
        self.phase = if roster.members.is_empty() { Phase::Empty } else { Phase::Stable };
        self.roster = roster;
    }

    /// Carries on from the log: each member has one session timeout to find this coordinator.
    pub(crate) fn resume(&mut self, max_size: usize, effects: &mut Effects) {
        self.start_missing_sessions(effects);
        if self.roster.members.len() > max_size {
            self.rebalance("it is larger than group.max.size", effects);
        }
    }

    /// Recovers from a roster that could not be stored.
    pub(crate) fn roster_refused(&mut self, refused: &Roster, effects: &mut Effects) {
        tracing::warn!(
            "generation {} of group {:?} could not be stored; check the in-sync replicas and \
             max.message.bytes of __consumer_offsets",
            refused.generation,
            self.id
        );
        for (id, _) in refused.members.iter().filter(|(id, _)| !self.roster.members.contains(id)) {
            effects.cancel(&self.session_timer(id));
        }
        self.start_missing_sessions(effects);
        if let Phase::CompletingRebalance { .. } = self.phase {
            self.rebalance("its assignment could not be stored", effects);
        }
    }

    fn store(&self, roster: Roster, effects: &mut Effects) {
        effects.write(Record::Group(self.id.clone(), Some(Box::new(roster))));
    }

    /// The caller's id, if it is a member of the current generation.
    fn current_member(&self, caller: Caller) -> Result<MemberId, ErrorCode> {
        let id = self.roster.members.identify(caller.member_id, caller.instance_id)?;
        if caller.generation != self.roster.generation {
            return Err(ErrorCode::IllegalGeneration);
        }
        Ok(id)
    }
}
