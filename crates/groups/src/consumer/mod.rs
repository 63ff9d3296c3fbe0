//! The consumer protocol (KIP-848), in which the coordinator assigns and nobody waits for the rest.
//!
//! It follows the epochs of [`crate::membership`]: `lifecycle` and `topics` raise the group epoch,
//! `target` the assignment epoch, and `reconcile` a member's epoch. All three are in the log, so a
//! new coordinator carries on in the middle of a rebalance.

mod admission;
mod change;
mod classic_members;
mod describe;
mod embedded;
mod heartbeat;
mod lifecycle;
mod member;
mod members;
mod migration;
mod offsets;
mod reconcile;
mod regex;
mod step;
mod target;
mod topics;

use std::collections::{BTreeMap, HashMap};

use klamm_protocol::{Timestamp, TopicName};

pub(crate) use self::admission::Heartbeat;
pub(crate) use self::change::{Change, Matches};
pub(crate) use self::classic_members::join as join_classic_member;
pub(crate) use self::embedded::CONSUMER;
pub(crate) use self::heartbeat::{HeartbeatOutcome, heartbeat};
pub(crate) use self::member::{ClassicProfile, Profile};
use self::members::Members;
use crate::assignor::Assignment;
use crate::effects::Effects;
use crate::membership::{AssignmentEpoch, FIRST_EPOCH, GroupEpoch};
use crate::names::{GroupId, MemberId, Text};
use crate::records::Record;

pub(crate) struct ConsumerGroup {
    id: GroupId,
    current: GroupEpoch,
    assigned: AssignmentEpoch,
    members: Members,
    targets: HashMap<MemberId, Assignment>,
    regexes: BTreeMap<Text, ResolvedRegex>,
    /// The version of the catalog that `current.topics_hash` is known to hold for. Not stored.
    topics_checked: Option<i64>,
    /// The log has just refused this group's classic form. Not stored.
    downgrade_refused: bool,
}

struct ResolvedRegex {
    topics: Box<[TopicName]>,
    /// The catalog's version and the time when these were last found to be right. Not stored.
    checked: Option<(i64, Timestamp)>,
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
                self.regexes.insert(regex, ResolvedRegex { topics, checked: None });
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
