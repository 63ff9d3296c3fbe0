//! The ways to run work that may block. They work on any tokio runtime.

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::JoinHandle;

use crate::reactor::with_own_threads;

/// Runs `work` on a thread that may block. It runs to its end even if the handle is dropped.
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    #[cfg(feature = "testing")]
    if let Some(delays) = crate::testing::DELAYS.get() {
        return delays.spawn(work);
    }
    let reactor = Handle::current();
    with_own_threads(|threads| match threads {
        Some(threads) => threads.blocking_pool.spawn_blocking(move || {
            let _in_reactor = reactor.enter();
            work()
        }),
        None => reactor.spawn_blocking(work),
    })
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

/// Runs work that seldom blocks on the calling thread, which stops being a reactor thread until the
/// work is done. If the work does block, another thread takes over all the other tasks.
///
/// On a [`Reactor`](crate::Reactor) this wakes no thread. Nothing else in the calling task runs
/// meanwhile, and `work` should wake no task, as that is dearer from outside the reactor.
pub async fn blocking_in_place<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    #[cfg(feature = "testing")]
    if let Some(delays) = crate::testing::DELAYS.get() {
        return delays.run_in_place(work).await;
    }
    if Handle::current().runtime_flavor() != RuntimeFlavor::MultiThread {
        return blocking(work).await;
    }
    with_own_threads(|threads| threads.map(|threads| threads.standby.expect_hand_over()));
    tokio::task::block_in_place(work)
}
