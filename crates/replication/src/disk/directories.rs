//! The log directories, and what a failure of one sets off.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use klamm_log::{DirId, Loaded, LogDirs, LogError, Reopened};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, watch};

use crate::statistics::Counter;

/// How many truncations and other slow writes may run in one directory at once.
const SLOW_WRITES: usize = 4;

pub(crate) struct Directories {
    log_dirs: Arc<LogDirs>,
    each: BTreeMap<DirId, Directory>,
    /// Those that work again, until the reconciler has taken their logs.
    reopened: Mutex<Vec<Reopened>>,
    changed: Notify,
    /// Has the waits for a directory look at its state again.
    states: watch::Sender<()>,
    pub(crate) scrubbed_bytes: Counter,
}

struct Directory {
    slow_writes: Semaphore,
    /// Its probe is overdue, so it gets no new log.
    is_suspect: AtomicBool,
    /// Each read that is overdue holds a clone.
    overdue_reads: Arc<()>,
    /// From when its logs are loaded again until the reconciler has taken them.
    is_handed_over: AtomicBool,
}

impl Directories {
    pub(crate) fn new(log_dirs: Arc<LogDirs>) -> Self {
        let new = || Directory {
            slow_writes: Semaphore::new(SLOW_WRITES),
            is_suspect: false.into(),
            overdue_reads: Arc::default(),
            is_handed_over: false.into(),
        };
        let each = log_dirs.ids().map(|id| (id, new())).collect();
        let (reopened, changed, states, scrubbed_bytes) = Default::default();
        Self { log_dirs, each, reopened, changed, states, scrubbed_bytes }
    }

    pub(crate) fn log_dirs(&self) -> &Arc<LogDirs> {
        &self.log_dirs
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = DirId> {
        self.log_dirs.ids()
    }

    pub(crate) async fn permit_slow_write(&self, dir: DirId) -> SemaphorePermit<'_> {
        self.each[&dir].slow_writes.acquire().await.expect("it is never closed")
    }

    pub(crate) fn is_suspect(&self, dir: DirId) -> bool {
        self.each[&dir].is_suspect.load(Relaxed)
    }

    pub(super) fn set_suspect(&self, dir: DirId, is_suspect: bool) {
        self.each[&dir].is_suspect.store(is_suspect, Relaxed);
    }

    pub(crate) fn has_overdue_read(&self, dir: DirId) -> bool {
        Arc::strong_count(&self.each[&dir].overdue_reads) > 1
    }

    /// The read counts as overdue until the result is dropped.
    pub(crate) fn note_overdue_read(&self, dir: DirId) -> Arc<()> {
        self.each[&dir].overdue_reads.clone()
    }

    /// Takes a directory offline if `error` shows that it has failed.
    pub(crate) fn note_error(&self, dir: DirId, error: &LogError) {
        if error.fails_directory() {
            self.log_dirs.fail(dir, error);
        }
        // A truncation that fails half way closes its log, whose replica then goes offline.
        if error.fails_directory() || error.is_damage() || matches!(error, LogError::Closed) {
            self.notify_changed();
        }
    }

    /// Waits for work on a directory, which may never end if the disk hangs. `None` once the
    /// directory is offline.
    pub(crate) async fn unless_offline<T>(
        &self,
        dir: DirId,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.wait_for(|| !self.log_dirs.is_online(dir)) => None,
        }
    }

    pub(super) async fn wait_for(&self, condition: impl Fn() -> bool) {
        let _ = self.states.subscribe().wait_for(|()| condition()).await;
    }

    pub(super) fn hand_over(&self, reopened: Reopened) {
        self.each[&reopened.dir()].is_handed_over.store(true, Relaxed);
        self.reopened.lock().push(reopened);
        self.notify_changed();
    }

    pub(super) fn is_handed_over(&self, dir: DirId) -> bool {
        self.each[&dir].is_handed_over.load(Relaxed)
    }

    pub(crate) fn bring_online(&self, reopened: Reopened) -> Loaded {
        let dir = reopened.dir();
        let loaded = self.log_dirs.bring_online(reopened);
        self.each[&dir].is_handed_over.store(false, Relaxed);
        self.states.send_replace(());
        loaded
    }

    pub(crate) fn take_reopened(&self) -> Vec<Reopened> {
        std::mem::take(&mut self.reopened.lock())
    }

    /// Has the reconciler look at every log: one has failed or come back, or is free now.
    pub(crate) fn notify_changed(&self) {
        self.states.send_replace(());
        self.changed.notify_one();
    }

    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }
}
