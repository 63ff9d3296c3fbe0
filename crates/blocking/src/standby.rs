//! Spare threads that take over from a reactor thread only if it really blocks.
//!
//! Tokio's `block_in_place` sets the calling thread's tasks aside, and queues a request for a thread
//! of its blocking pool to take them over. If the work ends first, the caller takes its tasks back,
//! and the request finds nothing to do. But queueing the request wakes an idle thread, and that
//! costs more than a small write does.
//!
//! So while writes are frequent, no thread of that pool is idle: each is *standing by*, in a job that
//! sleeps. A request then only joins the queue. After every [`TICK`], one thread leaves its job,
//! works through the queue and stands by again, unless it finds tasks to take over.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

/// About how long a write that blocks can hold up the other tasks of its thread.
const TICK: Duration = Duration::from_millis(4);

/// After this many ticks without a write the threads stop standing by, so an idle broker is silent.
const IDLE_TICKS: usize = 4;

pub(crate) struct Standby {
    /// The size of tokio's blocking pool, less the reactor's threads.
    spare_threads: usize,
    standing_by: AtomicUsize,
    idle_ticks: AtomicUsize,
    /// Held by the one thread that waits for the next tick.
    ticking: Mutex<()>,
}

impl Standby {
    pub(crate) fn new(spare_threads: usize) -> Self {
        Self { spare_threads, standing_by: 0.into(), idle_ticks: 0.into(), ticking: Mutex::new(()) }
    }

    /// Makes every spare thread stand by. If one slips away, the next hand-over merely wakes it.
    pub(crate) fn expect_hand_over(self: &Arc<Self>) {
        self.idle_ticks.store(0, Relaxed);
        let one_more = |count| (count < self.spare_threads).then_some(count + 1);
        while self.standing_by.fetch_update(Relaxed, Relaxed, one_more).is_ok() {
            self.clone().join_queue();
        }
    }

    fn join_queue(self: Arc<Self>) {
        tokio::task::spawn_blocking(move || self.stand_by());
    }

    fn stand_by(self: Arc<Self>) {
        let ticking = self.ticking.lock();
        if self.idle_ticks.fetch_add(1, Relaxed) >= IDLE_TICKS {
            self.standing_by.fetch_sub(1, Relaxed);
            return;
        }
        std::thread::sleep(TICK);
        drop(ticking);
        // This job goes behind the requests that have come meanwhile, which the thread now serves.
        self.join_queue();
    }
}
