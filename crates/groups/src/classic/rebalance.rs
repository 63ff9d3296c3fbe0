//! The join phase: from the start of a rebalance to the next generation.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::ErrorCode;

use super::join::refuse;
use super::{ClassicGroup, ClassicState, InitialDelay, Joined};
use crate::effects::{Effects, Timer, report_rebalance, who};
use crate::names::MemberId;

/// Keeps a rebalance timeout of zero from spinning, in a group that has to go on waiting.
const MIN_EXTENSION: Duration = Duration::from_secs(1);

impl ClassicGroup {
    pub(super) fn start_first_rebalance(
        &mut self,
        step: Duration,
        reason: &str,
        effects: &mut Effects,
    ) {
        report_rebalance(&self.id, reason, effects);
        let remaining = self.metadata.members.rebalance_timeout().saturating_sub(step);
        let delay = Some(InitialDelay { step, remaining, member_arrived: false });
        self.phase = ClassicState::PreparingRebalance { joined: BTreeMap::new(), delay };
        effects.schedule(self.rebalance_timer(), step);
    }

    /// Has the members join again, if they are not already doing so.
    pub(super) fn rebalance(&mut self, reason: &str, effects: &mut Effects) {
        self.start_rebalance(reason, effects);
        self.complete_join_if_all_joined(effects);
    }

    /// Parks a member's JoinGroup until the next generation, starting a rebalance if need be.
    pub(super) fn await_generation(
        &mut self,
        id: MemberId,
        mut member: Joined,
        reason: &str,
        effects: &mut Effects,
    ) {
        self.start_rebalance(reason, effects);
        if let ClassicState::PreparingRebalance { joined, .. } = &mut self.phase {
            if let Some(earlier) = joined.remove(&id) {
                member.is_new = earlier.is_new;
                refuse(earlier.request, ErrorCode::RebalanceInProgress, &id, effects);
            }
            joined.insert(id, member);
        }
        self.complete_join_if_all_joined(effects);
    }

    fn start_rebalance(&mut self, reason: &str, effects: &mut Effects) {
        if let ClassicState::Empty | ClassicState::PreparingRebalance { .. } = self.phase {
            return;
        }
        report_rebalance(&self.id, reason, effects);
        let preparing = ClassicState::PreparingRebalance { joined: BTreeMap::new(), delay: None };
        if let ClassicState::CompletingRebalance { waiting } =
            mem::replace(&mut self.phase, preparing)
        {
            self.metadata.members.assign(|_| Bytes::new());
            for (id, request) in waiting {
                effects.reply(request, Err(ErrorCode::RebalanceInProgress));
                self.restart_session(&id, effects);
            }
        }
        self.unsynced.clear();
        effects.schedule(self.rebalance_timer(), self.metadata.members.rebalance_timeout());
    }

    pub(super) fn complete_join_if_all_joined(&mut self, effects: &mut Effects) {
        if let ClassicState::PreparingRebalance { joined, delay: None } = &self.phase
            && joined.len() == self.metadata.members.len()
            && self.pending.is_empty()
        {
            self.complete_join(effects);
        }
    }

    pub(crate) fn rebalance_timed_out(&mut self, effects: &mut Effects) {
        match &mut self.phase {
            ClassicState::PreparingRebalance { delay: Some(delay), .. }
                if delay.member_arrived && !delay.remaining.is_zero() =>
            {
                let extension = delay.step.min(delay.remaining);
                delay.remaining -= extension;
                delay.member_arrived = false;
                effects.schedule(self.rebalance_timer(), extension);
            }
            ClassicState::PreparingRebalance { .. } => self.complete_join(effects),
            ClassicState::CompletingRebalance { .. } | ClassicState::Stable => {
                self.remove_unsynced(effects)
            }
            ClassicState::Empty => {}
        }
    }

    fn complete_join(&mut self, effects: &mut Effects) {
        for id in self.absent_dynamic_members() {
            let reason = format!("{} is removed, as it did not rejoin in time", self.who(&id));
            report_rebalance(&self.id, &reason, effects);
            self.remove(&id, effects);
        }
        let ClassicState::PreparingRebalance { joined, .. } = &mut self.phase else { return };
        if self.metadata.members.is_empty() {
            self.become_empty(effects);
        } else if joined.is_empty() {
            // Only absent static members are left. Wait for one to return, or for their sessions.
            let extension = self.metadata.members.rebalance_timeout().max(MIN_EXTENSION);
            effects.schedule(self.rebalance_timer(), extension);
        } else {
            let joined = mem::take(joined);
            self.start_generation(joined, effects);
        }
    }

    /// A static member keeps its place through a rebalance, until its session expires.
    fn absent_dynamic_members(&self) -> Vec<MemberId> {
        let ClassicState::PreparingRebalance { joined, .. } = &self.phase else {
            return Vec::new();
        };
        let dynamic =
            self.metadata.members.iter().filter(|(_, member)| member.instance_id.is_none());
        dynamic.map(|(id, _)| id).filter(|&id| !joined.contains_key(id)).cloned().collect()
    }

    /// The group is empty even if the log refuses to say so: a coordinator that loads the old
    /// metadata will see its members time out.
    fn become_empty(&mut self, effects: &mut Effects) {
        self.metadata.begin_generation(None, effects.now());
        self.phase = ClassicState::Empty;
        effects.cancel(&self.rebalance_timer());
        self.store(self.metadata.clone(), effects);
    }

    fn start_generation(&mut self, joined: BTreeMap<MemberId, Joined>, effects: &mut Effects) {
        let incumbent = self.metadata.leader.take().filter(|leader| joined.contains_key(leader));
        let leader = incumbent.or_else(|| joined.keys().next().cloned());
        self.metadata.begin_generation(leader, effects.now());
        self.phase = ClassicState::CompletingRebalance { waiting: BTreeMap::new() };
        for (id, member) in joined {
            effects.reply(member.request, Ok(self.metadata.join_response(&id)));
        }
        for (id, _) in self.metadata.members.iter() {
            self.restart_session(id, effects);
            self.unsynced.insert(id.clone());
        }
        effects.schedule(self.rebalance_timer(), self.metadata.members.rebalance_timeout());
    }

    pub(super) fn who(&self, id: &MemberId) -> String {
        match self.metadata.members.get(id) {
            Some(member) => who(id, &member.client_id, &member.client_host),
            None => "a member that had yet to join".into(),
        }
    }

    pub(super) fn rebalance_timer(&self) -> Timer {
        Timer::Rebalance(self.id.clone())
    }
}
