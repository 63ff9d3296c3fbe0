//! The jobs that work on a partition's files while its log goes on serving.
//!
//! Jobs may run in any order. One at a time may rename or remove files. Before a log truncates,
//! moves or closes, it cancels every job that it has handed out, since those describe the files as
//! they were.

use std::sync::{Arc, Weak};

use parking_lot::MutexGuard;

use super::PartitionDir;
use super::job_order::{JobId, JobOrder};
use crate::error::Result;

/// The log's side: hands out jobs, and knows which are cancelled without waiting for a lock.
pub(crate) struct Jobs {
    dir: Arc<PartitionDir>,
    last: JobId,
    cancelled_through: JobId,
}

impl Jobs {
    pub(crate) fn new(dir: Arc<PartitionDir>) -> Self {
        Self { dir, last: JobId::default(), cancelled_through: JobId::default() }
    }

    pub(crate) fn begin(&mut self) -> Job {
        self.last = self.last.next();
        Job { dir: self.dir.clone(), id: self.last }
    }

    /// Whether `job` is about this log as it is now.
    pub(crate) fn is_current(&self, job: &Job) -> bool {
        Arc::ptr_eq(&job.dir, &self.dir) && job.id > self.cancelled_through
    }

    /// Waits for the job that is changing files, and cancels every job so far. Blocks.
    pub(crate) fn cancel_all(&mut self) {
        self.cancelled_through = self.last;
        self.dir.lock_files().cancel_through(self.last);
    }

    /// As [`cancel_all`](Self::cancel_all), and every later job is cancelled from its beginning.
    pub(crate) fn close(&mut self) {
        self.cancelled_through = JobId::LAST;
        self.dir.lock_files().cancel_through(JobId::LAST);
    }
}

pub(crate) struct Job {
    dir: Arc<PartitionDir>,
    id: JobId,
}

impl Job {
    pub(crate) fn dir(&self) -> &Arc<PartitionDir> {
        &self.dir
    }

    /// Waits for the job that is changing files.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.dir.lock_files().is_cancelled(self.id)
    }

    /// Waits until no other job is changing files. `None` if this job has been cancelled.
    pub(crate) fn wait_for_turn(&self) -> Result<Option<Turn<'_>>> {
        let order = self.dir.lock_files();
        if order.is_cancelled(self.id) {
            return Ok(None);
        }
        self.dir.log_dir().check_online()?;
        Ok(Some(Turn { order, id: self.id }))
    }

    /// Lets `change` rename and remove files, unless this job has been cancelled.
    pub(crate) fn unless_cancelled<T>(
        &self,
        change: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(_turn) = self.wait_for_turn()? else { return Ok(None) };
        change().map(Some)
    }
}

/// While this lives, no other job changes the partition's files, and this job is not cancelled.
pub(crate) struct Turn<'a> {
    order: MutexGuard<'a, JobOrder>,
    id: JobId,
}

impl Turn<'_> {
    pub(crate) fn has_later_flush_run(&self) -> bool {
        self.order.last_flush() >= self.id
    }

    pub(crate) fn mark_flush_run(&mut self) {
        self.order.set_last_flush(self.id);
    }
}

/// Tells a log whether a job of many steps still exists, however that job ends.
#[derive(Default)]
pub(crate) struct InProgress(Weak<()>);

/// Held by the job.
pub(crate) struct InProgressGuard {
    _alive: Arc<()>,
}

impl InProgress {
    pub(crate) fn begin(&mut self) -> InProgressGuard {
        let alive = Arc::new(());
        self.0 = Arc::downgrade(&alive);
        InProgressGuard { _alive: alive }
    }

    pub(crate) fn get(&self) -> bool {
        self.0.strong_count() > 0
    }
}
