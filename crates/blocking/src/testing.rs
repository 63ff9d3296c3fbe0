//! Runs blocking work as tasks, for the simulation. Changes nothing until [`run_as_tasks`] is called.

use std::cell::Cell;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::sleep;

thread_local! {
    pub(crate) static DELAYS: Cell<Option<Delays>> = const { Cell::new(None) };
}

/// How long blocking work seems to take.
#[derive(Clone, Copy)]
pub struct Delays {
    /// Before and after work on another thread.
    pub on_another_thread: fn() -> Duration,
    /// Before and after work in place. With zero, no other task runs meanwhile.
    pub in_place: fn() -> Duration,
}

/// From now on, work that this thread starts runs on its own runtime.
pub fn run_as_tasks(delays: Delays) {
    DELAYS.set(Some(delays));
}

impl Delays {
    pub(crate) fn spawn<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        tokio::spawn(between(self.on_another_thread, work))
    }

    pub(crate) async fn run_in_place<T>(self, work: impl FnOnce() -> T) -> T {
        between(self.in_place, work).await
    }
}

async fn between<T>(delay: fn() -> Duration, work: impl FnOnce() -> T) -> T {
    pause(delay()).await;
    let done = work();
    pause(delay()).await;
    done
}

async fn pause(delay: Duration) {
    if !delay.is_zero() {
        sleep(delay).await;
    }
}
