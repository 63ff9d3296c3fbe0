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
    /// Runs the work, and says how much longer it takes because its disk hangs.
    pub hang: fn(&mut dyn FnMut()) -> Duration,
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
        tokio::spawn(self.between(self.on_another_thread, work))
    }

    pub(crate) async fn run_in_place<T>(self, work: impl FnOnce() -> T) -> T {
        self.between(self.in_place, work).await
    }

    async fn between<T>(self, delay: fn() -> Duration, work: impl FnOnce() -> T) -> T {
        pause(delay()).await;
        let (mut work, mut done) = (Some(work), None);
        let hang = (self.hang)(&mut || done = work.take().map(|work| work()));
        pause(hang).await;
        pause(delay()).await;
        done.expect("the work has run")
    }
}

async fn pause(delay: Duration) {
    if !delay.is_zero() {
        sleep(delay).await;
    }
}
