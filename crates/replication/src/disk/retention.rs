//! Deletes a replica's expired segments, and forgets its silent producers.

use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_log::FlushScope;

use super::flush::flush;
use crate::error::ReplicaError;
use crate::replica::Replica;
use crate::write::Partition;

pub(crate) async fn apply_retention(replica: &Arc<Replica>) {
    let applied = async {
        // An active segment that has expired is rolled, and can go once it is flushed.
        if delete_expired(replica).await? {
            flush(replica, FlushScope::Sealed).await?;
            delete_expired(replica).await?;
        }
        Ok(())
    };
    replica.log_failure("apply retention to", applied.await);
}

/// Returns whether the log has segments that are sealed and not yet flushed.
async fn delete_expired(replica: &Arc<Replica>) -> Result<bool, ReplicaError> {
    // The directory's worker must not wait behind a truncation. The next pass tries again.
    if replica.with_log_unless_stalled(|_| Ok(())).await?.is_none() {
        return Ok(false);
    }
    let now = replica.node().clock.now();
    // Retention goes by the topic's settings, which an unassigned replica may not have.
    let is_assigned = |partition: &Partition| partition.role().check_epoch(None);
    let trimmed = replica.write(is_assigned, move |log, ()| {
        Ok((log.apply_retention(now)?, log.has_unflushed_segments()))
    });
    let (deletion, has_unflushed_segments) = trimmed.outcome().await?;
    if let Some(deletion) = deletion {
        blocking(move || deletion.run()).await.map_err(|error| replica.note_error(error))?;
    }
    Ok(has_unflushed_segments)
}

pub(crate) async fn expire_producers(replica: &Arc<Replica>) {
    let node = replica.node();
    let expired = replica.with_log(|locked| {
        locked.log.expire_producers(node.clock.now(), node.config().producer_id_expiration);
        Ok(())
    });
    replica.log_failure("expire the producers of", expired.await);
}
