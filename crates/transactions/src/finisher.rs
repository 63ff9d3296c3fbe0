//! Takes each decided transaction of a shard from Prepare to Complete.

use std::panic::resume_unwind;
use std::sync::{Arc, Weak};
use std::time::Duration;

use klamm_coordinator::Coordinator;
use klamm_node::{Supervisor, Task};
use klamm_protocol::{ErrorCode, LeaderEpoch, TopicName};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::markers::{Leaders, write_all};
use crate::shard::{Effects, Prepared, Shard};

/// The pause between waits for a Prepare record that is slow to commit.
const COMMIT_RETRY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Finisher {
    pub(crate) shards: Weak<Coordinator<Shard>>,
    pub(crate) partition: i32,
    pub(crate) epoch: LeaderEpoch,
    pub(crate) leaders: Arc<dyn Leaders>,
}

impl Finisher {
    /// Works until the returned task is dropped with its shard, and then abandons what is left.
    pub(crate) fn start(self, supervisor: &Supervisor) -> (Task, mpsc::UnboundedSender<Prepared>) {
        let (sender, mut prepared) = mpsc::unbounded_channel();
        let name = format!("markers of {}-{}", TopicName::TRANSACTION_STATE, self.partition);
        let task = supervisor.spawn(name, async move {
            let mut finishing = JoinSet::new();
            loop {
                tokio::select! {
                    biased;
                    Some(ended) = finishing.join_next() => {
                        if let Err(Ok(panic)) = ended.map_err(|error| error.try_into_panic()) {
                            resume_unwind(panic);
                        }
                    }
                    Some(prepared) = prepared.recv() => {
                        finishing.spawn(self.clone().finish(prepared));
                    }
                    else => return,
                }
            }
        });
        (task, sender)
    }

    async fn finish(self, (id, markers): Prepared) {
        // Until the decision is committed, another coordinator could make the opposite one.
        while self.decide(|_, _| {}).await.is_err() {
            sleep(COMMIT_RETRY).await;
        }
        write_all(&*self.leaders, &id, markers).await;
        // Only once: a second try could meet the id's next transaction. If the log refuses the
        // record the shard tries again, and if it is lost the next coordinator starts over. So
        // nothing has to wait for its commit.
        drop(self.decide(|shard, effects| shard.complete(&id, effects)));
    }

    /// Decides at once, in this finisher's own shard and never a later one. The future waits for
    /// commit.
    fn decide(
        &self,
        decision: impl FnOnce(&Shard, &mut Effects),
    ) -> impl Future<Output = Result<(), ErrorCode>> {
        let decided = self.shards.upgrade().map(|shards| {
            shards.decide_in(self.partition, |shard, effects| {
                let is_own = shard.epoch == self.epoch;
                is_own.then(|| decision(shard, effects)).ok_or(ErrorCode::NotCoordinator)
            })
        });
        async { decided.ok_or(ErrorCode::NotCoordinator)?.await }
    }
}
