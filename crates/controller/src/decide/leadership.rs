//! Who should lead a partition, and who may stay in its ISR.

use std::cmp::Reverse;

use klamm_metadata::{
    Change, ClusterImage, EligibilityBasis, Leadership, LogEnd, Partition, PartitionState, Topic,
};
use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

use super::Rules;

/// One partition, with all that a decision about it depends on.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub(crate) image: &'a ClusterImage,
    pub(crate) topic: &'a Topic,
    pub(crate) partition: &'a Partition,
    pub(crate) rules: Rules,
}

/// What an election gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Risk {
    /// Every replica that was known to be complete has crashed since.
    LongestLog,
    Unclean,
}

impl Case<'_> {
    /// The state that the partition should have, if it has another.
    pub(crate) fn repair(&self) -> Option<(Leadership, Option<Risk>)> {
        let Some(state) = &self.partition.state else {
            return self.first_state().map(|first| (first, None));
        };
        let mut next = state.under(self.basis());
        let isr = self.surviving_isr(state);
        if isr != next.isr {
            next.set_isr(isr);
        }
        next.keep_eligible(|&id| self.may_be_complete(id));
        let mut risk = None;
        if !next.leader.is_some_and(|leader| next.isr.contains(&leader)) {
            next.leader = None;
            risk = self.elect(&mut next);
        }
        if (next.leader, &next.isr) != (state.leader, &state.isr) {
            next.leader_epoch = following(state.leader_epoch);
        }
        (!state.is(&next)).then_some((next, risk))
    }

    /// The state with the preferred replica leading, if it can and does not yet.
    pub(crate) fn prefer(&self) -> Option<Leadership> {
        let state = self.partition.state.as_ref()?;
        let preferred = self.partition.replicas[0];
        let can_lead = state.isr.contains(&preferred) && self.is_candidate(preferred);
        (can_lead && state.leader != Some(preferred)).then(|| Leadership {
            leader: Some(preferred),
            leader_epoch: following(state.leader_epoch),
            ..state.under(self.basis())
        })
    }

    pub(crate) fn write(&self, next: &Leadership) -> Change {
        Change::set_state(self.image, self.topic, self.partition, next)
    }

    pub(crate) fn basis(&self) -> EligibilityBasis {
        self.image.eligibility_basis(self.topic, self.partition, self.rules.min_isr)
    }

    /// Every replica of a new partition is empty, so each that is running is in sync.
    fn first_state(&self) -> Option<Leadership> {
        let isr: Vec<_> = self.candidates().collect();
        let leader = *isr.first().filter(|_| !self.partition.is_malformed)?;
        Some(Leadership {
            leader: Some(leader),
            leader_epoch: LeaderEpoch(0),
            isr,
            eligible: Vec::new(),
            lapsed: Vec::new(),
            basis: self.basis(),
        })
    }

    /// A stopping leader stays for as long as no other replica can take over.
    fn surviving_isr(&self, state: &PartitionState) -> Vec<BrokerId> {
        let mut isr: Vec<_> =
            state.isr.iter().copied().filter(|&id| self.is_candidate(id)).collect();
        if isr.is_empty() {
            isr.extend(state.leader.filter(|&leader| self.serves(leader)));
        }
        isr
    }

    /// A broker that comes back without a clean stop may have lost what it had not flushed. An
    /// only replica is as complete as any there is.
    fn may_be_complete(&self, id: BrokerId) -> bool {
        let broker = self.image.broker(id);
        let has_crashed = broker.is_some_and(|broker| broker.awaits_admission && !broker.is_intact);
        self.partition.replicas == [id] || (self.partition.replicas.contains(&id) && !has_crashed)
    }

    fn elect(&self, next: &mut Leadership) -> Option<Risk> {
        if let Some(in_sync) = self.candidates().find(|id| next.isr.contains(id)) {
            next.leader = Some(in_sync);
            return None;
        }
        let (leader, risk) = self.outside_isr(next)?;
        next.set_isr(vec![leader]);
        next.leader = Some(leader);
        if risk.is_some() {
            // What the others hold beyond the new leader's log is about to be truncated.
            next.eligible.clear();
        }
        if risk == Some(Risk::Unclean) {
            next.lapsed.clear();
        }
        risk
    }

    fn outside_isr(&self, next: &Leadership) -> Option<(BrokerId, Option<Risk>)> {
        let replicas = self.partition.replicas.as_slice();
        let complete = if replicas.len() == 1 { replicas } else { &next.eligible };
        if let Some(&eligible) = complete.iter().find(|&&id| self.is_candidate(id)) {
            return Some((eligible, None));
        }
        let all_have_answered = replicas.iter().all(|&id| self.log_end(id).is_some());
        if complete.is_empty() && all_have_answered {
            let sound = replicas.iter().filter(|&&id| !self.may_have_diverged(id, &next.lapsed));
            let longest = sound.map(|&id| self.log_length(id)).max()?;
            if let Some(leader) = self.candidates().find(|&id| self.log_length(id) == longest) {
                return Some((leader, Some(Risk::LongestLog)));
            }
        }
        let best_left = self.candidates().min_by_key(|&id| Reverse(self.log_length(id)));
        best_left.filter(|_| self.rules.allows_unclean).map(|id| (id, Some(Risk::Unclean)))
    }

    /// Whether a replica that was out of sync ends in another epoch than the best `lapsed`. It may
    /// have led that epoch alone, and its successor then have committed older records in place of
    /// those. It is believed if that epoch had no successor, or if it goes further than the best
    /// and either's watermark shows that the best has lost committed records.
    fn may_have_diverged(&self, id: BrokerId, lapsed: &[BrokerId]) -> bool {
        let best = lapsed.iter().copied().max_by_key(|&id| self.log_length(id));
        let (Some(own), Some(best)) = (self.log_end(id), best.and_then(|id| self.log_end(id)))
        else {
            return false;
        };
        let ends_in_final_epoch = own.last_epoch.map(following) == Some(own.leader_epoch);
        let committed = own.high_watermark.max(best.high_watermark);
        let mends_a_loss = own.end_offset > best.end_offset && committed > Some(best.end_offset);
        !lapsed.contains(&id)
            && own.last_epoch != best.last_epoch
            && best.end_offset > Offset(0)
            && own.high_watermark.is_some()
            && !ends_in_final_epoch
            && !mends_a_loss
    }

    /// Only an answer to the current leaderless state counts, since no log grows during that.
    fn log_end(&self, id: BrokerId) -> Option<&LogEnd> {
        let state = self.partition.state.as_ref().filter(|state| state.leader.is_none())?;
        let broker = self.image.broker(id).filter(|_| self.serves(id))?;
        let end = broker.log_end(self.topic.id, self.partition.index)?;
        (end.leader_epoch == state.leader_epoch).then_some(end)
    }

    /// A later epoch beats a greater offset, which may be a tail that was never committed. A log
    /// emptied by retention has no epoch, and beats any that holds only what it has deleted.
    fn log_length(&self, id: BrokerId) -> impl Ord + use<> {
        let ends = self.partition.replicas.iter().filter_map(|&id| self.log_end(id));
        let deleted = ends.filter(|end| end.last_epoch.is_none()).map(|end| end.end_offset).max();
        let epoch = |end: &LogEnd| end.last_epoch.filter(|_| Some(end.end_offset) > deleted);
        self.log_end(id).map(|end| (epoch(end), end.end_offset, end.last_epoch.is_none()))
    }

    /// The replicas that may be elected, in the order of the assignment.
    fn candidates(&self) -> impl Iterator<Item = BrokerId> {
        self.partition.replicas.iter().copied().filter(|&id| self.is_candidate(id))
    }

    fn is_candidate(&self, id: BrokerId) -> bool {
        let broker = self.image.broker(id).filter(|_| self.partition.replicas.contains(&id));
        broker.is_some_and(|broker| broker.is_candidate(self.topic.id, self.partition.index))
    }

    fn serves(&self, id: BrokerId) -> bool {
        let broker = self.image.broker(id).filter(|_| self.partition.replicas.contains(&id));
        broker.is_some_and(|broker| broker.serves(self.topic.id, self.partition.index))
    }
}

pub(super) fn following(epoch: LeaderEpoch) -> LeaderEpoch {
    LeaderEpoch(epoch.0.saturating_add(1))
}
