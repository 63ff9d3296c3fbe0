//! Syncs a replica's own files. The log is not locked meanwhile, so appends go on.

use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_log::{FlushScope, LogError};
use klamm_partition::Event;
use tokio::time::sleep;

use crate::error::ReplicaError;
use crate::replica::Replica;

/// A sync that failed for lack of descriptors is tried again after this. One that the disk failed
/// has taken its directory offline.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) async fn flush(replica: &Arc<Replica>, scope: FlushScope) -> Result<(), ReplicaError> {
    let _flushing = replica.unless_abandoned(replica.flush_schedule().lock()).await?;
    let begun = replica.with_log(|locked| {
        if !locked.log.is_usable() {
            return Err(LogError::Closed.into());
        }
        Ok(locked.log.begin_flush(scope))
    });
    let Some(job) = begun.await? else { return Ok(()) };
    let flushed = replica.unless_abandoned(blocking(move || job.run())).await?;
    let flushed = flushed.map_err(|error| replica.note_error(error))?;
    let finished = replica.with_log(|locked| {
        locked.log.finish_flush(flushed);
        Ok(())
    });
    finished.await
}

/// Makes a flush that no acknowledgement waits for: of a sealed segment, or by the timer of
/// `flush.ms`. A write that arrives once `flush.ms` has passed waits for a sync of its own.
pub(crate) async fn flush_scheduled(replica: &Arc<Replica>, scope: FlushScope) {
    replica.flush_schedule().on_due(scope);
    replica.log_failure("flush", flush(replica, scope).await);
}

/// Makes the flush that a partition has asked for, which acknowledgements wait for.
pub(crate) async fn flush_for_waiters(replica: &Arc<Replica>) {
    let schedule = replica.flush_schedule();
    if schedule.has_failed() {
        sleep(RETRY_PAUSE).await;
    }
    let synced = async {
        flush(replica, FlushScope::Everything).await?;
        let reported = replica.with_log(|locked| {
            schedule.set_failed(false);
            let recovery_point = Some(locked.log.recovery_point());
            locked.handle(Event::FlushFinished { recovery_point });
            Ok(())
        });
        reported.await
    };
    if let Err(error) = synced.await {
        if !schedule.has_failed() {
            replica.log_failure("flush", Err(error));
        }
        schedule.set_failed(true);
        replica.handle(Event::FlushFinished { recovery_point: None });
    }
}
