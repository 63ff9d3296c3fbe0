//! A group's members, indexed by instance id and by the protocols they support.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::ErrorCode;

use crate::memory::Charge;
use crate::names::{InstanceId, MemberId, Text};

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) instance_id: Option<InstanceId>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    pub(crate) timeouts: Timeouts,
    /// In order of preference, with no name twice.
    pub(crate) protocols: Arc<[Protocol]>,
    pub(crate) assignment: Bytes,
    /// A member that was loaded from the log has none.
    pub(crate) charge: Option<Charge>,
}

/// An assignor that a member supports, and what the member tells it. Both are opaque here.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Protocol {
    pub(crate) name: Text,
    pub(crate) metadata: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    pub(crate) session: Duration,
    pub(crate) rebalance: Duration,
}

impl Timeouts {
    /// The oldest requests and records have no rebalance timeout, and use the session's.
    pub(crate) fn from_millis(session: i32, rebalance: i32) -> Option<Self> {
        let duration = |millis| u64::try_from(millis).ok().map(Duration::from_millis);
        let session = duration(session)?;
        Some(Self { session, rebalance: duration(rebalance).unwrap_or(session) })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Members {
    by_id: BTreeMap<MemberId, Member>,
    by_instance: BTreeMap<InstanceId, MemberId>,
    supporters: BTreeMap<Text, usize>,
}

impl Members {
    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&MemberId, &Member)> {
        self.by_id.iter()
    }

    pub(super) fn contains(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    pub(super) fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub(super) fn of_instance(&self, instance: &str) -> Option<&MemberId> {
        self.by_instance.get(instance)
    }

    /// Checks that `id` is a member, and that no later run of its instance has replaced it.
    pub(super) fn identify(&self, id: &str, instance: Option<&str>) -> Result<MemberId, ErrorCode> {
        let found = match instance {
            Some(instance) => self.of_instance(instance),
            None => self.by_id.get_key_value(id).map(|(id, _)| id),
        };
        match found {
            Some(found) if **found == *id => Ok(found.clone()),
            Some(_) => Err(ErrorCode::FencedInstanceId),
            None => Err(ErrorCode::UnknownMemberId),
        }
    }

    pub(crate) fn insert(&mut self, id: MemberId, member: Member) {
        self.remove(&id);
        if let Some(instance) = &member.instance_id {
            self.by_instance.insert(instance.clone(), id.clone());
        }
        for protocol in member.protocols.iter() {
            *self.supporters.entry(protocol.name.clone()).or_default() += 1;
        }
        self.by_id.insert(id, member);
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        if let Some(instance) = &member.instance_id {
            self.by_instance.remove(instance);
        }
        for protocol in member.protocols.iter() {
            match self.supporters.get_mut(&protocol.name) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.supporters.remove(&protocol.name)),
            }
        }
        Some(member)
    }

    pub(super) fn assign(&mut self, assignment_of: impl Fn(&str) -> Bytes) {
        for (id, member) in &mut self.by_id {
            member.assignment = assignment_of(id);
        }
    }

    /// The longest time that any member may need to join again.
    pub(super) fn rebalance_timeout(&self) -> Duration {
        self.by_id.values().map(|member| member.timeouts.rebalance).max().unwrap_or_default()
    }

    /// The first of `protocols` that every member supports.
    pub(super) fn first_common<'a>(&self, protocols: &'a [Protocol]) -> Option<&'a Text> {
        let mut names = protocols.iter().map(|protocol| &protocol.name);
        names.find(|&name| self.supporters.get(name).copied().unwrap_or(0) == self.len())
    }

    /// Each member votes for its favourite among the common protocols. A tie goes by name.
    pub(crate) fn elect_protocol(&self) -> Option<Text> {
        let mut votes = BTreeMap::<&Text, usize>::new();
        for name in self.by_id.values().filter_map(|member| self.first_common(&member.protocols)) {
            *votes.entry(name).or_default() += 1;
        }
        votes.into_iter().min_by_key(|&(_, votes)| Reverse(votes)).map(|(name, _)| name.clone())
    }
}
