//! Saves each log's start offset, high watermark and recovery point in its directory.

use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_log::LogCheckpoint;
use tokio::sync::{Mutex, MutexGuard};

use super::directories::Directories;
use crate::index::ReplicaIndex;

pub(crate) struct Checkpoints {
    index: Arc<ReplicaIndex>,
    directories: Arc<Directories>,
    writing: Mutex<()>,
}

impl Checkpoints {
    pub(crate) fn new(index: Arc<ReplicaIndex>, directories: Arc<Directories>) -> Self {
        Self { index, directories, writing: Mutex::new(()) }
    }

    /// Writes the files that have changed. A log whose write has stalled keeps its entry, unless
    /// the caller has its checkpoint among `checkpoints`.
    pub(crate) async fn write(&self, mut checkpoints: Vec<LogCheckpoint>) {
        let _writing = self.writing.lock().await;
        let replicas = self.index.all();
        for replica in &replicas {
            let checkpoint = replica.with_log_unless_stalled(|locked| {
                locked.measure_size();
                Ok(locked.log.checkpoint())
            });
            checkpoints.extend(checkpoint.await.ok().flatten());
            tokio::task::consume_budget().await;
        }
        let log_dirs = self.directories.log_dirs().clone();
        if let Err(error) = blocking(move || log_dirs.write_checkpoints(checkpoints)).await {
            tracing::error!("Cannot write the checkpoint files: {error}");
        }
        let log_dirs = self.directories.log_dirs();
        let has_lost_replica = log_dirs.has_offline() && replicas.iter().any(|it| it.has_failed());
        if has_lost_replica || !log_dirs.has_online() {
            self.directories.notify_changed();
        }
    }

    /// Waits for a write that is under way, and keeps others from starting.
    pub(crate) async fn pause(&self) -> MutexGuard<'_, ()> {
        self.writing.lock().await
    }
}
