//! What a follower does to its log, on the word of the leader of one epoch.

use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_protocol::{LeaderEpoch, Offset};
use parking_lot::MappedMutexGuard;
use tokio::time::Instant;

use super::{Replica, Role, State};
use crate::ReplicaError;
use crate::watch::Change;

/// Where a follower's log begins and ends.
pub(crate) struct Tail {
    pub(crate) start_offset: Offset,
    pub(crate) end_offset: Offset,
    pub(crate) known_committed: Offset,
    /// The epoch of the last record.
    pub(crate) last_epoch: Option<LeaderEpoch>,
}

/// What a fetch did to a follower.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    None,
    /// The [`Tail`] has changed, and the leader has to be told.
    Moved,
    /// It has, and the throttle allows no more until then.
    Throttled(Instant),
}

impl Replica {
    pub(crate) fn tail(&self, epoch: LeaderEpoch) -> Result<Tail, ReplicaError> {
        let log = &self.following(epoch)?.log;
        let (start_offset, end_offset) = (log.start_offset(), log.end_offset());
        let last_epoch = log.epoch_at(end_offset + -1);
        Ok(Tail { start_offset, end_offset, known_committed: log.known_committed(), last_epoch })
    }

    pub(crate) async fn append_copy(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        records: &[u8],
        leader_high_watermark: Offset,
        leader_start_offset: Offset,
    ) -> Result<Progress, ReplicaError> {
        let (progress, must_flush) = {
            let mut state = self.following(epoch)?;
            let (old_bounds, old_end) = (state.bounds(), state.log.end_offset());
            let (log, now) = (&mut state.log, self.host.clock.now());
            let appended = log.append_as_follower(records, epoch, now);
            self.checked(log.dir(), appended)?;
            let committed = leader_high_watermark.min(log.end_offset()).max(log.high_watermark());
            log.set_high_watermark(committed);
            log.advance_start_offset(leader_start_offset.min(committed));
            let moved =
                (log.start_offset(), log.end_offset()) != (old_bounds.start_offset, old_end);
            if state.bounds() != old_bounds {
                state.signal(Change::Committed);
            }
            let progress = match self.throttle(&state, records.len(), leader_high_watermark) {
                Some(until) => Progress::Throttled(until),
                None if moved => Progress::Moved,
                None => Progress::None,
            };
            (progress, self.plan_flush(&mut state, now))
        };
        if must_flush {
            self.flush_everything().await?;
        }
        Ok(progress)
    }

    /// Counts copied bytes if this replica is throttled, and says how long it has to pause.
    fn throttle(
        &self,
        state: &State,
        bytes: usize,
        leader_high_watermark: Offset,
    ) -> Option<Instant> {
        let throttled = &state.log.config().follower_replication_throttled_replicas;
        if !throttled.contains(self.partition.partition, self.host.id) {
            return None;
        }
        let (throttle, now) = (&self.host.follower_throttle, Instant::now());
        throttle.record(bytes, self.host.config().follower_replication_throttled_rate, now);
        throttle.holds_until(now).filter(|_| state.log.end_offset() < leader_high_watermark)
    }

    /// Cuts the log where it parts from the leader's, whose `shared_epoch` ends at `leader_end`.
    /// If that epoch is not ours either, the next fetch finds an earlier one (KIP-279).
    pub(crate) async fn truncate_to_leader(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        shared_epoch: LeaderEpoch,
        leader_end: Offset,
    ) -> Result<(), ReplicaError> {
        let replica = self.clone();
        blocking(move || {
            let mut state = replica.following(epoch)?;
            let log = &mut state.log;
            let own_end = log.end_offset_for_epoch(shared_epoch).map(|(_, end)| end);
            let end = own_end.unwrap_or(leader_end).min(leader_end);
            if end < log.high_watermark() {
                tracing::warn!(
                    "{} loses its committed records from offset {end}: its leader was elected \
                     without them",
                    replica.partition
                );
            }
            let truncated = log.truncate_to(end);
            replica.checked(log.dir(), truncated)?;
            state.signal(Change::Other);
            Ok(())
        })
        .await
    }

    /// Empties a log that has nothing in common with the leader's, which starts at `offset`.
    pub(crate) async fn restart_at(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        offset: Offset,
    ) -> Result<(), ReplicaError> {
        let replica = self.clone();
        blocking(move || {
            let mut state = replica.following(epoch)?;
            let restarted = state.log.restart_at(offset);
            replica.checked(state.log.dir(), restarted)?;
            state.signal(Change::Other);
            Ok(())
        })
        .await
    }

    fn following(
        &self,
        leader_epoch: LeaderEpoch,
    ) -> Result<MappedMutexGuard<'_, State>, ReplicaError> {
        let state = self.lock()?;
        match state.role {
            Role::Follower { epoch, .. } if epoch == leader_epoch => Ok(state),
            _ => Err(ReplicaError::NotLeaderOrFollower),
        }
    }
}
