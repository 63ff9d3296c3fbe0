//! Which flushes of one log are on their way, so that each is asked for once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use klamm_log::{FlushScope, Log};
use tokio::sync::{Mutex, MutexGuard};

/// A `flush.ms` above this is Kafka's way to say never, and gets no timer.
const NEVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Default)]
pub(crate) struct FlushSchedule {
    has_sealed_flush: AtomicBool,
    has_timed_flush: AtomicBool,
    has_failed: AtomicBool,
    flushing: Mutex<()>,
}

impl FlushSchedule {
    /// The flushes that a write calls for and that are not on their way yet, each with its delay.
    pub(crate) fn after_write(
        &self,
        log: &Log,
    ) -> impl Iterator<Item = (FlushScope, Duration)> + use<> {
        let (mut sealed, mut timed) = (None, None);
        if log.has_unflushed_segments() && !self.has_sealed_flush.swap(true, SeqCst) {
            sealed = Some((FlushScope::Sealed, Duration::ZERO));
        }
        let interval = log.config().flush;
        let is_dirty = log.recovery_point() < log.end_offset();
        let has_timer = !log.config().syncs_every_write() && interval < NEVER;
        if has_timer && is_dirty && !self.has_timed_flush.swap(true, SeqCst) {
            timed = Some((FlushScope::Everything, interval));
        }
        sealed.into_iter().chain(timed)
    }

    /// The delay of a flush is over, so a later write needs another.
    pub(crate) fn on_due(&self, scope: FlushScope) {
        match scope {
            FlushScope::Sealed => self.has_sealed_flush.store(false, SeqCst),
            FlushScope::Everything => self.has_timed_flush.store(false, SeqCst),
        }
    }

    /// One flush runs at a time, so those that queue behind it share the next.
    pub(crate) async fn lock(&self) -> MutexGuard<'_, ()> {
        self.flushing.lock().await
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed.load(SeqCst)
    }

    pub(crate) fn set_failed(&self, has_failed: bool) {
        self.has_failed.store(has_failed, SeqCst);
    }
}
