//! The groups of one partition of `__consumer_offsets`, and how records and timers reach them.

use std::collections::HashMap;

use fastrand::Rng;
use klamm_coordinator::{Origin, StateMachine};
use klamm_protocol::records::TxnOutcome;
use klamm_protocol::{ErrorCode, ProducerId};

use crate::classic::ClassicGroup;
use crate::names::{GroupId, MemberId};
use crate::offsets::OffsetStore;
use crate::records::Record;
use crate::settings::Settings;

pub(crate) type Effects<'a> = klamm_coordinator::Effects<'a, Shard>;

/// A timer may outlive what it was set for, so each checks that it still matters.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Timer {
    /// A member, or one that has only been given its id, must show that it is alive.
    Session(GroupId, MemberId),
    /// The current phase of a rebalance stops waiting for members.
    Rebalance(GroupId),
    /// A group is checked for expired offsets.
    Retention(GroupId),
}

pub(crate) struct Shard {
    pub(crate) settings: Settings,
    pub(crate) rng: Rng,
    /// A group that is not here is what Kafka calls Dead. One that only stores offsets is Empty.
    pub(crate) groups: HashMap<GroupId, ClassicGroup>,
    /// Apart from the groups, because offsets stay when a group changes its protocol.
    pub(crate) offsets: OffsetStore,
}

impl Shard {
    pub(crate) fn new(settings: Settings, rng: Rng) -> Self {
        Self { settings, rng, groups: HashMap::new(), offsets: OffsetStore::default() }
    }

    /// The group that a caller claims to be a member of.
    pub(crate) fn group_of_member(&mut self, id: &str) -> Result<&mut ClassicGroup, ErrorCode> {
        self.groups.get_mut(id).ok_or(ErrorCode::UnknownMemberId)
    }

    pub(crate) fn group_or_new(&mut self, id: GroupId) -> &mut ClassicGroup {
        self.groups.entry(id).or_insert_with_key(|id| ClassicGroup::new(id.clone()))
    }

    /// Every group has this timer, from the decision that creates it.
    pub(crate) fn schedule_retention(&self, id: &GroupId, effects: &mut Effects) {
        effects.schedule(Timer::Retention(id.clone()), self.settings.retention_check_interval);
    }

    pub(crate) fn sorted_group_ids(&self) -> Vec<GroupId> {
        let mut ids: Vec<_> = self.groups.keys().cloned().collect();
        ids.sort_unstable();
        ids
    }
}

impl StateMachine for Shard {
    type Record = Record;
    type Timer = Timer;

    fn apply(&mut self, record: Record, origin: Origin) {
        match record {
            Record::Offset(group, partition, Some(offset)) => {
                let group = self.group_or_new(group).id().clone();
                self.offsets.insert(group, partition, offset, origin);
            }
            Record::Offset(group, partition, None) => self.offsets.remove(&group, &partition),
            Record::Group(group, Some(roster)) => self.group_or_new(group).apply(*roster),
            // Kafka writes this alone when a group moves to a protocol with other records.
            Record::Group(group, None) if self.offsets.has_any(&group) => {
                self.groups.insert(group.clone(), ClassicGroup::new(group));
            }
            Record::Group(group, None) => drop(self.groups.remove(&group)),
        }
    }

    fn apply_marker(&mut self, producer: ProducerId, outcome: TxnOutcome) {
        self.offsets.end_transaction(producer, outcome);
    }

    fn loaded(&mut self, effects: &mut Effects) {
        let max_size = self.settings.max_group_size;
        for id in self.sorted_group_ids() {
            self.schedule_retention(&id, effects);
            self.group_or_new(id).resume(max_size, effects);
        }
    }

    fn timer_fired(&mut self, timer: Timer, effects: &mut Effects) {
        match timer {
            Timer::Session(group, member) => {
                if let Some(group) = self.groups.get_mut(&group) {
                    group.session_expired(&member, effects);
                }
            }
            Timer::Rebalance(group) => {
                if let Some(group) = self.groups.get_mut(&group) {
                    group.rebalance_timed_out(effects);
                }
            }
            Timer::Retention(group) => self.expire_offsets(&group, effects),
        }
    }

    fn refused(&mut self, records: Vec<Record>, effects: &mut Effects) {
        for record in records {
            if let Record::Group(group, Some(roster)) = record
                && let Some(group) = self.groups.get_mut(&group)
            {
                group.roster_refused(&roster, effects);
            }
        }
    }
}
