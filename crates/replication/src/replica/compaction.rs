//! Compacts a replica's log. Leaders and followers each do so on their own.

use fastrand::Rng;
use klamm_blocking::blocking;
use klamm_log::{Scope, Urgency};

use super::Replica;
use crate::ReplicaError;
use crate::throttle::Throttle;

impl Replica {
    /// Readies the log for compaction, and says how much it needs it.
    pub(crate) async fn compaction_urgency(&self) -> Option<Urgency> {
        let urgency = async {
            let now = self.host.clock.now();
            let needs_flush = {
                let mut state = self.lock()?;
                // Compaction goes by the topic's settings, which an idle replica may not have.
                if state.check_epoch(None).is_err() || !state.log.config().cleanup_policy.compact {
                    return Ok(None);
                }
                let rolled = state.log.roll_if_overdue(now);
                self.checked(state.log.dir(), rolled)?;
                state.log.has_unflushed_segments()
            };
            if needs_flush {
                self.flush(Scope::Sealed).await?;
            }
            Ok(self.lock()?.log.compaction_urgency(now))
        };
        urgency.await.map_err(|error| self.report("compact", Err(error))).ok()?
    }

    /// Makes one pass, if the log still needs it.
    pub(crate) async fn compact(
        &self,
        memory: usize,
        throttle: &Throttle,
        mut rng: Rng,
    ) -> Result<(), ReplicaError> {
        let job = self.lock()?.log.begin_compaction(self.host.clock.now(), memory, &mut rng);
        let Some(mut job) = job else { return Ok(()) };
        while self.lock()?.log.advance_compaction(&mut job) {
            let worked;
            (worked, job) = blocking(move || (job.run(), job)).await;
            let bytes = worked.map_err(|error| self.job_failed(error))?;
            throttle
                .pay(bytes, self.host.config().log_cleaner_io_max_bytes_per_second as u64)
                .await;
        }
        // Its table of keys, and the last segments that it replaced, take a while to free.
        blocking(move || drop(job)).await;
        Ok(())
    }
}
