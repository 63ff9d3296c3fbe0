//! Routes requests to the shards that this broker leads, and holds replies back until commit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use klamm_node::Supervisor;
use klamm_protocol::records::Marker;
use klamm_protocol::{
    Clock, ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicName, TopicPartition,
};
use parking_lot::RwLock;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::active::Active;
use crate::effects::Listener;
use crate::effects::{Written, after};
use crate::internal_topic::partition_for;
use crate::shard::{RunningShard, Shard};
use crate::state_log::for_client;
use crate::{EffectsOf, Parked, StateLog, StateMachine, Steps};

/// The shards of one internal topic.
pub struct Coordinator<M: StateMachine> {
    topic: TopicName,
    commit_timeout: Duration,
    clock: Arc<dyn Clock>,
    listener: Listener,
    supervisor: Supervisor,
    new_machine: Box<dyn Fn(i32, LeaderEpoch) -> M + Send + Sync>,
    partition_count: AtomicI32,
    shards: RwLock<BTreeMap<i32, RunningShard<M>>>,
}

impl<M: StateMachine> Coordinator<M> {
    /// `new_machine` makes the empty state of a partition, at the start of a leader epoch.
    pub fn new(
        topic: TopicName,
        commit_timeout: Duration,
        clock: Arc<dyn Clock>,
        supervisor: Supervisor,
        new_machine: impl Fn(i32, LeaderEpoch) -> M + Send + Sync + 'static,
    ) -> Self {
        Self {
            topic,
            commit_timeout,
            clock,
            listener: Arc::new(drop),
            supervisor,
            new_machine: Box::new(new_machine),
            partition_count: AtomicI32::new(0),
            shards: RwLock::default(),
        }
    }

    #[must_use]
    pub fn with_listener(self, listener: Listener) -> Self {
        Self { listener, ..self }
    }

    /// Until this is called, no key has a coordinator here.
    pub fn set_partition_count(&self, count: i32) {
        self.partition_count.store(count, Ordering::Release);
    }

    /// Starts to serve a partition, in place of any earlier epoch's shard. An empty log is served
    /// at once; any other is loaded by a task on the current runtime.
    pub fn lead(&self, partition: i32, log: Arc<dyn StateLog>) {
        let name = TopicPartition::new(self.topic.clone(), partition);
        let machine = (self.new_machine)(partition, log.leader_epoch());
        let shard = Shard::start(
            name,
            machine,
            log,
            self.clock.clone(),
            self.listener.clone(),
            &self.supervisor,
        );
        let former = self.shards.write().insert(partition, shard);
        // Only now, so that freeing a large state does not hold up the other shards.
        drop(former);
    }

    /// Forgets a partition's state and fails its parked requests.
    pub fn resign(&self, partition: i32) {
        let former = self.shards.write().remove(&partition);
        drop(former);
    }

    pub fn led_partitions(&self) -> Vec<i32> {
        self.shards.read().keys().copied().collect()
    }

    /// Makes a decision, at once, in the shard that holds `key`. The future gives its result when
    /// all that the decision wrote, or could have seen, is committed.
    pub fn decide<T, F>(
        &self,
        key: &str,
        decision: F,
    ) -> impl Future<Output = Result<T, ErrorCode>> + use<M, T, F>
    where
        F: FnOnce(&mut M, &mut EffectsOf<M>) -> Result<T, ErrorCode>,
    {
        self.decide_in(self.partition_of(key), decision)
    }

    /// Like [`Self::decide`], in a given partition.
    pub fn decide_in<T, F>(
        &self,
        partition: i32,
        decision: F,
    ) -> impl Future<Output = Result<T, ErrorCode>> + use<M, T, F>
    where
        F: FnOnce(&mut M, &mut EffectsOf<M>) -> Result<T, ErrorCode>,
    {
        let decided = self.run(partition, |active| active.decide(decision));
        let deadline = after(self.commit_timeout);
        async move {
            let (shard, (reply, written)) = decided?;
            commit(&*shard.log, written, deadline).await?;
            reply
        }
    }

    /// Like [`Self::decide`], for a request that takes several decisions.
    pub fn decide_steps<T, E, F>(
        &self,
        key: &str,
        decisions: F,
    ) -> impl Future<Output = Result<T, E>> + use<M, T, E, F>
    where
        E: From<ErrorCode>,
        F: FnOnce(&mut Steps<M>) -> Result<T, E>,
    {
        let decided = self.run(self.partition_of(key), |active| {
            (decisions(&mut Steps(active)), active.applied())
        });
        let deadline = after(self.commit_timeout);
        async move {
            let (shard, (reply, applied)) = decided?;
            commit(&*shard.log, Ok(applied), deadline).await?;
            reply
        }
    }

    /// Makes a decision that may leave its request for a later decision to answer.
    pub async fn decide_parked<T>(
        &self,
        key: &str,
        decision: impl FnOnce(&mut M, Parked<T>, &mut EffectsOf<M>),
    ) -> Result<T, ErrorCode> {
        let decided = self.decide_parked_steps(key, |steps, parked| {
            steps.finish(|machine, effects| decision(machine, parked, effects));
        });
        decided.await
    }

    /// Like [`Self::decide_parked`], for a request that takes several decisions.
    pub async fn decide_parked_steps<T>(
        &self,
        key: &str,
        decisions: impl FnOnce(&mut Steps<M>, Parked<T>),
    ) -> Result<T, ErrorCode> {
        let (sender, answer) = oneshot::channel();
        let (shard, ()) = self
            .run(self.partition_of(key), |active| decisions(&mut Steps(active), Parked(sender)))?;
        let (reply, written) = answer.await.map_err(|_| ErrorCode::NotCoordinator)?;
        commit(&*shard.log, written, after(self.commit_timeout)).await?;
        reply
    }

    /// Makes a decision in every shard, without waiting for commit. A shard that is loading makes
    /// it before it serves any request.
    pub fn notify_all(
        &self,
        notice: impl FnOnce(&mut M, &mut EffectsOf<M>) + Clone + Send + 'static,
    ) {
        for shard in self.led_partitions().into_iter().filter_map(|index| self.shard(index)) {
            shard.notify(Box::new(notice.clone()));
        }
    }

    /// Ends a producer's transaction in a partition, at once, unless `check` refuses under the
    /// shard's lock. The future waits for commit.
    pub fn write_marker(
        &self,
        partition: i32,
        producer: ProducerId,
        epoch: ProducerEpoch,
        marker: Marker,
        check: &dyn Fn() -> Result<(), ErrorCode>,
    ) -> impl Future<Output = Result<(), ErrorCode>> + use<M> {
        let appended = self.run(partition, |active| {
            check().and_then(|()| active.write_marker(producer, epoch, marker))
        });
        let deadline = after(self.commit_timeout);
        async move {
            let (shard, written) = appended?;
            commit(&*shard.log, written, deadline).await
        }
    }

    fn partition_of(&self, key: &str) -> i32 {
        match self.partition_count.load(Ordering::Acquire) {
            0 => -1,
            count => partition_for(key, count),
        }
    }

    fn shard(&self, partition: i32) -> Option<Arc<Shard<M>>> {
        self.shards.read().get(&partition).map(|running| running.shard.clone())
    }

    fn run<T>(
        &self,
        partition: i32,
        work: impl FnOnce(&mut Active<M>) -> T,
    ) -> Result<(Arc<Shard<M>>, T), ErrorCode> {
        let shard = self.shard(partition).ok_or(ErrorCode::NotCoordinator)?;
        let value = shard.with(work)?;
        Ok((shard, value))
    }
}

async fn commit(log: &dyn StateLog, written: Written, deadline: Instant) -> Result<(), ErrorCode> {
    let next_offset: Offset = written.map_err(for_client)?;
    let committed = timeout_at(deadline, log.committed(next_offset)).await;
    committed.unwrap_or(Err(ErrorCode::RequestTimedOut)).map_err(for_client)
}
