//! Saves each log's start offset, high watermark and recovery point in its directory.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use klamm_blocking::blocking;
use klamm_log::{DirId, LogCheckpoint, LogError};
use tokio::sync::{Mutex, MutexGuard};

use super::directories::Directories;
use crate::error::ReplicaError;
use crate::index::ReplicaIndex;

pub(crate) struct Checkpoints {
    index: Arc<ReplicaIndex>,
    directories: Arc<Directories>,
    /// Each is held while its directory's files are written, and says whether that last failed.
    writing: BTreeMap<DirId, Mutex<bool>>,
}

impl Checkpoints {
    pub(crate) fn new(index: Arc<ReplicaIndex>, directories: Arc<Directories>) -> Self {
        let writing = directories.ids().map(|dir| (dir, Mutex::default())).collect();
        Self { index, directories, writing }
    }

    /// Writes a directory's files that have changed. A log whose write has stalled keeps its entry,
    /// unless the caller has its checkpoint among `checkpoints`.
    pub(crate) async fn write(
        &self,
        dir: DirId,
        checkpoints: Vec<LogCheckpoint>,
    ) -> Result<(), ReplicaError> {
        let written = self.directories.unless_offline(dir, self.write_in_turn(dir, checkpoints));
        written.await.unwrap_or(Err(ReplicaError::Offline))
    }

    async fn write_in_turn(
        &self,
        dir: DirId,
        mut checkpoints: Vec<LogCheckpoint>,
    ) -> Result<(), ReplicaError> {
        let mut has_failed = self.writing[&dir].lock().await;
        for replica in self.index.all().iter().filter(|replica| replica.dir() == dir) {
            let checkpoint = replica.with_log_unless_stalled(|locked| {
                locked.measure_size();
                Ok(locked.log.checkpoint())
            });
            checkpoints.extend(checkpoint.await.ok().flatten().filter(|it| it.dir() == dir));
            tokio::task::consume_budget().await;
        }
        let log_dirs = self.directories.log_dirs().clone();
        let written = blocking(move || log_dirs.write_checkpoints(dir, checkpoints)).await;
        match &written {
            Err(LogError::Offline(_)) | Ok(()) => {}
            Err(_) if *has_failed => {}
            Err(error) => tracing::error!("Cannot write the checkpoint files: {error}"),
        }
        *has_failed = written.is_err();
        Ok(written?)
    }

    /// Waits for the writes that are under way, and keeps others from starting.
    pub(crate) async fn pause(&self) -> Vec<MutexGuard<'_, bool>> {
        join_all(self.writing.values().map(Mutex::lock)).await
    }
}
