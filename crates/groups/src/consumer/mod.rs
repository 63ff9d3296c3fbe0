//! The consumer protocol (KIP-848), in which the coordinator assigns and nobody waits for the rest.
//!
//! Three epochs chase each other, and a heartbeat moves along whichever of them is behind:
//!
//! ```text
//! group epoch        grows when members, subscriptions or topics change     membership, topics
//! assignment epoch   catches up when the assignor has set new targets       target
//! member epoch       catches up when the member has revoked what it lost    reconcile
//! ```
//!
//! A member is given a partition only once nobody else holds it. All of this is in the log, so a
//! new coordinator carries on in the middle of a rebalance.

mod admission;
mod classic_members;
mod describe;
mod embedded;
mod heartbeat;
mod member;
mod members;
mod membership;
mod migration;
mod offsets;
mod reconcile;
mod regex;
mod target;
mod topics;

use std::collections::{BTreeMap, HashMap};

use klamm_protocol::{ApiError, Timestamp, TopicName};

pub(crate) use self::admission::Heartbeat;
pub(crate) use self::classic_members::join as join_classic_member;
pub(crate) use self::embedded::CONSUMER;
pub(crate) use self::heartbeat::{Heard, heartbeat};
pub(crate) use self::member::{ClassicProfile, Held, Profile, Progress, Stage};
use self::members::Members;
pub(crate) use self::regex::Matches;
use crate::assignor::Assignment;
use crate::names::{GroupId, MemberId, Text};
use crate::records::Record;
use crate::shard::{Effects, Steps};

/// No member has epoch 0, which asks to join, even before its group's first assignment.
const FIRST_EPOCH: i32 = 1;

pub(crate) struct ConsumerGroup {
    id: GroupId,
    current: GroupEpoch,
    assigned: AssignmentEpoch,
    members: Members,
    targets: HashMap<MemberId, Assignment>,
    regexes: BTreeMap<Text, Resolved>,
    /// The version of the catalog that `current.topics_hash` is known to hold for. Not stored.
    topics_checked: Option<i64>,
    /// The log has just refused this group's classic form. Not stored.
    downgrade_refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupEpoch {
    pub(crate) epoch: i32,
    /// Of the ids and sizes of the subscribed topics.
    pub(crate) topics_hash: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AssignmentEpoch {
    pub(crate) epoch: i32,
    pub(crate) at: Timestamp,
}

struct Resolved {
    topics: Box<[TopicName]>,
    /// The catalog's version and the time when these were last found to be right. Not stored.
    checked: Option<(i64, Timestamp)>,
}

/// What one record says of a group. `None` is a tombstone.
#[derive(Debug, PartialEq)]
pub(crate) enum Change {
    Epoch(Option<GroupEpoch>),
    /// The tombstone of the list of topics that Kafka 4.0 kept, in place of their hash.
    TopicListGone,
    Profile(MemberId, Option<Box<Profile>>),
    AssignmentEpoch(Option<AssignmentEpoch>),
    Target(MemberId, Option<Assignment>),
    Progress(MemberId, Option<Box<Progress>>),
    Regex(Text, Option<Matches>),
}

impl Change {
    pub(crate) fn is_tombstone(&self) -> bool {
        matches!(
            self,
            Self::Epoch(None)
                | Self::TopicListGone
                | Self::Profile(_, None)
                | Self::AssignmentEpoch(None)
                | Self::Target(_, None)
                | Self::Progress(_, None)
                | Self::Regex(_, None)
        )
    }
}

impl ConsumerGroup {
    pub(crate) fn new(id: GroupId) -> Self {
        Self {
            id,
            current: GroupEpoch { epoch: FIRST_EPOCH, topics_hash: 0 },
            assigned: AssignmentEpoch { epoch: FIRST_EPOCH, at: Timestamp(0) },
            members: Members::default(),
            targets: HashMap::new(),
            regexes: BTreeMap::new(),
            topics_checked: None,
            downgrade_refused: false,
        }
    }

    pub(crate) fn id(&self) -> &GroupId {
        &self.id
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.len() == 0
    }

    /// Compaction keeps the last record of each key, so they may come in any order.
    pub(crate) fn apply(&mut self, change: Change) {
        if let Change::Profile(..) | Change::Regex(..) = change {
            self.topics_checked = None;
        }
        match change {
            Change::Epoch(epoch) => self.current = epoch.unwrap_or(self.current),
            Change::AssignmentEpoch(epoch) => self.assigned = epoch.unwrap_or(self.assigned),
            Change::TopicListGone => {}
            Change::Profile(id, Some(profile)) => self.members.set_profile(id, *profile),
            Change::Profile(id, None) => self.members.remove(&id),
            Change::Progress(id, Some(progress)) => self.members.set_progress(id, *progress),
            Change::Progress(id, None) => self.members.clear_progress(id),
            Change::Target(id, Some(target)) => drop(self.targets.insert(id, target)),
            Change::Target(id, None) => drop(self.targets.remove(&id)),
            Change::Regex(regex, Some(Matches { topics, .. })) => {
                self.regexes.insert(regex, Resolved { topics, checked: None });
            }
            Change::Regex(regex, None) => drop(self.regexes.remove(&regex)),
        }
    }

    /// Writes the tombstones of the whole group, in the order that Kafka insists on.
    pub(crate) fn erase(&self, effects: &mut Effects) {
        for (id, _) in self.members.sorted() {
            self.erase_member(id, effects);
        }
        self.write(Change::AssignmentEpoch(None), effects);
        for regex in self.regexes.keys() {
            self.write(Change::Regex(regex.clone(), None), effects);
        }
        self.write(Change::TopicListGone, effects);
        self.write(Change::Epoch(None), effects);
    }

    fn erase_member(&self, id: &MemberId, effects: &mut Effects) {
        self.write(Change::Progress(id.clone(), None), effects);
        self.write(Change::Target(id.clone(), None), effects);
        self.write(Change::Profile(id.clone(), None), effects);
    }

    fn write(&self, change: Change, effects: &mut Effects) {
        effects.write(Record::Consumer(self.id.clone(), change));
    }

    fn target_of(&self, id: &str) -> &Assignment {
        static NOTHING: Assignment = Assignment::new();
        self.targets.get(id).unwrap_or(&NOTHING)
    }
}

/// Makes one of a request's decisions about a consumer group.
fn step<T>(
    steps: &mut Steps,
    group_id: &str,
    decision: impl FnOnce(&mut ConsumerGroup, &mut Effects) -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    steps.decide(|shard, effects| decision(shard.consumer_group(group_id)?, effects))
}
