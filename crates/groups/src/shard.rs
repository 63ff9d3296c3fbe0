//! The groups of one partition of `__consumer_offsets`, and how records and timers reach them.

use std::collections::HashMap;

use fastrand::Rng;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use klamm_coordinator::{Origin, StateMachine};
use klamm_protocol::records::TxnOutcome;
use klamm_protocol::{ApiError, ErrorCode, ProducerId};

use crate::catalog::LatestView;
use crate::classic::{ClassicGroup, Roster};
use crate::consumer::{Change, ConsumerGroup};
use crate::group::Group;
use crate::names::{GroupId, MemberId};
use crate::offsets::OffsetStore;
use crate::records::Record;
use crate::settings::Settings;

pub(crate) type Effects<'a> = klamm_coordinator::Effects<'a, Shard>;
pub(crate) type Steps<'a> = klamm_coordinator::Steps<'a, Shard>;

/// A timer may outlive what it was set for, so each checks that it still matters.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Timer {
    /// A member, or one that has only been given its id, must show that it is alive.
    Session(GroupId, MemberId),
    /// The current phase of a classic rebalance stops waiting for members.
    Rebalance(GroupId),
    /// A member of a consumer group must have done its part in a rebalance.
    MemberRebalance(GroupId, MemberId),
    /// A member leaves the classic group that its leaving has made.
    Departure(GroupId, MemberId),
    /// A group is checked for expired offsets.
    Retention(GroupId),
}

pub(crate) struct Shard {
    pub(crate) settings: Settings,
    pub(crate) rng: Rng,
    pub(crate) view: LatestView,
    /// A group that is not here is what Kafka calls Dead. One that only stores offsets is Empty.
    pub(crate) groups: HashMap<GroupId, Group>,
    /// Apart from the groups, because offsets stay when a group changes its protocol.
    pub(crate) offsets: OffsetStore,
}

impl Shard {
    pub(crate) fn new(settings: Settings, rng: Rng, view: LatestView) -> Self {
        Self { settings, rng, view, groups: HashMap::new(), offsets: OffsetStore::default() }
    }

    pub(crate) fn classic_group(&self, id: &str) -> Result<&ClassicGroup, ApiError> {
        match self.groups.get(id) {
            Some(Group::Classic(group)) => Ok(group),
            Some(Group::Consumer(_)) => Err(not_found(id, "is not a classic group")),
            None => Err(not_found(id, "not found")),
        }
    }

    pub(crate) fn consumer_group(&mut self, id: &str) -> Result<&mut ConsumerGroup, ApiError> {
        match self.groups.get_mut(id) {
            Some(Group::Consumer(group)) => Ok(group),
            Some(Group::Classic(_)) => Err(not_found(id, "is not a consumer group")),
            None => Err(not_found(id, "not found")),
        }
    }

    pub(crate) fn group_or_new(&mut self, id: GroupId) -> &mut Group {
        self.groups.entry(id).or_insert_with_key(|id| Group::new(id.clone()))
    }

    /// Offsets that outlast their group, as when it changes protocol, keep an empty one alive.
    fn forget(&mut self, id: GroupId) {
        self.groups.remove(&id);
        if self.offsets.has_any(&id) {
            self.group_or_new(id);
        }
    }

    fn apply_roster(&mut self, id: GroupId, roster: Option<Box<Roster>>) {
        match (self.groups.get_mut(&id), roster) {
            (Some(Group::Classic(group)), Some(roster)) => group.apply(*roster),
            (Some(Group::Classic(_)), None) => self.forget(id),
            (_, Some(roster)) => {
                let mut group = Box::new(ClassicGroup::new(id.clone()));
                group.apply(*roster);
                self.groups.insert(id, Group::Classic(group));
            }
            (_, None) => {}
        }
    }

    fn apply_change(&mut self, id: GroupId, change: Change) {
        match (self.groups.get_mut(&id), change) {
            (Some(Group::Consumer(_)), Change::Epoch(None)) => self.forget(id),
            (Some(Group::Consumer(group)), change) => group.apply(change),
            (_, change) if change.is_tombstone() => {}
            (_, change) => {
                let mut group = Box::new(ConsumerGroup::new(id.clone()));
                group.apply(change);
                self.groups.insert(id, Group::Consumer(group));
            }
        }
    }

    /// Every group has this timer, from the decision that creates it.
    pub(crate) fn schedule_retention(&self, id: &GroupId, effects: &mut Effects) {
        effects.schedule(Timer::Retention(id.clone()), self.settings.retention_check_interval);
    }

    fn sorted_group_ids(&self) -> Vec<GroupId> {
        let mut ids: Vec<_> = self.groups.keys().cloned().collect();
        ids.sort_unstable();
        ids
    }
}

fn not_found(id: &str, reason: &str) -> ApiError {
    ApiError::new(ErrorCode::GroupIdNotFound, format!("Group {id:.1000} {reason}."))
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
            Record::Group(group, roster) => self.apply_roster(group, roster),
            Record::Consumer(group, change) => self.apply_change(group, change),
        }
    }

    fn apply_marker(&mut self, producer: ProducerId, outcome: TxnOutcome) {
        self.offsets.end_transaction(producer, outcome);
    }

    fn loaded(&mut self, effects: &mut Effects) {
        let (max_size, view) = (self.settings.max_group_size, self.view.get());
        for id in self.sorted_group_ids() {
            self.schedule_retention(&id, effects);
            match self.group_or_new(id) {
                Group::Classic(group) => group.resume(max_size, effects),
                Group::Consumer(group) => group.resume(&view, effects),
            }
        }
    }

    fn timer_fired(&mut self, timer: Timer, effects: &mut Effects) {
        let (Timer::Session(id, _)
        | Timer::Rebalance(id)
        | Timer::MemberRebalance(id, _)
        | Timer::Departure(id, _)
        | Timer::Retention(id)) = &timer;
        let Some(group) = self.groups.get_mut(id) else { return };
        match (timer, group) {
            (Timer::Retention(id), _) => self.expire_offsets(&id, effects),
            (Timer::Departure(group, id), _) => {
                let leaver = MemberIdentity::default().with_member_id(id.to_wire());
                self.leave(&group, &[leaver], effects);
            }
            (Timer::Session(_, id), Group::Classic(group)) => group.session_expired(&id, effects),
            (Timer::Rebalance(_), Group::Classic(group)) => group.rebalance_timed_out(effects),
            (Timer::Session(_, id), Group::Consumer(group)) => {
                group.session_expired(id, &self.settings, &self.view.get(), effects);
            }
            (Timer::MemberRebalance(_, id), Group::Consumer(group)) => {
                group.rebalance_timed_out(id, &self.settings, &self.view.get(), effects);
            }
            // The group has changed its protocol since.
            (Timer::Rebalance(_) | Timer::MemberRebalance(..), _) => {}
        }
    }

    fn refused(&mut self, records: Vec<Record>, effects: &mut Effects) {
        for record in records {
            let Record::Group(id, Some(roster)) = record else { continue };
            match self.groups.get_mut(&id) {
                Some(Group::Classic(group)) => group.roster_refused(&roster, effects),
                Some(Group::Consumer(group)) => group.roster_refused(),
                None => {}
            }
        }
    }
}
