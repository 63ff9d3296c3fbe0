//! When a member of a consumer group takes its next step towards its target.

use std::time::Duration;

use klamm_protocol::ApiError;

use super::member::Member;
use super::step::step;
use super::{Change, ConsumerGroup};
use crate::assignor::{Assignment, Partition};
use crate::catalog::CatalogView;
use crate::effects::Effects;
use crate::group::Group;
use crate::membership::{MemberState, may_own_any, next_progress};
use crate::names::MemberId;
use crate::shard::Steps;

/// What a member's request says about its partitions.
#[derive(Clone, Copy)]
pub(super) struct MemberReport<'a> {
    /// The partitions that the member owns, or `None` if the request leaves them out.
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

/// Brings each of the three epochs up to date.
pub(super) fn advance(
    steps: &mut Steps,
    group_id: &str,
    id: &MemberId,
    report: MemberReport,
    assignment_interval: Duration,
    view: &CatalogView,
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
        report: MemberReport,
        view: &CatalogView,
        effects: &mut Effects,
    ) -> Reconciled {
        let Some(member) = self.members.get(id) else { return Reconciled::Unchanged };
        let progress = &member.progress;
        let is_outdated = || {
            progress.epoch != self.assigned.epoch
                || report.resubscribed
                || self.holds_abandoned_topic(id, member, view)
        };
        let can_move = match progress.state {
            MemberState::Stable => is_outdated(),
            MemberState::Unrevoked => !may_own_any(report.owned, &progress.revoking),
            MemberState::Unreleased => is_outdated() || !self.awaits_release(id, member, view),
        };
        if !can_move {
            return Reconciled::Unchanged;
        }
        let target = self.wanted(id, member, view);
        let is_held = |partition: &Partition| self.members.is_held(partition);
        let next = next_progress(progress, &target, self.assigned.epoch, report.owned, is_held);
        let begins_revocation =
            next.state == MemberState::Unrevoked && progress.state != MemberState::Unrevoked;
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
    fn holds_abandoned_topic(&self, id: &str, member: &Member, view: &CatalogView) -> bool {
        if self.assigned.epoch >= self.current.epoch {
            return false;
        }
        let wanted = self.wanted(id, member, view);
        member.progress.assigned.keys().any(|partition| !wanted.contains(partition))
    }

    /// Whether the member lacks partitions of its target, and others still hold them all.
    pub(super) fn awaits_release(&self, id: &str, member: &Member, view: &CatalogView) -> bool {
        let mut lacking = self.wanted(id, member, view);
        lacking.retain(|partition| !member.progress.assigned.contains_key(partition));
        !lacking.is_empty() && lacking.iter().all(|partition| self.members.is_held(partition))
    }

    /// The member's target, less any topic that it has given up since that was set.
    fn wanted(&self, id: &str, member: &Member, view: &CatalogView) -> Assignment {
        let lists = self.topics_of(&member.profile);
        let is_subscribed = |partition: &Partition| {
            let name = view.catalog.topic_name(partition.topic);
            name.is_some_and(|name| lists.iter().any(|list| list.binary_search(&name).is_ok()))
        };
        self.target_of(id).iter().copied().filter(is_subscribed).collect()
    }
}
