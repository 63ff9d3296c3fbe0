//! A cluster without a data plane: brokers only register, and tests speak for their replicas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use klamm_config::{BrokerConfig, Properties};
use klamm_controller::{Admin, Mode, NewTopic, Reassignment, ReplicaCount, TopicRef};
use klamm_metadata::{
    BrokerStatus, Cluster, ClusterImage, ConfigResource, IsrChange, IsrOutcome, LastRun, LogEnd,
    Membership, Partition, PartitionState, Registration, Store,
};
use klamm_protocol::{
    ApiError, BrokerId, Incarnation, LeaderEpoch, Offset, PartitionId, SyncedRun, SystemClock,
    TopicId, TopicPartition,
};
use klamm_store::{MemoryClient, MemoryStore, Op};
use tokio::task::JoinSet;

/// The topic that the helpers act on, and its first partition.
pub(crate) const TOPIC: &str = "orders";
pub(crate) const STATE_PATH: &str = "/brokers/topics/orders/partitions/0/state";
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn ids(numbers: &[i32]) -> Vec<BrokerId> {
    numbers.iter().copied().map(BrokerId).collect()
}

pub(crate) fn numbers(ids: &[BrokerId]) -> Vec<i32> {
    ids.iter().map(|id| id.0).collect()
}

pub(crate) fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

/// Moves the paused clock on, which it does only once every task is idle.
pub(crate) async fn settle() {
    tokio::time::sleep(Duration::from_secs(3)).await;
}

/// One process's view of the store.
pub(crate) struct Node {
    pub(crate) client: Arc<MemoryClient>,
    pub(crate) cluster: Cluster,
    tasks: JoinSet<()>,
}

pub(crate) struct World {
    pub(crate) store: MemoryStore,
    pub(crate) config: Arc<BrokerConfig>,
    /// Runs no broker, so that it can fail by itself.
    pub(crate) controller: Node,
    /// Serves `admin`, and is what the assertions look at.
    pub(crate) observer: Node,
    pub(crate) admin: Admin,
    pub(crate) brokers: BTreeMap<i32, (Node, Membership)>,
    pub(crate) last_runs: BTreeMap<i32, LastRun>,
    rng: Rng,
}

impl Node {
    pub(crate) async fn connect(store: &MemoryStore, rng: &mut Rng) -> Self {
        let client = store.connect();
        let cluster = Cluster::start(client.clone(), None, Arc::new(SystemClock), rng.fork());
        Self { cluster: cluster.await.unwrap(), client, tasks: JoinSet::new() }
    }
}

impl World {
    /// Brokers 1 to `brokers`.
    pub(crate) async fn new(brokers: i32) -> Self {
        Self::with_settings(brokers, &[]).await
    }

    pub(crate) async fn with_settings(brokers: i32, settings: &[(&str, &str)]) -> Self {
        let (store, mut rng) = (MemoryStore::default(), Rng::with_seed(1));
        let config = Arc::new(BrokerConfig::from_properties(&properties(settings)).unwrap());
        let controller = Node::connect(&store, &mut rng).await;
        let observer = Node::connect(&store, &mut rng).await;
        let admin = Admin::new(observer.cluster.clone(), config.clone());
        let (running, last_runs) = Default::default();
        let mut world =
            Self { store, config, controller, observer, admin, brokers: running, last_runs, rng };
        world.start_controller().await;
        for id in 1..=brokers {
            world.launch(id).await;
        }
        settle().await;
        world
    }

    /// Three brokers, and [`TOPIC`] with one partition on all of them.
    pub(crate) async fn with_topic(min_isr: usize) -> Self {
        let world = Self::new(3).await;
        world.create(&[1, 2, 3], &[("min.insync.replicas", &min_isr.to_string())]).await;
        world
    }

    pub(crate) async fn node(&mut self) -> Node {
        Node::connect(&self.store, &mut self.rng).await
    }

    /// Starts another candidate for controller, and returns the one before it, still running.
    pub(crate) async fn start_controller(&mut self) -> Node {
        let mut node = self.node().await;
        node.tasks.spawn(klamm_controller::run(
            node.cluster.clone(),
            BrokerId(0),
            self.config.clone(),
        ));
        std::mem::replace(&mut self.controller, node)
    }

    /// Leaves the cluster without a controller.
    pub(crate) async fn kill_controller(&mut self) {
        self.controller.tasks.shutdown().await;
        self.controller.cluster.close().await;
    }

    /// Registers a broker and does not wait for the controller.
    pub(crate) async fn launch(&mut self, id: i32) {
        let node = self.node().await;
        let registration = Registration {
            id: BrokerId(id),
            rack: Some(format!("rack{}", id % 3)),
            endpoints: self.config.advertised_listeners.clone(),
            last_run: self.last_runs.remove(&id).unwrap_or_default(),
        };
        let membership = Membership::join(node.cluster.clone(), registration).await.unwrap();
        self.brokers.insert(id, (node, membership));
    }

    pub(crate) async fn kill(&mut self, id: i32) {
        self.brokers.remove(&id).unwrap().1.leave().await;
    }

    /// Exits with its logs flushed, without handing over first.
    pub(crate) async fn exit_cleanly(&mut self, id: i32) {
        let clean_stop = *self.brokers[&id].1.incarnation().borrow();
        self.last_runs.insert(id, LastRun { clean_stop, synced: None });
        self.kill(id).await;
    }

    /// Dies, having synced all that it counted, except in the `incomplete` logs.
    pub(crate) async fn kill_synced(&mut self, id: i32, incomplete: &[PartitionId]) {
        let incomplete = incomplete.iter().copied().collect();
        let synced = Some(SyncedRun { incarnation: self.incarnation(id), incomplete });
        self.last_runs.insert(id, LastRun { clean_stop: None, synced });
        self.kill(id).await;
    }

    pub(crate) async fn start(&mut self, id: i32) {
        self.launch(id).await;
        settle().await;
    }

    pub(crate) async fn crash(&mut self, id: i32) {
        self.kill(id).await;
        settle().await;
    }

    pub(crate) async fn stop(&mut self, id: i32) {
        self.exit_cleanly(id).await;
        settle().await;
    }

    pub(crate) fn incarnation(&self, id: i32) -> Incarnation {
        self.brokers[&id].1.incarnation().borrow().unwrap()
    }

    pub(crate) async fn publish(&self, id: i32, status: BrokerStatus) {
        self.brokers[&id].1.publish(status);
        settle().await;
    }

    pub(crate) async fn announce_stop(&self, id: i32) {
        self.publish(id, BrokerStatus { stopping: true, ..BrokerStatus::default() }).await;
    }

    /// The answer to the partition's current state.
    pub(crate) fn log_end(&self, last_epoch: i32, end_offset: i64) -> BrokerStatus {
        let end = LogEnd {
            topic_id: self.topic_id(),
            partition: 0,
            leader_epoch: self.state().leader_epoch,
            last_epoch: LeaderEpoch::from_wire(last_epoch),
            end_offset: Offset(end_offset),
            high_watermark: Offset(0),
        };
        BrokerStatus { log_ends: vec![end], ..BrokerStatus::default() }
    }

    pub(crate) async fn create(&self, replicas: &[i32], config: &[(&str, &str)]) -> TopicId {
        let assignments = vec![(0, ids(replicas))];
        let topic = NewTopic { assignments, config: properties(config), ..NewTopic::named(TOPIC) };
        self.admin.create_topics(vec![topic], Mode::Apply, TIMEOUT).await.remove(0).unwrap().id
    }

    pub(crate) async fn delete(&self) -> Result<(), ApiError> {
        self.admin.delete_topics(&[TopicRef::Name(TOPIC.into())], TIMEOUT).await.remove(0).map(drop)
    }

    pub(crate) async fn configure(&self, key: &str, value: &str) {
        let edit = |stored: &Properties| {
            Ok(stored.clone().into_iter().chain(properties(&[(key, value)])).collect())
        };
        self.admin
            .alter_config(ConfigResource::Topic(TOPIC.into()), Mode::Apply, edit)
            .await
            .unwrap();
    }

    pub(crate) async fn reassign(&self, replicas: Option<&[i32]>) -> Result<(), ApiError> {
        let request =
            Reassignment { partition: TopicPartition::new(TOPIC, 0), replicas: replicas.map(ids) };
        self.admin.reassign(&[request], ReplicaCount::MayChange, TIMEOUT).await.remove(0)
    }

    /// What the leader would ask for now, admitting the incarnations that run now.
    pub(crate) fn isr_change(&self, isr: &[i32]) -> IsrChange {
        let (image, state) = (self.image(), self.state());
        let leader = state.leader.unwrap();
        let running = isr.iter().filter_map(|&id| image.broker(BrokerId(id)));
        IsrChange {
            partition: TopicPartition::new(TOPIC, 0),
            topic_id: self.topic_id(),
            leader_epoch: state.leader_epoch,
            based_on: state.version,
            leader: (leader, self.incarnation(leader.0)),
            isr: ids(isr),
            joining: running.map(|broker| (broker.id, broker.incarnation)).collect(),
            min_isr: self.min_isr(),
        }
    }

    pub(crate) fn min_isr(&self) -> usize {
        self.config.topic_config(&self.image().topic(TOPIC).unwrap().config).min_insync_replicas
    }

    pub(crate) async fn set_isr(&self, isr: &[i32]) {
        settle().await;
        let change = self.isr_change(isr);
        let (leader, _) = &self.brokers[&change.leader.0.0];
        assert_eq!(leader.cluster.change_isr(change).await, IsrOutcome::Settled);
        settle().await;
    }

    pub(crate) fn image(&self) -> Arc<ClusterImage> {
        self.observer.cluster.image()
    }

    pub(crate) fn topic_id(&self) -> TopicId {
        self.image().topic(TOPIC).unwrap().id
    }

    pub(crate) fn partition(&self) -> Partition {
        self.image().topic(TOPIC).unwrap().partitions[0].clone()
    }

    pub(crate) fn state(&self) -> PartitionState {
        self.partition().state.unwrap()
    }

    /// The leader, or -1, and the ISR.
    pub(crate) fn led(&self) -> (i32, Vec<i32>) {
        (BrokerId::to_wire(self.state().leader), numbers(&self.state().isr))
    }

    pub(crate) fn eligible(&self) -> Vec<i32> {
        numbers(&self.state().eligible)
    }

    /// Writes as a ZooKeeper tool would.
    pub(crate) async fn write(&self, ops: &[Op]) {
        self.observer.client.multi(ops).await.unwrap();
        settle().await;
    }

    pub(crate) async fn read(&self, path: &str) -> Option<serde_json::Value> {
        let znode = self.observer.client.read(&[path.to_owned()]).await.unwrap().remove(0)?;
        Some(serde_json::from_slice(&znode.data).unwrap_or_default())
    }

    pub(crate) async fn list(&self, path: &str) -> Vec<String> {
        self.observer.client.list(&[path.to_owned()]).await.unwrap().remove(0)
    }
}
