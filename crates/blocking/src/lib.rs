//! The seam between the reactor and the threads that may block.
//!
//! A broker starts all such work here, so that a simulation can run it in an order of its choosing.

use tokio::task::JoinHandle;

/// Runs `work` on a thread that may block. It runs to its end even if the handle is dropped.
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    #[cfg(feature = "testing")]
    if let Some(delay) = testing::DELAY.get() {
        return testing::spawn(delay, work);
    }
    tokio::task::spawn_blocking(work)
}

/// Runs work that may wait for the disk, or compute for long, off the reactor.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and takes this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Changes nothing until [`testing::run_as_tasks`] is called.
#[cfg(feature = "testing")]
pub mod testing {
    use std::cell::Cell;
    use std::time::Duration;

    use tokio::task::JoinHandle;
    use tokio::time::sleep;

    thread_local! {
        pub(super) static DELAY: Cell<Option<fn() -> Duration>> = const { Cell::new(None) };
    }

    /// From now on, work that this thread starts runs on its own runtime, between two `delay`s.
    pub fn run_as_tasks(delay: fn() -> Duration) {
        DELAY.set(Some(delay));
    }

    pub(super) fn spawn<T: Send + 'static>(
        delay: fn() -> Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        tokio::spawn(async move {
            sleep(delay()).await;
            let done = work();
            sleep(delay()).await;
            done
        })
    }
}
