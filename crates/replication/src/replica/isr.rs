//! Carries a leader's decisions on its ISR to the store.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{IsrChange, IsrOutcome};
use klamm_protocol::BrokerId;
use tokio::time::Instant;

use super::{Replica, Role, State};
use crate::leader::{Follower, FollowerFetch, Moment};
use crate::statistics::IsrChanges;
use crate::watch::Change;

/// A refusal means that our image is behind. This gives it time to catch up.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);

impl Replica {
    /// Drops the followers that have fallen behind, and admits those that have caught up.
    pub(crate) fn check_followers(self: &Arc<Self>) {
        if let Ok(mut state) = self.lock() {
            self.review_isr(&mut state);
        }
    }

    pub(super) fn on_follower_fetch(self: &Arc<Self>, state: &mut State, fetch: &FollowerFetch) {
        let Role::Leader(leading) = &mut state.role else { return };
        let leader = &mut leading.leader;
        if leader.follower(fetch.id).and_then(|it| it.start_offset()) != Some(fetch.start_offset) {
            self.followers_moved.notify_waiters();
        }
        let known = leader.follower(fetch.id).and_then(Follower::end_offset);
        leader.on_fetch(fetch, state.log.end_offset(), Instant::now());
        let went_back = leader.follower(fetch.id).and_then(Follower::end_offset) < known;
        if leader.is_in_sync(fetch.id) {
            state.advance_high_watermark();
        } else {
            self.review_isr(state);
        }
        if went_back {
            // It may be a late fetch from an abandoned connection. The follower's present session
            // would not mention an idle partition again.
            state.signal(Change::Other);
        }
    }

    pub(super) fn review_isr(self: &Arc<Self>, state: &mut State) {
        let Role::Leader(leading) = &mut state.role else { return };
        let moment = Moment {
            now: Instant::now(),
            end_offset: state.log.end_offset(),
            high_watermark: state.log.high_watermark(),
            max_lag: self.host.config().replica_lag_time_max,
        };
        let image = self.host.cluster.image();
        let admissible = |id: BrokerId| {
            let broker = image.broker(id)?;
            broker
                .is_candidate(self.topic_id, self.partition.partition)
                .then_some(broker.incarnation)
        };
        if let Some(proposal) = leading.leader.review_isr(moment, admissible) {
            tokio::spawn(self.clone().write_isr(IsrChange {
                partition: self.partition.clone(),
                topic_id: self.topic_id,
                leader_epoch: leading.leader.epoch,
                based_on: proposal.based_on,
                leader: (self.host.id, leading.incarnation),
                isr: proposal.isr,
                admitted: proposal.admitted,
                min_isr: leading.min_isr,
            }));
        }
        state.advance_high_watermark();
    }

    /// A write that settles comes back through the image. Until then it stays proposed.
    async fn write_isr(self: Arc<Self>, change: IsrChange) {
        let (epoch, based_on) = (change.leader_epoch, change.based_on);
        let is_shrink = change.admitted.is_empty();
        if is_shrink {
            let remaining: Vec<i32> = change.isr.iter().map(|id| id.0).collect();
            tracing::info!(
                "Shrinking the ISR of {} to {remaining:?}: the others are more than \
                 replica.lag.time.max.ms behind",
                self.partition
            );
        }
        if self.host.cluster.change_isr(change).await == IsrOutcome::Settled {
            let IsrChanges { shrinks, expansions } = &*self.host.isr_changes;
            return if is_shrink { shrinks } else { expansions }.add(1);
        }
        tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
        let Ok(mut state) = self.lock() else { return };
        if let Ok((_, leading)) = state.leading(Some(epoch)) {
            leading.leader.on_refusal(based_on);
            self.review_isr(&mut state);
        }
    }
}
