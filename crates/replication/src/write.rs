//! One change to one log, from its check to its outcome.

use klamm_log::Log;
use klamm_metadata::StateVersion;
use klamm_partition::{Refusal, Waiter};
use klamm_protocol::Offset;
use tokio::sync::oneshot;

use crate::error::ReplicaError;

pub(crate) type Partition = klamm_partition::Partition<StateVersion, WaitSender>;

/// How a partition answers a wait.
pub(crate) struct WaitSender(pub(crate) oneshot::Sender<Result<Offset, Refusal>>);

impl Waiter for WaitSender {
    fn is_abandoned(&self) -> bool {
        self.0.is_closed()
    }
}

/// A write is checked, and then either refused, or run and finished.
pub(crate) trait Write: Send {
    /// Whether the partition allows the write at this moment.
    fn check(&mut self, partition: &Partition) -> Result<(), Refusal>;

    fn refuse(self: Box<Self>, refusal: Refusal);

    /// Blocks.
    fn run(&mut self, log: &mut Log);

    /// The partition has been told of the write.
    fn finish(self: Box<Self>);
}

/// Makes a write of three steps. `work` gets what `check` has returned, and `done` the outcome.
pub(crate) fn write_of<Checked: Send + 'static, T: Send + 'static>(
    check: impl Fn(&Partition) -> Result<Checked, Refusal> + Send + 'static,
    work: impl FnOnce(&mut Log, Checked) -> Result<T, ReplicaError> + Send + 'static,
    done: impl FnOnce(Result<T, ReplicaError>) + Send + 'static,
) -> Box<dyn Write> {
    Box::new(Steps { check, checked: None, work: Some(work), outcome: None, done })
}

struct Steps<Check, Checked, Work, T, Done> {
    check: Check,
    checked: Option<Checked>,
    work: Option<Work>,
    outcome: Option<Result<T, ReplicaError>>,
    done: Done,
}

impl<Check, Checked, Work, T, Done> Write for Steps<Check, Checked, Work, T, Done>
where
    Check: Fn(&Partition) -> Result<Checked, Refusal> + Send,
    Checked: Send,
    Work: FnOnce(&mut Log, Checked) -> Result<T, ReplicaError> + Send,
    T: Send,
    Done: FnOnce(Result<T, ReplicaError>) + Send,
{
    fn check(&mut self, partition: &Partition) -> Result<(), Refusal> {
        self.checked = Some((self.check)(partition)?);
        Ok(())
    }

    fn refuse(self: Box<Self>, refusal: Refusal) {
        (self.done)(Err(refusal.into()));
    }

    fn run(&mut self, log: &mut Log) {
        let work = self.work.take().expect("a write runs once");
        self.outcome = Some(work(log, self.checked.take().expect("a write is checked first")));
    }

    fn finish(self: Box<Self>) {
        (self.done)(self.outcome.expect("a write has run before it finishes"));
    }
}
