//! Notices when a task that a broker cannot do without has ended.
//!
//! A broker that has lost its controller task or a fetcher still accepts connections, and looks
//! healthy while it does harm. It is better to exit, so that its leaders move and it is restarted.

use std::any::Any;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TaskFailure {
    #[error("the task {0:?} has ended, and the broker cannot go on without it. This is a bug")]
    Ended(String),
    #[error("the task {0:?} has panicked: {1}. This is a bug")]
    Panicked(String, String),
}

/// Its clones share one state. It keeps the first failure, for whoever awaits [`Self::failure`].
#[derive(Clone, Default)]
pub struct Supervisor(Arc<State>);

#[derive(Default)]
struct State {
    failure: SetOnce<TaskFailure>,
    is_stopping: AtomicBool,
}

/// A long-lived task. Dropping this handle ends the task, and is no failure.
#[must_use]
pub struct Task {
    handle: JoinHandle<()>,
    is_wanted: Arc<AtomicBool>,
}

impl Supervisor {
    /// Starts a task that has to run for as long as its handle is kept.
    pub fn spawn(
        &self,
        name: impl Into<String>,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> Task {
        let name = name.into();
        #[cfg(feature = "testing")]
        let task = crate::faults::inject(name.clone(), task);
        let is_wanted = Arc::new(AtomicBool::new(true));
        let report = EndReport { supervisor: self.clone(), name, is_wanted: is_wanted.clone() };
        let handle = tokio::spawn(async move {
            report.supervisor.catch_panic(&report.name, task).await;
            drop(report);
        });
        Task { handle, is_wanted }
    }

    /// Watches a task that a lower crate has started. That crate may abort it, which is no failure.
    pub fn adopt(&self, name: &'static str, task: JoinHandle<()>) {
        #[cfg(feature = "testing")]
        let task = crate::faults::inject_into_spawned(name, task);
        let supervisor = self.clone();
        self.spawn_job(name, async move {
            match task.await.map_err(|error| error.try_into_panic()) {
                Ok(()) => supervisor.report_end(name),
                Err(Ok(panic)) => resume_unwind(panic),
                Err(Err(_aborted)) => {}
            }
        });
    }

    /// Starts work that ends by itself, but would leave the broker stuck if it panicked.
    pub fn spawn_job(&self, name: &'static str, job: impl Future<Output = ()> + Send + 'static) {
        let supervisor = self.clone();
        tokio::spawn(async move { supervisor.catch_panic(name, job).await });
    }

    /// The broker is stopping, so from now on a task may end. A panic is still a failure.
    pub fn allow_ends(&self) {
        self.0.is_stopping.store(true, Ordering::SeqCst);
    }

    /// Waits for the first failure, and logs it.
    pub async fn failure(&self) -> TaskFailure {
        let failure = self.0.failure.wait().await.clone();
        tracing::error!("Exiting, because {failure}");
        failure
    }

    async fn catch_panic(&self, name: &str, task: impl Future<Output = ()>) {
        if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
            let _ = self.0.failure.set(TaskFailure::Panicked(name.into(), message_of(&*panic)));
        }
    }

    fn report_end(&self, name: &str) {
        if !self.0.is_stopping.load(Ordering::SeqCst) {
            let _ = self.0.failure.set(TaskFailure::Ended(name.into()));
        }
    }
}

/// Reports when it is dropped, so a task whose runtime has died counts as ended too.
struct EndReport {
    supervisor: Supervisor,
    name: String,
    is_wanted: Arc<AtomicBool>,
}

impl Drop for EndReport {
    fn drop(&mut self) {
        if self.is_wanted.load(Ordering::SeqCst) {
            self.supervisor.report_end(&self.name);
        }
    }
}

impl Task {
    /// Ends the task, and waits until it has let go of all that it holds.
    pub async fn stop(mut self) {
        self.abort();
        let _ = (&mut self.handle).await;
    }

    /// Waits for a task that has been told to end, after [`Supervisor::allow_ends`].
    pub async fn join(mut self) {
        let _ = (&mut self.handle).await;
    }

    fn abort(&self) {
        self.is_wanted.store(false, Ordering::SeqCst);
        self.handle.abort();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.abort();
    }
}

fn message_of(panic: &(dyn Any + Send)) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message").to_owned()
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn a_task_that_ends_or_panics_is_named() {
        let supervisor = Supervisor::default();
        let _task = supervisor.spawn("short", async {});
        assert_eq!(supervisor.failure().await, TaskFailure::Ended("short".into()));

        let supervisor = Supervisor::default();
        supervisor.adopt("adopted", tokio::spawn(async { panic!("no") }));
        assert_eq!(
            supervisor.failure().await,
            TaskFailure::Panicked("adopted".into(), "no".into())
        );
    }

    #[tokio::test]
    async fn a_task_whose_runtime_has_died_has_ended() {
        let supervisor = Supervisor::default();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let _task = {
            let _inside = runtime.enter();
            supervisor.spawn("orphan", pending())
        };
        runtime.shutdown_background();
        assert_eq!(supervisor.failure().await, TaskFailure::Ended("orphan".into()));
    }

    #[tokio::test]
    async fn only_a_panic_is_a_failure_in_a_job_or_in_a_broker_that_stops() {
        let supervisor = Supervisor::default();
        supervisor.spawn_job("job", async {});
        supervisor.spawn("stopped", pending()).stop().await;
        supervisor.allow_ends();
        supervisor.spawn("last", async {}).join().await;
        supervisor.spawn_job("broken", async { panic!("no") });
        assert_eq!(supervisor.failure().await, TaskFailure::Panicked("broken".into(), "no".into()));
    }
}
