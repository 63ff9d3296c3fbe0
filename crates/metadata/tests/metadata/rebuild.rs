//! Topics and assignments from the scans of log directories.

use std::sync::Arc;

use fastrand::Rng;
use klamm_metadata::{
    ClusterImage, InternalDefaults, RebuildOptions, Scan, ScannedLog, Store, rebuild,
};
use klamm_protocol::{BrokerId, Timestamp, TopicName, TopicPartition};
use klamm_store::testing::list;
use klamm_store::{MemoryStore, Op};

use crate::support::{join, start, start_with_data, topic, topic_id};

const CLUSTER: &str = "the-cluster";
const OFFSETS: &str = TopicName::CONSUMER_OFFSETS;

/// Each log is a topic, its id's number, and a partition. A log with a higher id is newer.
fn scan(broker: i32, logs: &[(&str, u128, i32)]) -> Scan {
    let logs = logs.iter().map(|&(name, id, index)| ScannedLog {
        partition: TopicPartition::new(name, index),
        topic_id: Some(topic_id(id)),
        created: Timestamp(id as i64),
    });
    let scan = Scan { cluster_id: CLUSTER.into(), broker: BrokerId(broker), logs: logs.collect() };
    Scan::decode(scan.encode().as_bytes()).unwrap()
}

fn options() -> RebuildOptions {
    let offsets = InternalDefaults { partitions: 3, config: Default::default() };
    let internal_topics = [(OFFSETS.into(), offsets)].into();
    RebuildOptions { reserved_broker_max_id: 1000, internal_topics, ..Default::default() }
}

fn restored() -> RebuildOptions {
    RebuildOptions { has_backup: true, ..options() }
}

/// The report, or the refusal.
async fn run(
    store: &MemoryStore,
    scans: &[Scan],
    options: RebuildOptions,
) -> Result<String, String> {
    let result = rebuild(&*store.connect(), scans, &options, Rng::with_seed(1)).await;
    result.map(|report| report.to_string()).map_err(|error| error.to_string())
}

async fn image(store: &MemoryStore) -> Arc<ClusterImage> {
    start_with_data(store.connect(), Some(CLUSTER)).await.unwrap().image()
}

/// Each partition's replicas, sorted.
fn replicas(image: &ClusterImage, name: &str) -> Vec<Vec<i32>> {
    let partitions = image.topic(name).unwrap().partitions.iter();
    let sorted = partitions.map(|partition| {
        let mut ids: Vec<_> = partition.replicas.iter().map(|id| id.0).collect();
        ids.sort_unstable();
        ids
    });
    sorted.collect()
}

/// A tree in which broker 1 has the two partitions of `t`, whose id is 1.
async fn backup() -> MemoryStore {
    let store = MemoryStore::default();
    start(store.connect()).await;
    let mut ops = topic("t", 1, 2, 1);
    ops.push(Op::set("/cluster/id", format!(r#"{{"id":"{CLUSTER}"}}"#), None));
    store.connect().multi(&ops).await.unwrap();
    store
}

#[tokio::test(start_paused = true)]
async fn topics_keep_their_ids_their_brokers_and_their_records() {
    let store = MemoryStore::default();
    let scans = [scan(1, &[("t", 7, 0)]), scan(1002, &[("t", 7, 0), ("t", 7, 1)])];

    let report = run(&store, &scans, options()).await.unwrap();

    let image = image(&store).await;
    assert_eq!(replicas(&image, "t"), [vec![1, 1002], vec![1002]]);
    let topic = image.topic("t").unwrap();
    assert_eq!(topic.id, topic_id(7));
    assert_eq!(
        (&*topic.config["retention.ms"], &*topic.config["cleanup.policy"]),
        ("-1", "delete")
    );
    assert!(report.contains("ACLs"));
    let generated = start(store.connect()).await.generate_broker_id(1000).await.unwrap();
    assert_eq!(generated, BrokerId(1003));
}

#[tokio::test(start_paused = true)]
async fn newer_of_two_topics_with_one_name_is_rebuilt() {
    let store = MemoryStore::default();
    let scans = [scan(1, &[("t", 1, 0), ("t", 1, 1)]), scan(2, &[("t", 2, 0)])];

    let report = run(&store, &scans, options()).await.unwrap();

    assert_eq!(replicas(&*image(&store).await, "t"), [[2]]);
    assert!(report.contains("older logs of this name are not used, on 1"));
}

#[tokio::test(start_paused = true)]
async fn missing_partitions_are_refused_unless_the_operator_accepts_the_loss() {
    for (name, index) in [("t", 2), (OFFSETS, 0)] {
        let (store, scans) = (MemoryStore::default(), [scan(1, &[(name, 1, index)])]);

        let refusal = run(&store, &scans, options()).await.unwrap_err();
        assert!(refusal.contains("--allow-missing-partitions"));
        assert_eq!(list(&*store.connect(), "/").await, [""; 0]);

        let accepting = RebuildOptions { allows_missing: true, ..options() };
        assert!(run(&store, &scans, accepting).await.unwrap().contains("LOST"));
        assert_eq!(replicas(&*image(&store).await, name), [[1], [1], [1]]);
    }
}

#[tokio::test(start_paused = true)]
async fn scans_that_do_not_belong_together_are_refused() {
    let stranger = Scan { cluster_id: "another".into(), ..scan(2, &[]) };
    for second in [scan(1, &[]), stranger.clone()] {
        assert!(run(&MemoryStore::default(), &[scan(1, &[]), second], options()).await.is_err());
    }
    assert!(run(&backup().await, &[stranger], restored()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn store_that_is_in_use_is_left_alone() {
    let (store, scans) = (backup().await, [scan(1, &[])]);
    let _member = join(&start(store.connect()).await, 1).await.unwrap();

    assert!(run(&store, &scans, options()).await.unwrap_err().contains("already holds a cluster"));
    assert!(run(&store, &scans, restored()).await.unwrap_err().contains("stop every broker"));
}

#[tokio::test(start_paused = true)]
async fn backup_gets_the_topics_partitions_and_moves_that_came_after_it() {
    let store = backup().await;
    let scans = [scan(1, &[("t", 1, 0)]), scan(2, &[("t", 1, 1), ("t", 1, 2), ("new", 2, 0)])];

    run(&store, &scans, restored()).await.unwrap();

    let image = image(&store).await;
    assert_eq!(replicas(&image, "t"), [[1], [2], [2]]);
    assert_eq!(replicas(&image, "new"), [[2]]);
    assert!(image.topic("t").unwrap().config.is_empty());
}

#[tokio::test(start_paused = true)]
async fn broker_without_a_scan_stays_a_replica() {
    let store = backup().await;
    let scans = [scan(2, &[("t", 1, 0)])];

    let refusal = run(&store, &scans, restored()).await.unwrap_err();
    assert!(refusal.contains("no scan has a log of t-1. Add the scans of brokers 1"), "{refusal}");
    run(&store, &scans, RebuildOptions { allows_missing: true, ..restored() }).await.unwrap();

    assert_eq!(replicas(&*image(&store).await, "t"), [vec![1, 2], vec![1]]);
}

#[tokio::test(start_paused = true)]
async fn topic_that_was_created_again_after_the_backup_replaces_its_namesake() {
    let store = backup().await;

    run(&store, &[scan(1, &[("t", 2, 0)])], restored()).await.unwrap();

    let image = image(&store).await;
    assert_eq!((image.topic("t").unwrap().id, replicas(&image, "t")), (topic_id(2), vec![vec![1]]));
}
