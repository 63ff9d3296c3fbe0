//! Moves a member towards its target: first it revokes what it lost, then it gets what is free.

use std::time::Duration;

use klamm_protocol::ApiError;

use super::member::{Held, Member, Progress, Stage};
use super::{Change, ConsumerGroup, step};
use crate::assignor::{Assignment, Partition};
use crate::catalog::View;
use crate::group::Group;
use crate::names::MemberId;
use crate::shard::{Effects, Steps};

/// What a member's request has just told.
#[derive(Clone, Copy)]
pub(super) struct Report<'a> {
    /// `None` if it did not say.
    pub(super) owned: Option<&'a Assignment>,
    pub(super) resubscribed: bool,
    /// A revocation is left for the member's next request.
    pub(super) defers_revocation: bool,
}

/// What has become of a member's partitions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reconciled {
    Unchanged,
    Reassigned,
    /// It keeps them all for now, and must revoke some at its next request.
    RevocationDeferred,
}

impl Report<'_> {
    fn may_own_any(&self, partitions: &Held) -> bool {
        partitions.keys().any(|partition| self.owned.is_none_or(|owned| owned.contains(partition)))
    }
}

/// Brings each of the three epochs up to date.
pub(super) fn advance(
    steps: &mut Steps,
    group_id: &str,
    id: &MemberId,
    report: Report,
    assignment_interval: Duration,
    view: &View,
) -> Result<Reconciled, ApiError> {
    step(steps, group_id, |group, effects| {
        group.check_topics(view, effects);
        Ok(())
    })?;
    steps.decide(|shard, effects| {
        if let Some(Group::Consumer(group)) = shard.groups.get(group_id) {
            group.assign(assignment_interval, &shard.settings, view, effects);
        }
        Ok::<_, ApiError>(())
    })?;
    step(steps, group_id, |group, effects| Ok(group.reconcile(id, report, view, effects)))
}

impl ConsumerGroup {
    fn reconcile(
        &self,
        id: &MemberId,
        report: Report,
        view: &View,
        effects: &mut Effects,
    ) -> Reconciled {
        let Some(member) = self.members.get(id) else { return Reconciled::Unchanged };
        let progress = &member.progress;
        let is_outdated = || {
            progress.epoch != self.assigned.epoch
                || report.resubscribed
                || self.holds_abandoned_topic(id, member, view)
        };
        let can_move = match progress.stage {
            Stage::Stable => is_outdated(),
            Stage::Unrevoked => !report.may_own_any(&progress.revoking),
            Stage::Unreleased => is_outdated() || !self.awaits_release(id, member, view),
        };
        if !can_move {
            return Reconciled::Unchanged;
        }
        let next = self.next_progress(id, member, report, view);
        let begins_revocation =
            next.stage == Stage::Unrevoked && progress.stage != Stage::Unrevoked;
        if begins_revocation && report.defers_revocation {
            return Reconciled::RevocationDeferred;
        }
        let reassigned = !next.assigned.keys().eq(progress.assigned.keys());
        if next != *progress {
            effects.cancel(&self.rebalance_timer(id));
            self.write(Change::Progress(id.clone(), Some(Box::new(next))), effects);
        }
        if reassigned { Reconciled::Reassigned } else { Reconciled::Unchanged }
    }

    /// Whether the member holds partitions of a topic that it has given up since its target was set.
    fn holds_abandoned_topic(&self, id: &str, member: &Member, view: &View) -> bool {
        if self.assigned.epoch >= self.current.epoch {
            return false;
        }
        let wanted = self.wanted(id, member, view);
        member.progress.assigned.keys().any(|partition| !wanted.contains(partition))
    }

    /// Whether the member lacks partitions of its target, and others still hold them all.
    pub(super) fn awaits_release(&self, id: &str, member: &Member, view: &View) -> bool {
        let mut lacking = self.wanted(id, member, view);
        lacking.retain(|partition| !member.progress.assigned.contains_key(partition));
        !lacking.is_empty() && lacking.iter().all(|partition| self.members.is_held(partition))
    }

    fn next_progress(&self, id: &str, member: &Member, report: Report, view: &View) -> Progress {
        let (progress, wanted) = (&member.progress, self.wanted(id, member, view));
        let (mut assigned, lost): (Held, Held) =
            progress.assigned.iter().partition(|(partition, _)| wanted.contains(partition));
        let previous_epoch = progress.epoch;
        if report.may_own_any(&lost) {
            let (epoch, stage) = (progress.epoch, Stage::Unrevoked);
            return Progress { epoch, previous_epoch, stage, assigned, revoking: lost };
        }
        let epoch = self.assigned.epoch;
        let is_free = |partition: &Partition| {
            !self.members.is_held(partition) || progress.revoking.contains_key(partition)
        };
        assigned.extend(wanted.iter().copied().filter(is_free).map(|free| (free, epoch)));
        let stage = if assigned.len() == wanted.len() { Stage::Stable } else { Stage::Unreleased };
        Progress { epoch, previous_epoch, stage, assigned, revoking: Held::new() }
    }

    /// The member's target, less any topic that it has given up since that was set.
    fn wanted(&self, id: &str, member: &Member, view: &View) -> Assignment {
        let lists = self.topics_of(&member.profile);
        let is_subscribed = |partition: &Partition| {
            let name = view.catalog.topic_name(partition.topic);
            name.is_some_and(|name| lists.iter().any(|list| list.binary_search(&name).is_ok()))
        };
        self.target_of(id).iter().copied().filter(is_subscribed).collect()
    }
}
