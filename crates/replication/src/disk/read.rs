//! Reads that wait for the disk, without letting one disk hold up a fetch's other partitions.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use klamm_blocking::blocking;
use klamm_log::LogError;
use tokio::time::timeout;

use crate::error::ReplicaError;
use crate::replica::Replica;

/// A read that takes longer is *overdue*. It goes on, and leaves its bytes in the page cache.
const PATIENCE: Duration = Duration::from_millis(500);

/// Fails with `SlowRead` once this read is overdue, and at once while another of its directory is.
/// It is boxed, so that the future of a fetch that needs no disk stays small.
pub(crate) fn read_from_disk<T: Send + 'static>(
    replica: &Arc<Replica>,
    read: impl FnOnce() -> Result<T, LogError> + Send + 'static,
) -> BoxFuture<'_, Result<T, ReplicaError>> {
    async move {
        if replica.directories().has_overdue_read(replica.dir()) {
            return Err(ReplicaError::SlowRead);
        }
        let mut read = blocking(read).boxed();
        if let Ok(outcome) = timeout(PATIENCE, &mut read).await {
            return outcome.map_err(|error| replica.note_error(error));
        }
        let supervisor = &replica.node().supervisor;
        let overdue = replica.directories().note_overdue_read(replica.dir());
        supervisor.spawn_job("overdue read", finish_overdue(replica.clone(), read, overdue));
        Err(ReplicaError::SlowRead)
    }
    .boxed()
}

/// The monitor's probe only writes, so this is where a disk that hangs on reads goes offline.
async fn finish_overdue<T>(
    replica: Arc<Replica>,
    mut read: BoxFuture<'static, Result<T, LogError>>,
    _overdue: Arc<()>,
) {
    let limit = replica.node().config().log_dir_failure_timeout;
    match timeout(limit, &mut read).await {
        Ok(Ok(_)) => {}
        Ok(Err(error)) => drop(replica.note_error(error)),
        Err(_) => {
            let directories = replica.directories();
            directories.log_dirs().fail(replica.dir(), &LogError::Hung(limit));
            directories.notify_changed();
            drop(read.await);
        }
    }
}
