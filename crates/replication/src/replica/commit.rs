//! Waits for the high watermark.

use std::collections::VecDeque;

use klamm_protocol::Offset;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::ReplicaError;

type Verdict = Result<(), ReplicaError>;

/// Records that are in the leader's log, but not yet on all its in-sync followers.
pub struct Commit(oneshot::Receiver<Verdict>);

impl Commit {
    pub(super) async fn wait(self) -> Verdict {
        self.0.await.unwrap_or(Err(ReplicaError::NotLeaderOrFollower))
    }

    pub async fn wait_until(self, deadline: Instant) -> Verdict {
        timeout_at(deadline, self.wait()).await.unwrap_or(Err(ReplicaError::TimedOut))
    }
}

/// The waits of one leader epoch, by offset. Dropping them fails them.
#[derive(Default)]
pub(super) struct Commits(VecDeque<(Offset, oneshot::Sender<Verdict>)>);

impl Commits {
    /// A wait for the watermark to reach `offset`.
    pub(super) fn add(&mut self, offset: Offset) -> Commit {
        if self.0.len() == self.0.capacity() {
            // While the watermark is stuck, waits that timed out would pile up.
            self.0.retain(|(_, waiter)| !waiter.is_closed());
            self.0.reserve(self.0.len());
        }
        let (waiter, commit) = oneshot::channel();
        let index = self.0.partition_point(|(awaited, _)| *awaited <= offset);
        self.0.insert(index, (offset, waiter));
        Commit(commit)
    }

    pub(super) fn complete(&mut self, high_watermark: Offset) {
        while let Some((_, waiter)) = self.0.pop_front_if(|(offset, _)| *offset <= high_watermark) {
            let _ = waiter.send(Ok(()));
        }
    }

    pub(super) fn fail_below_min_isr(&mut self) {
        for (_, waiter) in self.0.drain(..) {
            let _ = waiter.send(Err(ReplicaError::NotEnoughReplicasAfterAppend));
        }
    }
}
