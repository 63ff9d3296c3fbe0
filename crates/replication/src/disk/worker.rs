//! A log directory's worker: the task that makes the directory's appends, one job after another.
//!
//! Even a small write can block. The worker writes through `klamm_blocking::blocking_in_place`, so a
//! disk that hangs holds up this task and one thread, and nothing else. A job is a whole burst of
//! produces or a whole fetch response, so its caller is woken once for all of its partitions.

use std::path::Path;

use futures_util::future::BoxFuture;
use klamm_node::{Supervisor, Task};
use tokio::sync::{mpsc, oneshot};

pub(crate) struct Worker {
    jobs: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
}

impl Worker {
    pub(crate) fn start(path: &Path, supervisor: &Supervisor) -> (Self, Task) {
        let (jobs, mut queue) = mpsc::unbounded_channel::<BoxFuture<'static, ()>>();
        let task = supervisor.spawn(format!("disk worker of {}", path.display()), async move {
            while let Some(job) = queue.recv().await {
                job.await;
            }
        });
        (Self { jobs }, task)
    }

    /// Queues a job whose result nobody waits for.
    pub(crate) fn submit(&self, job: impl Future<Output = ()> + Send + 'static) {
        // Sending fails only once the broker has stopped or failed.
        let _ = self.jobs.send(Box::pin(job));
    }

    /// Queues a job at once. It runs to its end even if the returned future is dropped.
    pub(crate) fn run<T, Job>(&self, job: Job) -> impl Future<Output = T> + use<T, Job>
    where
        T: Send + 'static,
        Job: Future<Output = T> + Send + 'static,
    {
        let (job, result) = split_off_result(job);
        self.submit(job);
        result
    }
}

/// Gives a job to run elsewhere, and a future for its result. If the broker ends first, that
/// future never completes.
pub(crate) fn split_off_result<T>(
    job: impl Future<Output = T>,
) -> (impl Future<Output = ()>, impl Future<Output = T>) {
    let (sender, receiver) = oneshot::channel();
    let result = async move {
        match receiver.await {
            Ok(value) => value,
            Err(_) => std::future::pending().await,
        }
    };
    (async move { drop(sender.send(job.await)) }, result)
}
