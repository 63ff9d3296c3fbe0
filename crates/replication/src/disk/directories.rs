//! The log directories, and what a failure of one sets off.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_log::{DirId, LogDirs, LogError};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

/// How many truncations and other slow writes may run in one directory at once.
const SLOW_WRITES: usize = 4;

pub(crate) struct Directories {
    log_dirs: Arc<LogDirs>,
    slow_writes: BTreeMap<DirId, Semaphore>,
    changed: Notify,
}

impl Directories {
    /// Blocks.
    pub(crate) fn new(log_dirs: Arc<LogDirs>) -> Self {
        let ids = log_dirs.describe().into_iter().map(|dir| dir.id);
        let slow_writes = ids.map(|id| (id, Semaphore::new(SLOW_WRITES))).collect();
        Self { log_dirs, slow_writes, changed: Notify::new() }
    }

    pub(crate) fn log_dirs(&self) -> &Arc<LogDirs> {
        &self.log_dirs
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = DirId> {
        self.slow_writes.keys().copied()
    }

    pub(crate) async fn permit_slow_write(&self, dir: DirId) -> SemaphorePermit<'_> {
        self.slow_writes[&dir].acquire().await.expect("it is never closed")
    }

    /// Takes a directory offline if `error` shows that it has failed.
    pub(crate) fn note_error(&self, dir: DirId, error: &LogError) {
        if error.fails_directory() {
            self.log_dirs.fail(dir, error);
        }
        // A truncation that fails half way closes its log, whose replica then goes offline.
        if error.fails_directory() || matches!(error, LogError::Closed) {
            self.notify_changed();
        }
    }

    /// Has the reconciler look at every log: one has failed, or one that it needs is free now.
    pub(crate) fn notify_changed(&self) {
        self.changed.notify_one();
    }

    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }
}
