//! A group's members, with the indexes that spare a heartbeat from looking at any but its own.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use klamm_protocol::{ApiError, ErrorCode, TopicName};

use super::member::{Member, Profile};
use crate::assignor::Partition;
use crate::classic::Protocol;
use crate::membership::MemberProgress;
use crate::names::{InstanceId, MemberId, Text};

#[derive(Default)]
pub(super) struct Members {
    by_id: HashMap<MemberId, Member>,
    by_instance: HashMap<InstanceId, MemberId>,
    /// Counted, because a compacted log may name a partition's next owner before its release.
    holders: Counts<Partition>,
    topics: Counts<TopicName>,
    regexes: Counts<Text>,
    protocols: Counts<Text>,
    classic: usize,
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn classic_len(&self) -> usize {
        self.classic
    }

    pub(super) fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    /// In no order, for a question whose answer does not depend on one.
    pub(super) fn values(&self) -> impl Iterator<Item = &Member> {
        self.by_id.values()
    }

    pub(super) fn sorted(&self) -> Vec<(&MemberId, &Member)> {
        let mut members: Vec<_> = self.by_id.iter().collect();
        members.sort_unstable_by_key(|&(id, _)| id);
        members
    }

    pub(super) fn of_instance(&self, instance: &str) -> Option<(&MemberId, &Member)> {
        self.by_id.get_key_value(self.by_instance.get(instance)?)
    }

    /// Checks that `id` is a member, and that no later run of its instance has replaced it.
    pub(super) fn identify(
        &self,
        group_id: &str,
        id: &str,
        instance: Option<&str>,
    ) -> Result<(&MemberId, &Member), ApiError> {
        let unknown = |message| ApiError::new(ErrorCode::UnknownMemberId, message);
        let Some(instance) = instance else {
            let found = self.by_id.get_key_value(id);
            return found.ok_or_else(|| {
                unknown(format!("Member {id:.1000} is not a member of group {group_id:.1000}."))
            });
        };
        match self.of_instance(instance) {
            Some((owner, member)) if **owner == *id => Ok((owner, member)),
            Some((owner, _)) => Err(ApiError::new(
                ErrorCode::FencedInstanceId,
                format!(
                    "Static member {id:.1000} with instance id {instance:.1000} was fenced by \
                     member {:.1000}.",
                    &**owner
                ),
            )),
            None => Err(unknown(format!("Instance id {instance:.1000} is unknown."))),
        }
    }

    pub(super) fn is_held(&self, partition: &Partition) -> bool {
        self.holders.0.contains_key(partition)
    }

    /// The topics that any member names, in no order.
    pub(super) fn named_topics(&self) -> impl Iterator<Item = &TopicName> {
        self.topics.0.keys()
    }

    pub(super) fn use_regex(&self, regex: &str) -> bool {
        self.regexes.0.contains_key(regex)
    }

    /// Whether every classic member supports one of `protocols`.
    pub(super) fn share_any(&self, protocols: &[Protocol]) -> bool {
        let supporters = |name| self.protocols.0.get(name).copied().unwrap_or(0);
        protocols.iter().any(|protocol| supporters(&protocol.name) == self.classic)
    }

    pub(super) fn set_profile(&mut self, id: MemberId, profile: Profile) {
        let progress = self.take(&id).progress;
        if let Some(instance) = &profile.instance_id {
            self.by_instance.insert(instance.clone(), id.clone());
        }
        self.topics.add(profile.topics.iter());
        self.regexes.add([&profile.regex]);
        self.protocols.add(protocol_names(&profile));
        self.classic += usize::from(profile.classic.is_some());
        self.by_id.insert(id, Member { profile, progress });
    }

    pub(super) fn set_progress(&mut self, id: MemberId, progress: MemberProgress) {
        let member = self.by_id.entry(id).or_insert_with(|| {
            self.regexes.add([&Text::default()]);
            Member::default()
        });
        self.holders.subtract(member.progress.held());
        self.holders.add(progress.held());
        member.progress = progress;
    }

    pub(super) fn clear_progress(&mut self, id: MemberId) {
        if self.by_id.contains_key(&id) {
            self.set_progress(id, MemberProgress::default());
        }
    }

    pub(super) fn remove(&mut self, id: &MemberId) {
        let member = self.take(id);
        self.holders.subtract(member.progress.held());
    }

    /// Takes a member out of every index but that of the partitions.
    fn take(&mut self, id: &MemberId) -> Member {
        let Some(member) = self.by_id.remove(id) else { return Member::default() };
        let profile = &member.profile;
        if let Some(instance) = &profile.instance_id
            && self.by_instance.get(instance) == Some(id)
        {
            self.by_instance.remove(instance);
        }
        self.topics.subtract(profile.topics.iter());
        self.regexes.subtract([&profile.regex]);
        self.protocols.subtract(protocol_names(profile));
        self.classic -= usize::from(profile.classic.is_some());
        member
    }
}

fn protocol_names(profile: &Profile) -> impl Iterator<Item = &Text> {
    profile.classic.iter().flat_map(|classic| classic.protocols.iter().map(|it| &it.name))
}

/// How many members have each key. No count is zero.
struct Counts<K>(HashMap<K, usize>);

impl<K> Default for Counts<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Clone + Eq + Hash + 'static> Counts<K> {
    fn add<'a>(&mut self, keys: impl IntoIterator<Item = &'a K>) {
        keys.into_iter().for_each(|key| *self.0.entry(key.clone()).or_default() += 1);
    }

    fn subtract<'a>(&mut self, keys: impl IntoIterator<Item = &'a K>) {
        for key in keys {
            if let Entry::Occupied(mut count) = self.0.entry(key.clone()) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }
}
