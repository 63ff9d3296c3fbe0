//! The log directories, each with its worker, and what a failure of one sets off.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_log::{DirId, LogDirs, LogError};
use klamm_node::{Supervisor, Task};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use super::worker::Worker;

/// How many truncations and other slow writes may run in one directory at once.
const SLOW_WRITES: usize = 4;

pub(crate) struct Directories {
    log_dirs: Arc<LogDirs>,
    by_id: BTreeMap<DirId, Directory>,
    changed: Notify,
}

struct Directory {
    worker: Worker,
    slow_writes: Semaphore,
}

impl Directories {
    /// Starts a worker for each of `ids`.
    pub(crate) fn start(
        log_dirs: Arc<LogDirs>,
        ids: Vec<DirId>,
        supervisor: &Supervisor,
    ) -> (Self, Vec<Task>) {
        let (mut by_id, mut tasks) = (BTreeMap::new(), Vec::new());
        for id in ids {
            let (worker, task) = Worker::start(log_dirs.path(id), supervisor);
            by_id.insert(id, Directory { worker, slow_writes: Semaphore::new(SLOW_WRITES) });
            tasks.push(task);
        }
        (Self { log_dirs, by_id, changed: Notify::new() }, tasks)
    }

    pub(crate) fn log_dirs(&self) -> &Arc<LogDirs> {
        &self.log_dirs
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = DirId> {
        self.by_id.keys().copied()
    }

    pub(crate) fn worker(&self, dir: DirId) -> &Worker {
        &self.by_id[&dir].worker
    }

    pub(crate) async fn permit_slow_write(&self, dir: DirId) -> SemaphorePermit<'_> {
        self.by_id[&dir].slow_writes.acquire().await.expect("it is never closed")
    }

    /// Takes a directory offline if `error` shows that it has failed.
    pub(crate) fn note_error(&self, dir: DirId, error: &LogError) {
        let has_failed_now = error.fails_directory() && self.log_dirs.fail(dir, error);
        // A truncation that fails half way closes its log, whose replica then goes offline.
        if has_failed_now || matches!(error, LogError::Closed) {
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
