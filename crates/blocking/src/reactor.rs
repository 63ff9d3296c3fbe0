//! A tokio runtime on which a thread can give up its place in the reactor cheaply.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, OnceLock};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::standby::Standby;

/// Threads of tokio's own blocking pool beyond one for each writer. A library may block there.
const THREADS_FOR_LIBRARIES: usize = 1;

thread_local! {
    static OWN_THREADS: RefCell<Option<Arc<Threads>>> = const { RefCell::new(None) };
}

/// The threads of a [`Reactor`] that run no task.
pub(crate) struct Threads {
    /// For slow work. It is a pool of its own, since [`Standby`] keeps tokio's pool full.
    pub(crate) blocking_pool: Handle,
    pub(crate) standby: Arc<Standby>,
}

/// Gives `action` the threads of the [`Reactor`] that this thread belongs to, if there is one.
pub(crate) fn with_own_threads<T>(action: impl FnOnce(Option<&Threads>) -> T) -> T {
    OWN_THREADS.with_borrow(|threads| action(threads.as_deref()))
}

/// Dropping it ends its tasks, and waits for the blocking work that has started.
pub struct Reactor {
    runtime: Runtime,
    blocking_pool: Runtime,
    threads: Arc<Threads>,
}

impl Reactor {
    /// `writers` is how many tasks may be in [`blocking_in_place`](crate::blocking_in_place) at
    /// once. By default there is a reactor thread for each core.
    pub fn new(writers: usize, reactor_threads: Option<usize>) -> io::Result<Self> {
        let shared = Arc::new(OnceLock::<Arc<Threads>>::new());
        let on_start = |shared: Arc<OnceLock<Arc<Threads>>>| {
            move || OWN_THREADS.set(Some(shared.wait().clone()))
        };
        let blocking_pool =
            Builder::new_current_thread().on_thread_start(on_start(shared.clone())).build()?;
        let spare_threads = writers + THREADS_FOR_LIBRARIES;
        let threads = shared.get_or_init(|| {
            let standby = Arc::new(Standby::new(spare_threads));
            Arc::new(Threads { blocking_pool: blocking_pool.handle().clone(), standby })
        });
        let mut builder = Builder::new_multi_thread();
        builder.enable_all().max_blocking_threads(spare_threads);
        builder.on_thread_start(on_start(shared.clone()));
        if let Some(count) = reactor_threads {
            builder.worker_threads(count);
        }
        Ok(Self { runtime: builder.build()?, blocking_pool, threads: threads.clone() })
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let outer = OWN_THREADS.replace(Some(self.threads.clone()));
        let output = self.runtime.block_on(future);
        OWN_THREADS.set(outer);
        output
    }

    /// Ends the tasks, and waits for nothing.
    pub fn shutdown_background(self) {
        self.runtime.shutdown_background();
        self.blocking_pool.shutdown_background();
    }
}
