//! The rings of the audit log and the event log.

use std::sync::Arc;

use fastrand::Rng;
use klamm_metadata::Cluster;
use klamm_metadata::history::{Entry, Series};
use klamm_protocol::SystemClock;
use klamm_store::{MemoryClient, MemoryStore, WriteFault};

async fn connect(store: &MemoryStore) -> (Arc<MemoryClient>, Cluster) {
    let client = store.connect();
    let cluster = Cluster::start(client.clone(), None, Arc::new(SystemClock), Rng::with_seed(1));
    (client, cluster.await.unwrap())
}

async fn append(cluster: &Cluster, series: Series, broker: i32, numbers: std::ops::Range<u64>) {
    let entries = numbers.map(|number| Entry { broker, number, ..Entry::new("x".repeat(900)) });
    let entries = Vec::from_iter(entries);
    let mut rest = &entries[..];
    while !rest.is_empty() {
        rest = &rest[cluster.append_history(series, rest).await.unwrap()..];
    }
}

async fn numbers(cluster: &Cluster, series: Series, broker: i32) -> Vec<u64> {
    let entries = cluster.history(series, usize::MAX, |entry| entry.broker == broker).await;
    entries.unwrap().iter().rev().map(|entry| entry.number).collect()
}

#[tokio::test(start_paused = true)]
async fn a_full_ring_drops_its_own_oldest_entries_only() {
    let (_, cluster) = connect(&MemoryStore::default()).await;
    append(&cluster, Series::Changes, 1, 0..1).await;

    append(&cluster, Series::Refusals, 1, 0..2000).await;

    let kept = numbers(&cluster, Series::Refusals, 1).await;
    assert!((400..700).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept, Vec::from_iter(2000 - kept.len() as u64..2000));
    assert_eq!(numbers(&cluster, Series::Changes, 1).await, [0]);
}

#[tokio::test(start_paused = true)]
async fn each_entry_is_kept_once_through_races_and_lost_replies() {
    let (store, mut rng) = (MemoryStore::default(), Rng::with_seed(1));
    let ((client, first), (_, second)) = (connect(&store).await, connect(&store).await);

    for round in 0..40 {
        if rng.bool() {
            client.inject(WriteFault::LoseReply);
        }
        let entries = round * 5..round * 5 + 5;
        tokio::join!(
            append(&first, Series::Cluster, 1, entries.clone()),
            append(&second, Series::Cluster, 2, entries)
        );
    }

    for broker in [1, 2] {
        assert_eq!(numbers(&second, Series::Cluster, broker).await, Vec::from_iter(0..200));
    }
}

#[tokio::test(start_paused = true)]
async fn entries_that_are_appended_again_are_kept_once() {
    let (_, cluster) = connect(&MemoryStore::default()).await;
    append(&cluster, Series::Changes, 1, 0..2).await;

    append(&cluster, Series::Changes, 1, 0..4).await;

    assert_eq!(numbers(&cluster, Series::Changes, 1).await, [0, 1, 2, 3]);
}
