//! The part of a group that is stored.

use bytes::Bytes;
use klamm_protocol::Timestamp;

use super::{Member, Members};
use crate::names::{MemberId, Text};

#[derive(Clone, Debug, Default)]
pub(crate) struct GroupMetadata {
    /// Such as "consumer" or "connect". Empty in a group that has only ever stored offsets.
    pub(crate) protocol_type: Text,
    pub(crate) generation: i32,
    /// The assignor that this generation chose.
    pub(crate) protocol: Option<Text>,
    pub(crate) leader: Option<MemberId>,
    /// When this generation began.
    pub(crate) since: Option<Timestamp>,
    pub(crate) members: Members,
}

impl GroupMetadata {
    pub(crate) fn is_leader(&self, id: &str) -> bool {
        self.leader.as_deref() == Some(id)
    }

    /// What a member sent for the chosen protocol.
    pub(crate) fn subscription<'a>(&self, member: &'a Member) -> Option<&'a Bytes> {
        let chosen = self.protocol.as_ref()?;
        let protocol = member.protocols.iter().find(|protocol| protocol.name == *chosen)?;
        Some(&protocol.metadata)
    }

    /// A member has joined again as `old`, or has restarted and now has a `new` id. It brings its
    /// protocols and timeouts, and keeps the rest.
    pub(super) fn update(&mut self, old: &MemberId, new: MemberId, joining: Member) {
        let Some(member) = self.members.remove(old) else { return };
        if self.is_leader(old) {
            self.leader = Some(new.clone());
        }
        let Member { protocols, timeouts, charge, .. } = joining;
        self.members.insert(new, Member { protocols, timeouts, charge, ..member });
    }

    pub(super) fn begin_generation(&mut self, leader: Option<MemberId>, now: Timestamp) {
        self.generation = self.generation.saturating_add(1);
        self.leader = leader;
        self.protocol = self.members.elect_protocol();
        self.since = Some(now);
    }
}
