//! A process is a tokio runtime with a paused clock, which runs only when it is stepped. Not
//! stepping it is a pause, and dropping it is a kill.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime, RuntimeMetrics};
use tokio::time::{Instant, advance, sleep};

use super::Host;
use super::time::{TICK, now};

/// A runtime does not tell when its next timer is due, so an idle one is stepped this often. Its
/// timers are as late as those of a busy machine.
const LONGEST_REST: Duration = Duration::from_millis(20);

thread_local! {
    static CURRENT: Cell<Option<Host>> = const { Cell::new(None) };
    static NEW_ALARMS: RefCell<Vec<Duration>> = const { RefCell::new(Vec::new()) };
}

/// The host whose process is being stepped.
pub(crate) fn current() -> Option<Host> {
    CURRENT.get()
}

/// Has the current process stepped when `delay` is over, so that a sleep for it ends on time.
pub(crate) fn wake_after(delay: Duration) -> Duration {
    NEW_ALARMS.with_borrow_mut(|alarms| alarms.push(now() + delay));
    delay
}

pub(crate) struct Process {
    host: Host,
    runtime: Runtime,
    metrics: RuntimeMetrics,
    /// One moment, by the world's clock and by the runtime's.
    origin: (Duration, Instant),
    alarms: BTreeSet<Duration>,
    rests_until: Duration,
}

impl Process {
    pub(crate) fn new(host: Host) -> Self {
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .on_thread_start(|| panic!("blocking work must start in klamm_blocking"))
            .build()
            .expect("it needs nothing of the system");
        let origin = (now(), runtime.block_on(async { Instant::now() }));
        let (metrics, alarms) = (runtime.metrics(), BTreeSet::new());
        Self { host, runtime, metrics, origin, alarms, rests_until: now() }
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.runtime.spawn(task)
    }

    /// Runs its tasks until all of them wait, if any may have work. Says whether it did.
    pub(crate) fn step(&mut self) -> bool {
        let now = now();
        let is_woken = self.metrics.global_queue_depth() > 0;
        if !is_woken && now < self.rests_until {
            return false;
        }
        CURRENT.set(Some(self.host));
        let local = self.origin.1 + (now - self.origin.0);
        self.runtime.block_on(async {
            if local > Instant::now() {
                advance(local - Instant::now()).await;
            }
            // A paused clock moves only when no task can run.
            sleep(TICK).await;
        });
        CURRENT.set(None);
        NEW_ALARMS.with_borrow_mut(|new| self.alarms.extend(new.drain(..)));
        while self.alarms.first().is_some_and(|alarm| *alarm <= now) {
            self.alarms.pop_first();
        }
        self.rests_until = (now + LONGEST_REST).min(*self.alarms.first().unwrap_or(&Duration::MAX));
        true
    }
}
