//! Flushes a replica's log and trims it, off the reactor.

use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_log::{LogCheckpoint, Scope};
use klamm_protocol::Timestamp;

use super::{Replica, State};
use crate::ReplicaError;
use crate::watch::Change;

/// A `flush.ms` above this is Kafka's way to say never, and gets no timer.
const NEVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The background flushes that are on their way.
#[derive(Default)]
pub(super) struct Flushes {
    of_sealed_segments: bool,
    timed: bool,
}

impl Replica {
    /// Starts the background flushes that an append calls for. Returns whether the topic's settings
    /// also want a flush before the append is acknowledged.
    pub(super) fn plan_flush(self: &Arc<Self>, state: &mut State, now: Timestamp) -> bool {
        let State { log, flushes, .. } = state;
        if log.has_unflushed_segments() && !std::mem::replace(&mut flushes.of_sealed_segments, true)
        {
            self.flush_later(Duration::ZERO, Scope::Sealed);
        }
        let interval = log.config().flush;
        let is_dirty = log.recovery_point() < log.end_offset();
        if interval < NEVER && is_dirty && !std::mem::replace(&mut flushes.timed, true) {
            self.flush_later(interval, Scope::Everything);
        }
        log.flush_due(now)
    }

    fn flush_later(self: &Arc<Self>, delay: Duration, scope: Scope) {
        let replica = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let Some(replica) = replica.upgrade() else { return };
            if let Ok(mut state) = replica.lock() {
                match scope {
                    Scope::Sealed => state.flushes.of_sealed_segments = false,
                    Scope::Everything => state.flushes.timed = false,
                }
            }
            replica.report("flush", replica.flush(scope).await);
        });
    }

    pub(crate) async fn flush_everything(&self) -> Result<(), ReplicaError> {
        self.flush(Scope::Everything).await
    }

    pub(super) async fn flush(&self, scope: Scope) -> Result<(), ReplicaError> {
        let _turn = self.flushing.lock().await;
        let Some(flush) = self.lock()?.log.begin_flush(scope) else { return Ok(()) };
        let flushed =
            blocking(move || flush.run()).await.map_err(|error| self.job_failed(error))?;
        self.lock()?.log.finish_flush(flushed);
        Ok(())
    }

    /// Deletes the segments that have expired.
    pub(crate) async fn apply_retention(&self) {
        let trim = async {
            self.delete_expired().await?;
            // An active segment that has expired is rolled, and can go once it is flushed.
            if self.lock()?.log.has_unflushed_segments() {
                self.flush(Scope::Sealed).await?;
                self.delete_expired().await?;
            }
            Ok(())
        };
        self.report("apply retention to", trim.await);
    }

    async fn delete_expired(&self) -> Result<(), ReplicaError> {
        let deletion = {
            let mut state = self.lock()?;
            // Retention goes by the topic's settings, which an idle replica may not have.
            state.check_epoch(None)?;
            let start = state.log.start_offset();
            let deletion = state.log.apply_retention(self.host.clock.now());
            if state.log.start_offset() != start {
                state.signal(Change::Other);
            }
            self.checked(state.log.dir(), deletion)?
        };
        let Some(deletion) = deletion else { return Ok(()) };
        blocking(move || deletion.run()).await.map_err(|error| self.job_failed(error))
    }

    pub(crate) fn expire_producers(&self) {
        if let Ok(mut state) = self.lock() {
            state
                .log
                .expire_producers(self.host.clock.now(), self.host.config().producer_id_expiration);
        }
    }

    pub(crate) fn checkpoint(&self) -> Option<LogCheckpoint> {
        self.lock().ok().map(|state| state.log.checkpoint())
    }

    /// Logs the failure of work that nobody waits for. A replica that has gone is no failure.
    pub(super) fn report(&self, action: &str, outcome: Result<(), ReplicaError>) {
        if let Err(ReplicaError::Log(error)) = outcome {
            tracing::warn!("Cannot {action} {}: {error}", self.partition);
        }
    }
}
