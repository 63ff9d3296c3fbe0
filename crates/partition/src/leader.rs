//! What a leader knows of its followers during one leader epoch, and who belongs in the ISR.

use std::time::Duration;

use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch, Offset};

use crate::follower::{Follower, FollowerFetch};
use crate::metadata::{AssignedReplica, PartitionMetadata};

pub struct Leader<Version> {
    id: BrokerId,
    incarnation: Incarnation,
    epoch: LeaderEpoch,
    epoch_start: Offset,
    min_isr: usize,
    max_lag: Duration,
    followers: Vec<Follower>,
    /// The ISR in the store, as of `version`.
    isr: Vec<BrokerId>,
    version: Version,
    /// An ISR that is being written, and so may be the stored one already.
    proposed_isr: Option<Vec<BrokerId>>,
    /// Followers outside the ISR that keep up, and will be proposed once they reach the watermark.
    joining: Vec<BrokerId>,
}

/// A change of the ISR, for the store.
#[derive(Debug, PartialEq)]
pub struct IsrProposal<Version> {
    pub leader: (BrokerId, Incarnation),
    pub leader_epoch: LeaderEpoch,
    pub based_on: Version,
    pub isr: Vec<BrokerId>,
    /// Each follower that joins, with the incarnation that has caught up.
    pub joining: Vec<(BrokerId, Incarnation)>,
    pub min_isr: usize,
}

impl<Version: Copy + Ord> Leader<Version> {
    pub(crate) fn new(
        id: BrokerId,
        assignment: PartitionMetadata<Version>,
        end_offset: Offset,
        now: Duration,
    ) -> Self {
        let mut leader = Self {
            id,
            incarnation: assignment.incarnation,
            epoch: assignment.leader_epoch,
            epoch_start: end_offset,
            min_isr: assignment.min_isr,
            max_lag: assignment.max_lag,
            followers: Vec::new(),
            isr: assignment.isr,
            version: assignment.version,
            proposed_isr: None,
            joining: Vec::new(),
        };
        leader.set_replicas(&assignment.replicas, now);
        leader
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    /// The log end offset when the epoch began. An earlier leader may have committed all below it.
    pub fn epoch_start(&self) -> Offset {
        self.epoch_start
    }

    pub fn followers(&self) -> &[Follower] {
        &self.followers
    }

    pub fn follower(&self, id: BrokerId) -> Option<&Follower> {
        self.followers.iter().find(|follower| follower.id() == id)
    }

    pub fn is_in_sync(&self, id: BrokerId) -> bool {
        self.isr.contains(&id)
    }

    pub fn has_min_isr(&self) -> bool {
        self.isr.len() >= self.min_isr
    }

    pub(crate) fn isr(&self) -> &[BrokerId] {
        &self.isr
    }

    pub(crate) fn proposed_isr(&self) -> &[BrokerId] {
        self.proposed_isr.as_deref().unwrap_or_default()
    }

    pub(crate) fn joining(&self) -> &[BrokerId] {
        &self.joining
    }

    pub(crate) fn id(&self) -> BrokerId {
        self.id
    }

    /// Takes in the partition as the store has it, within this epoch.
    pub(crate) fn update(&mut self, assignment: PartitionMetadata<Version>, now: Duration) {
        self.min_isr = assignment.min_isr;
        self.max_lag = assignment.max_lag;
        if assignment.version > self.version {
            for follower in &mut self.followers {
                if self.isr.contains(&follower.id()) && !assignment.isr.contains(&follower.id()) {
                    follower.on_leaving_isr();
                }
            }
            self.version = assignment.version;
            self.isr = assignment.isr;
            self.proposed_isr = None;
        }
        self.set_replicas(&assignment.replicas, now);
    }

    pub(crate) fn set_replicas(&mut self, replicas: &[AssignedReplica], now: Duration) {
        self.followers.retain(|follower| replicas.iter().any(|it| it.id == follower.id()));
        for &replica in replicas.iter().filter(|replica| replica.id != self.id) {
            match self.followers.iter_mut().find(|follower| follower.id() == replica.id) {
                Some(follower) => follower.set_replica(replica),
                None => {
                    let caught_up_at = self.isr.contains(&replica.id).then_some(now);
                    self.followers.push(Follower::new(replica, caught_up_at));
                }
            }
        }
    }

    pub(crate) fn on_append(&mut self, old_end_offset: Offset, now: Duration) {
        for follower in &mut self.followers {
            follower.on_append(old_end_offset, now);
        }
    }

    pub(crate) fn on_fetch(&mut self, fetch: FollowerFetch, end_offset: Offset, now: Duration) {
        if let Some(follower) = self.followers.iter_mut().find(|it| it.id() == fetch.id) {
            follower.on_fetch(fetch, end_offset, now);
        }
    }

    /// Decides whether the ISR should change. One change is written at a time.
    ///
    /// To join, a follower needs the start of the epoch as well as the high watermark, since a new
    /// leader's watermark lags the old one's (KAFKA-7128).
    pub(crate) fn review_isr(
        &mut self,
        high_watermark: Offset,
        end_offset: Offset,
        now: Duration,
    ) -> Option<IsrProposal<Version>> {
        let required = high_watermark.max(self.epoch_start);
        let mut isr = self.isr.clone();
        let mut joining = Vec::new();
        self.joining.clear();
        for follower in &self.followers {
            let id = follower.id();
            if !follower.keeps_up(end_offset, self.max_lag, now) {
                isr.retain(|member| *member != id);
            } else if !self.isr.contains(&id)
                && let Some(incarnation) = follower.admissible_incarnation()
            {
                self.joining.push(id);
                if follower.end_offset() >= Some(required) {
                    isr.push(id);
                    joining.push((id, incarnation));
                }
            }
        }
        if isr == self.isr || self.proposed_isr.is_some() {
            return None;
        }
        self.proposed_isr = Some(isr.clone());
        Some(IsrProposal {
            leader: (self.id, self.incarnation),
            leader_epoch: self.epoch,
            based_on: self.version,
            isr,
            joining,
            min_isr: self.min_isr,
        })
    }

    /// Forgets a proposal that is known never to take effect.
    pub(crate) fn on_refusal(&mut self, based_on: Version) {
        if based_on == self.version {
            self.proposed_isr = None;
        }
    }
}
