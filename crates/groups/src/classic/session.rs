//! How members stay and how they go: heartbeats, LeaveGroup and expired sessions.

use std::mem;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::leave_group_request::MemberIdentity;

use super::join::refuse;
use super::{ClassicGroup, ClassicState};
use crate::Caller;
use crate::effects::{Effects, Timer};
use crate::names::MemberId;

impl ClassicGroup {
    pub(crate) fn heartbeat(&self, caller: Caller, effects: &mut Effects) -> Result<(), ErrorCode> {
        self.restart_session(&self.current_member(caller)?, effects);
        match self.phase {
            ClassicState::PreparingRebalance { .. } => Err(ErrorCode::RebalanceInProgress),
            _ => Ok(()),
        }
    }

    /// Removes any number of members for the price of one rebalance.
    pub(crate) fn leave(
        &mut self,
        leavers: &[MemberIdentity],
        effects: &mut Effects,
    ) -> Vec<Result<(), ErrorCode>> {
        let mut first = None;
        let remove = |leaver| {
            let id = self.identify_leaver(leaver)?;
            first.get_or_insert_with(|| self.who(&id));
            self.remove(&id, effects);
            Ok(())
        };
        let outcomes: Vec<_> = leavers.iter().map(remove).collect();
        if let Some(first) = first {
            self.rebalance(&format!("{first} has left"), effects);
        }
        outcomes
    }

    /// An operator's tool names a static member by its instance id alone.
    fn identify_leaver(&self, leaver: &MemberIdentity) -> Result<MemberId, ErrorCode> {
        let members = &self.metadata.members;
        match (leaver.member_id.as_str(), leaver.group_instance_id.as_deref()) {
            ("", Some(instance)) => {
                members.of_instance(instance).cloned().ok_or(ErrorCode::UnknownMemberId)
            }
            (id, _) if self.pending.contains_key(id) => Ok(id.into()),
            (id, instance) => members.identify(id, instance),
        }
    }

    pub(crate) fn session_expired(&mut self, id: &MemberId, effects: &mut Effects) {
        if self.pending.remove(id).is_some() {
            self.complete_join_if_all_joined(effects);
        } else if self.metadata.members.contains(id) && !self.is_kept_waiting(id) {
            let reason = format!("{} stopped sending heartbeats", self.who(id));
            self.remove(id, effects);
            self.rebalance(&reason, effects);
        }
    }

    /// A member cannot heartbeat while its request is parked. The reply restarts its session.
    fn is_kept_waiting(&self, id: &str) -> bool {
        match &self.phase {
            ClassicState::PreparingRebalance { joined, .. } => {
                joined.get(id).is_some_and(|member| !member.is_new)
            }
            ClassicState::CompletingRebalance { waiting } => waiting.contains_key(id),
            ClassicState::Empty | ClassicState::Stable => false,
        }
    }

    pub(super) fn remove(&mut self, id: &MemberId, effects: &mut Effects) {
        self.fail_parked_request(id, ErrorCode::UnknownMemberId, effects);
        self.pending.remove(id);
        self.metadata.members.remove(id);
    }

    /// Fails a member's parked request, and stops expecting anything of it.
    pub(super) fn fail_parked_request(
        &mut self,
        id: &MemberId,
        code: ErrorCode,
        effects: &mut Effects,
    ) {
        match &mut self.phase {
            ClassicState::PreparingRebalance { joined, .. } => {
                if let Some(member) = joined.remove(id) {
                    let named = if code == ErrorCode::UnknownMemberId { "" } else { id };
                    refuse(member.request, code, named, effects);
                }
            }
            ClassicState::CompletingRebalance { waiting } => {
                if let Some(request) = waiting.remove(id) {
                    effects.reply(request, Err(code));
                }
            }
            ClassicState::Empty | ClassicState::Stable => {}
        }
        self.unsynced.remove(id);
        effects.cancel(&self.session_timer(id));
    }

    /// Has the members whose requests are parked ask again, as the group changes its protocol.
    pub(crate) fn release_parked(&mut self, effects: &mut Effects) {
        match &mut self.phase {
            ClassicState::PreparingRebalance { joined, .. } => {
                for (id, member) in mem::take(joined) {
                    refuse(member.request, ErrorCode::RebalanceInProgress, &id, effects);
                }
            }
            ClassicState::CompletingRebalance { waiting } => {
                for request in mem::take(waiting).into_values() {
                    effects.reply(request, Err(ErrorCode::RebalanceInProgress));
                }
            }
            ClassicState::Empty | ClassicState::Stable => {}
        }
    }

    pub(super) fn restart_session(&self, id: &MemberId, effects: &mut Effects) {
        if let Some(member) = self.metadata.members.get(id) {
            effects.schedule(self.session_timer(id), member.timeouts.session);
        }
    }

    pub(super) fn start_missing_sessions(&self, effects: &mut Effects) {
        for (id, member) in self.metadata.members.iter() {
            effects.schedule_if_absent(self.session_timer(id), member.timeouts.session);
        }
    }

    pub(super) fn session_timer(&self, id: &MemberId) -> Timer {
        Timer::Session(self.id.clone(), id.clone())
    }
}
