//! The cluster's id, brokers' ids and producers' ids.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_metadata::{MetadataError, Store};
use klamm_protocol::BrokerId;
use klamm_store::testing::{embedded, list, read};
use klamm_store::{MemoryStore, Op, WriteFault};

use crate::support::{join, start, start_with_data};

#[tokio::test]
async fn data_with_an_empty_tree_is_refused_and_nothing_is_written() {
    let directory = tempfile::tempdir().unwrap();

    let refused = start_with_data(embedded(&directory).await, Some("ours")).await;

    assert!(matches!(refused, Err(MetadataError::EmptyTree { data, .. }) if data == "ours"));
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 0);
}

#[tokio::test(start_paused = true)]
async fn data_of_another_cluster_is_refused_and_nothing_is_written() {
    let client = MemoryStore::default().connect();
    let id = Op::create("/cluster/id", r#"{"version":"1","id":"theirs"}"#);
    client.multi(&[Op::create("/cluster", []), id]).await.unwrap();

    let refused = start_with_data(client.clone(), Some("ours")).await;
    assert!(matches!(refused, Err(MetadataError::OtherCluster { tree, .. }) if tree == "theirs"));
    assert_eq!(list(&*client, "/").await, ["cluster"]);

    assert_eq!(
        start_with_data(client, Some("theirs")).await.unwrap().image().cluster_id(),
        "theirs"
    );
}

#[tokio::test(start_paused = true)]
async fn brokers_that_start_together_agree_on_one_cluster_id() {
    let store = MemoryStore::default();
    let starts = (1..=3).map(|seed| {
        let client = store.connect();
        client.set_latency(Duration::from_millis(1));
        let clock = std::sync::Arc::new(klamm_protocol::SystemClock);
        klamm_metadata::Cluster::start(client, None, clock, fastrand::Rng::with_seed(seed))
    });

    let clusters = join_all(starts).await.into_iter().map(Result::unwrap);

    let ids: BTreeSet<_> =
        clusters.map(|cluster| cluster.image().cluster_id().to_owned()).collect();
    assert_eq!(ids.iter().map(String::len).collect::<Vec<_>>(), [22]);
}

#[tokio::test(start_paused = true)]
async fn registration_of_a_crashed_run_is_waited_out() {
    let store = MemoryStore::default();
    let crashed = store.connect();
    let first = *join(&start(crashed.clone()).await, 1).await.unwrap().incarnation().borrow();
    let cluster = start(store.connect()).await;

    let expiry = async {
        tokio::time::sleep(crashed.session_timeout()).await;
        crashed.expire();
    };
    let (joined, ()) = tokio::join!(join(&cluster, 1), expiry);

    assert!(*joined.unwrap().incarnation().borrow() > first);
}

#[tokio::test(start_paused = true)]
async fn id_of_a_running_broker_is_refused() {
    let store = MemoryStore::default();
    let _running = join(&start(store.connect()).await, 1).await.unwrap();

    let refused = join(&start(store.connect()).await, 1).await;

    assert!(matches!(refused, Err(MetadataError::BrokerIdInUse(BrokerId(1)))));
}

#[tokio::test(start_paused = true)]
async fn broker_recognises_its_registration_when_the_replies_are_lost() {
    let client = MemoryStore::default().connect();
    let cluster = start(client.clone()).await;
    (0..3).for_each(|_| client.inject(WriteFault::LoseReply));

    let incarnation = join(&cluster, 1).await.unwrap().incarnation().borrow().unwrap();

    assert_eq!(incarnation.0, read(&*client, "/brokers/ids/1").await.unwrap().stat.czxid);
    assert!(cluster.image().broker(BrokerId(1)).unwrap().awaits_admission);
}

#[tokio::test(start_paused = true)]
async fn ids_are_never_handed_out_twice() {
    let store = MemoryStore::default();
    let takers = (0..4).map(async |id| {
        let client = store.connect();
        let cluster = start(client.clone()).await;
        client.set_latency(Duration::from_millis(1));
        client.inject([WriteFault::LoseReply, WriteFault::Delay][id % 2]);
        let block = cluster.next_producer_id_block(BrokerId(1)).await.unwrap();
        client.deliver();
        (block, cluster.generate_broker_id(1000).await.unwrap().0)
    });

    let (blocks, brokers): (Vec<_>, BTreeSet<_>) = join_all(takers).await.into_iter().unzip();

    assert_eq!(blocks.into_iter().flatten().collect::<BTreeSet<_>>().len(), 4000);
    assert_eq!(brokers, [1001, 1002, 1003, 1004].into());
}

#[tokio::test(start_paused = true)]
async fn producer_ids_go_on_from_a_last_block_that_is_ahead_of_the_clock() {
    let client = MemoryStore::default().connect();
    let cluster = start(client.clone()).await;
    let next: i64 = 5_000_000_000_000_000;
    let (start, end) = (next - 1000, next - 1);
    let by_kafka =
        format!(r#"{{"version":1,"broker":2,"block_start":"{start}","block_end":"{end}"}}"#);
    client.multi(&[Op::set("/latest_producer_id_block", by_kafka, None)]).await.unwrap();

    assert_eq!(cluster.next_producer_id_block(BrokerId(1)).await.unwrap(), next..next + 1000);

    client.multi(&[Op::set("/latest_producer_id_block", "{}", None)]).await.unwrap();
    let refused = cluster.next_producer_id_block(BrokerId(1)).await;
    assert!(matches!(refused, Err(MetadataError::Malformed { .. })));
}
