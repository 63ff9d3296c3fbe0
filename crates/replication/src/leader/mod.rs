//! What a leader knows of its followers, and what follows from it: the high watermark and the ISR.
//!
//! These are decisions only. The replica feeds them events and the time, and acts on the result.

mod follower;

use std::time::Duration;

use klamm_metadata::{PartitionState, StateVersion};
use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch, Offset};
use tokio::time::Instant;

pub(crate) use follower::{Follower, FollowerFetch};

/// One leader epoch of one partition, on the broker that leads it.
pub(crate) struct Leader {
    pub(crate) epoch: LeaderEpoch,
    /// The log end offset when the epoch began. Anything below it may have been committed.
    pub(crate) epoch_start: Offset,
    id: BrokerId,
    followers: Vec<Follower>,
    isr: Vec<BrokerId>,
    version: StateVersion,
    /// An ISR that is being written, and so may already be the real one.
    proposed: Option<Vec<BrokerId>>,
}

/// A change to write to the partition's state.
#[derive(Debug, PartialEq)]
pub(crate) struct Proposal {
    pub(crate) based_on: StateVersion,
    pub(crate) isr: Vec<BrokerId>,
    pub(crate) admitted: Vec<(BrokerId, Incarnation)>,
}

/// The leader's own log and clock, at the moment of a decision.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) now: Instant,
    pub(crate) end_offset: Offset,
    pub(crate) high_watermark: Offset,
    pub(crate) max_lag: Duration,
}

impl Leader {
    pub(crate) fn new(
        id: BrokerId,
        replicas: &[BrokerId],
        state: &PartitionState,
        end_offset: Offset,
        now: Instant,
    ) -> Self {
        let mut leader = Self {
            epoch: state.leader_epoch,
            epoch_start: end_offset,
            id,
            followers: Vec::new(),
            isr: state.isr.clone(),
            version: state.version,
            proposed: None,
        };
        leader.observe(replicas, state, now);
        leader
    }

    /// Takes in the partition as the store has it, within this epoch.
    pub(crate) fn observe(&mut self, replicas: &[BrokerId], state: &PartitionState, now: Instant) {
        if state.version > self.version {
            self.version = state.version;
            self.isr.clone_from(&state.isr);
            self.proposed = None;
        }
        self.followers.retain(|follower| replicas.contains(&follower.id));
        for &id in replicas {
            if id != self.id && self.follower(id).is_none() {
                self.followers.push(Follower::new(id, self.isr.contains(&id).then_some(now)));
            }
        }
    }

    pub(crate) fn follower(&self, id: BrokerId) -> Option<&Follower> {
        self.followers.iter().find(|follower| follower.id == id)
    }

    pub(crate) fn followers(&self) -> &[Follower] {
        &self.followers
    }

    pub(crate) fn is_in_sync(&self, id: BrokerId) -> bool {
        self.isr.contains(&id)
    }

    pub(crate) fn has_min_isr(&self, min_isr: usize) -> bool {
        self.isr.len() >= min_isr
    }

    /// Notes that the log is about to grow past `end_offset`.
    pub(crate) fn before_append(&mut self, end_offset: Offset, now: impl Fn() -> Instant) {
        for follower in &mut self.followers {
            follower.before_append(end_offset, &now);
        }
    }

    pub(crate) fn on_fetch(&mut self, fetch: &FollowerFetch, end_offset: Offset, now: Instant) {
        if let Some(follower) = self.followers.iter_mut().find(|follower| follower.id == fetch.id) {
            follower.on_fetch(fetch, end_offset, now);
        }
    }

    /// The offset below which every replica that could become leader has everything.
    ///
    /// Below min ISR there is none, which keeps the replicas dropped since then electable. A
    /// follower about to join is waited for too: under steady writes it could never reach a
    /// watermark that ran ahead of it.
    pub(crate) fn high_watermark(&self, end_offset: Offset, min_isr: usize) -> Option<Offset> {
        if !self.has_min_isr(min_isr) {
            return None;
        }
        let joining = self.followers.iter().filter(|follower| follower.joining);
        let awaited = self.isr.iter().chain(self.proposed.iter().flatten());
        let awaited = awaited.chain(joining.map(|follower| &follower.id));
        awaited
            .filter(|id| **id != self.id)
            .try_fold(end_offset, |lowest, id| Some(lowest.min(self.follower(*id)?.end_offset()?)))
    }

    /// Decides whether the ISR should change. `admissible` gives the incarnation of a broker that
    /// may be in an ISR at present. One change is written at a time.
    pub(crate) fn review_isr(
        &mut self,
        moment: Moment,
        admissible: impl Fn(BrokerId) -> Option<Incarnation>,
    ) -> Option<Proposal> {
        let required = moment.high_watermark.max(self.epoch_start);
        let mut isr = self.isr.clone();
        let mut admitted = Vec::new();
        for follower in &mut self.followers {
            let keeps_up = follower.keeps_up(moment);
            if self.isr.contains(&follower.id) {
                follower.joining = false;
                isr.retain(|id| keeps_up || *id != follower.id);
                continue;
            }
            let incarnation = admissible(follower.id).filter(|it| follower.fetched_as(*it));
            follower.joining = keeps_up && incarnation.is_some();
            if follower.joining && follower.end_offset() >= Some(required) {
                isr.push(follower.id);
                admitted.extend(incarnation.map(|incarnation| (follower.id, incarnation)));
            }
        }
        if isr == self.isr || self.proposed.is_some() {
            return None;
        }
        self.proposed = Some(isr.clone());
        Some(Proposal { based_on: self.version, isr, admitted })
    }

    /// Forgets a proposal that is known never to take effect.
    pub(crate) fn on_refusal(&mut self, based_on: StateVersion) {
        if based_on == self.version {
            self.proposed = None;
        }
    }
}

#[cfg(test)]
mod tests;
