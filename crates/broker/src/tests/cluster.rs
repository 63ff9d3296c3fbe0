//! A cluster with one topic, of one partition.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use klamm_blocking::Reactor;
use klamm_config::{BrokerConfig, Properties};
use klamm_controller::{Mode, NewTopic, Reassignment, ReplicaCount};
use klamm_log::{Disk, MemoryDisk};
use klamm_metadata::PartitionState;
use klamm_protocol::{BrokerId, SystemClock, TopicPartition};
use klamm_store::{MemoryClient, MemoryStore};

use super::client::Client;
use super::faulty_disk::{FaultyDisk, WriteFaults};
use super::link::Link;
use super::{PATIENCE, eventually};
use crate::Broker;
use crate::machine::Machine;
use crate::services::Services;

pub(super) const TOPIC: &str = "orders";
pub(super) const DIRS: [&str; 2] = ["/first", "/second"];

pub(super) struct TestCluster {
    pub(super) store: MemoryStore,
    nodes: Vec<Node>,
}

/// A machine, which outlives the runs of its broker.
pub(super) struct Node {
    pub(super) disk: MemoryDisk,
    pub(super) writes: Arc<WriteFaults>,
    pub(super) link: Link,
    store: MemoryStore,
    config: BrokerConfig,
    run: Option<Run>,
}

/// Each run has a runtime of its own, so that a crash ends all its tasks.
struct Run {
    broker: Broker,
    session: Arc<MemoryClient>,
    runtime: Reactor,
}

fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

impl TestCluster {
    /// Brokers 1 to `count`, each with a replica. Broker 1 leads, and is the controller.
    pub(super) async fn start(count: i32, settings: &[(&str, &str)]) -> Self {
        let store = MemoryStore::default();
        let mut cluster = Self { store: store.clone(), nodes: Vec::new() };
        for id in 1..=count {
            let mut all = properties(&[
                ("broker.id", &id.to_string()),
                ("listeners", "PLAINTEXT://127.0.0.1:0"),
                ("log.dirs", &DIRS.join(",")),
                // A follower then learns the watermark only with the next records.
                ("replica.fetch.wait.max.ms", "25000"),
                ("replica.fetch.backoff.ms", "50"),
            ]);
            all.extend(properties(settings));
            let config = BrokerConfig::from_properties(&all).unwrap();
            let (disk, link) = (MemoryDisk::default(), Link::default());
            cluster.nodes.push(Node {
                disk,
                writes: <_>::default(),
                link,
                store: store.clone(),
                config,
                run: None,
            });
            cluster[id].start().await;
        }
        cluster.create_topic(&Vec::from_iter(1..=count)).await;
        cluster
    }

    pub(super) async fn create_topic(&self, replicas: &[i32]) {
        self.create_named(TOPIC, replicas).await;
    }

    pub(super) async fn create_named(&self, name: &str, replicas: &[i32]) {
        let replicas = replicas.iter().copied().map(BrokerId).collect();
        let topic = NewTopic { assignments: vec![(0, replicas)], ..NewTopic::named(name) };
        let created = self.any().admin.create_topics(vec![topic], Mode::Apply, PATIENCE).await;
        assert!(created[0].is_ok(), "{:?}", created[0].as_ref().err());
    }

    pub(super) async fn reassign(&self, replicas: &[i32]) {
        let replicas = Some(replicas.iter().copied().map(BrokerId).collect());
        let request = Reassignment { partition: TopicPartition::new(TOPIC, 0), replicas };
        assert_eq!(
            self.any().admin.reassign(&[request], ReplicaCount::MayChange, PATIENCE).await,
            [Ok(())]
        );
    }

    /// Waits until every running broker shows this leader and ISR, and acts on them.
    pub(super) async fn settle_on(&self, leader: Option<i32>, isr: &[i32]) -> PartitionState {
        let expected = Some((leader, isr.iter().copied().collect::<BTreeSet<_>>()));
        for services in self.running() {
            let summary = |state: PartitionState| {
                (
                    state.leader.map(|id| id.0),
                    state.isr.iter().map(|id| id.0).collect::<BTreeSet<_>>(),
                )
            };
            eventually(expected.clone(), async || state(services).map(summary)).await;
            services.replicas.settle().await;
        }
        state(self.any()).unwrap()
    }

    pub(super) fn any(&self) -> &Services {
        self.running().next().unwrap()
    }

    fn running(&self) -> impl Iterator<Item = &Services> {
        self.nodes.iter().filter_map(|node| Some(&*node.run.as_ref()?.broker.services))
    }
}

fn state(services: &Services) -> Option<PartitionState> {
    services.cluster.image().topic(TOPIC)?.partition(0)?.state.clone()
}

impl Index<i32> for TestCluster {
    type Output = Node;

    fn index(&self, id: i32) -> &Node {
        &self.nodes[id as usize - 1]
    }
}

impl IndexMut<i32> for TestCluster {
    fn index_mut(&mut self, id: i32) -> &mut Node {
        &mut self.nodes[id as usize - 1]
    }
}

impl Node {
    pub(super) async fn start(&mut self) {
        let session = self.store.connect();
        let machine = Machine {
            disk: Arc::new(FaultyDisk::new(self.disk.clone(), self.writes.clone())),
            network: Arc::new(self.link.clone()),
            clock: Arc::new(SystemClock),
            store: Some(session.clone()),
            journal: Default::default(),
            rng: Rng::new(),
        };
        let runtime = Reactor::new(DIRS.len(), Some(1)).unwrap();
        let broker = runtime
            .handle()
            .spawn(Broker::start_on(machine, self.config.clone()))
            .await
            .unwrap()
            .unwrap();
        self.run = Some(Run { broker, session, runtime });
    }

    pub(super) async fn stop(&mut self) {
        let Run { broker, runtime, .. } = self.run.take().unwrap();
        runtime.handle().spawn(broker.stop()).await.unwrap().unwrap();
        tokio::task::spawn_blocking(move || drop(runtime)).await.unwrap();
        self.disk.kill();
    }

    /// Ends the process. The store notices only when the returned session is expired.
    pub(super) async fn halt(&mut self) -> Arc<MemoryClient> {
        let Run { broker, session, runtime } = self.run.take().unwrap();
        tokio::task::spawn_blocking(move || drop((runtime, broker))).await.unwrap();
        self.disk.kill();
        session
    }

    pub(super) async fn kill(&mut self) {
        self.halt().await.expire();
    }

    pub(super) fn wipe(&mut self) {
        self.disk = MemoryDisk::default();
    }

    pub(super) fn session(&self) -> &MemoryClient {
        &self.run.as_ref().unwrap().session
    }

    pub(super) fn services(&self) -> &Services {
        &self.run.as_ref().unwrap().broker.services
    }

    /// Waits for the broker to fail, as the process does before it exits.
    pub(super) async fn failure(&self) -> String {
        self.run.as_ref().unwrap().broker.failed().await.to_string()
    }

    pub(super) async fn client(&self) -> Client {
        Client::connect(&self.run.as_ref().unwrap().broker.endpoints()[0]).await
    }

    /// The bytes of the partition's first segment.
    pub(super) fn log_size(&self) -> u64 {
        let segment = Path::new(DIRS[0]).join(format!("{TOPIC}-0/{:020}.log", 0));
        self.disk.open(&segment).unwrap().size().unwrap()
    }

    /// Whether `dir` holds a log of the partition.
    pub(super) fn has_log_in(&self, dir: &str) -> bool {
        self.disk.list(&Path::new(dir).join(format!("{TOPIC}-0"))).is_ok()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(run) = self.run.take() {
            run.runtime.shutdown_background();
        }
    }
}
