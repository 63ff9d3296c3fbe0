//! A log directory's monitor: the task that notices a full or hung disk, and one that works again.

use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_log::{DirId, LogDirs, LogError};
use klamm_node::Node;
use tokio::time::{Instant, sleep, timeout};

use super::directories::Directories;
use super::load::reopen;
use crate::index::ReplicaIndex;

/// How often the free space is measured.
const PERIOD: Duration = Duration::from_secs(1);
/// How many probes begin within `log.dir.failure.timeout.ms`.
const PROBES: u32 = 6;
/// A directory whose probe takes this long gets no new logs.
const SUSPECT_AFTER: Duration = Duration::from_secs(1);
/// The longest pause between two attempts to reopen a directory that does not load.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A directory that fails again within this time stays offline for twice as long, up to this time.
const PROBATION: Duration = Duration::from_secs(300);

pub(crate) struct Monitor {
    pub(crate) node: Arc<Node>,
    pub(crate) index: Arc<ReplicaIndex>,
    pub(crate) directories: Arc<Directories>,
    pub(crate) dir: DirId,
}

impl Monitor {
    pub(crate) async fn run(self) {
        let mut rest = PERIOD;
        loop {
            let online_since = Instant::now();
            self.directories.unless_offline(self.dir, self.watch()).await;
            self.directories.notify_changed();
            if online_since.elapsed() > PROBATION {
                rest = PERIOD;
            }
            self.reopen(rest).await;
            rest = (rest * 2).min(PROBATION);
        }
    }

    /// Returns once the directory is offline.
    async fn watch(&self) {
        let mut last_probe = Instant::now();
        while self.log_dirs().is_online(self.dir) {
            let limit = self.node.config().log_dir_failure_timeout;
            sleep(PERIOD.min(limit / PROBES)).await;
            let is_probe_due = last_probe.elapsed() >= limit / PROBES;
            if is_probe_due {
                last_probe = Instant::now();
            }
            if timeout(limit, self.check(is_probe_due)).await.is_err() {
                self.log_dirs().fail(self.dir, &LogError::Hung(limit));
            }
        }
    }

    /// A failure of the disk has taken the directory offline. Any other is tried again.
    async fn check(&self, is_probe_due: bool) {
        let (log_dirs, dir) = (self.log_dirs().clone(), self.dir);
        let mut checked = Box::pin(blocking(move || {
            let _ = log_dirs.check_space(dir);
            if is_probe_due {
                let _ = log_dirs.probe(dir);
            }
        }));
        if timeout(SUSPECT_AFTER, &mut checked).await.is_err() {
            self.directories.set_suspect(dir, true);
            checked.await;
        }
        self.directories.set_suspect(dir, false);
    }

    /// Returns once the directory is online, which is no sooner than after `rest`.
    async fn reopen(&self, rest: Duration) {
        let (earliest, dir) = (Instant::now() + rest, self.dir);
        loop {
            sleep(PERIOD).await;
            let log_dirs = self.log_dirs().clone();
            // A read that still hangs shows that the disk does not work yet.
            if blocking(move || log_dirs.release(dir)).await
                && !self.directories.has_overdue_read(dir)
            {
                break;
            }
        }
        tokio::time::sleep_until(earliest).await;
        let (mut pause, mut last_reason) = (PERIOD, String::new());
        loop {
            let (node, index) = (self.node.clone(), self.index.clone());
            let log_dirs = self.log_dirs().clone();
            match blocking(move || reopen(&node, &log_dirs, &index, dir)).await {
                Ok(reopened) => break self.directories.hand_over(reopened),
                Err(error) if error.to_string() == last_reason => {}
                Err(error) => {
                    tracing::warn!("{:?} is still offline: {error}", self.log_dirs().path(dir));
                    last_reason = error.to_string();
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        self.directories.set_suspect(dir, false);
        // It may be offline again by the time that this task runs.
        self.directories.wait_for(|| !self.directories.is_handed_over(dir)).await;
    }

    fn log_dirs(&self) -> &Arc<LogDirs> {
        self.directories.log_dirs()
    }
}
