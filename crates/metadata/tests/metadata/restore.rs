//! Noticing that the tree has gone back, and going on from it.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use klamm_metadata::{Cluster, SeenWrites, Store};
use klamm_protocol::{BrokerId, Clock, LeaderEpoch, Timestamp};
use klamm_store::testing::read;
use klamm_store::{MemoryStore, Op, WriteFault};

use crate::support::{start, state, state_path, topic};

const BROKER: BrokerId = BrokerId(1);

struct StoppedClock(Timestamp);

impl Clock for StoppedClock {
    fn now(&self) -> Timestamp {
        self.0
    }
}

/// A broker whose clock shows so many seconds after the start of 2030.
async fn start_at(store: &MemoryStore, seconds: i64) -> Cluster {
    let clock = Arc::new(StoppedClock(Timestamp((1_893_456_000 + seconds) * 1000)));
    Cluster::start(store.connect(), None, clock, Rng::with_seed(seconds as u64)).await.unwrap()
}

async fn with_topic() -> MemoryStore {
    let store = MemoryStore::default();
    start(store.connect()).await;
    store.connect().multi(&topic("t", 1, 2, 1)).await.unwrap();
    store
}

async fn set_epoch(store: &MemoryStore, epoch: i32) {
    store.connect().multi(&[Op::set(state_path("t", 0), state(1, epoch), None)]).await.unwrap();
}

async fn finish_restore(cluster: &Cluster, used: i32) -> LeaderEpoch {
    cluster.note_restore().await.unwrap();
    cluster.finish_restore(BROKER, LeaderEpoch(used)).await.unwrap();
    cluster.image().topic("t").unwrap().partitions[0].state.clone().unwrap().leader_epoch
}

#[tokio::test(start_paused = true)]
async fn producer_ids_are_new_even_if_nobody_notices_the_restore() {
    let store = with_topic().await;
    let restore = store.back_up();
    let lost = start_at(&store, 0).await.next_producer_id_block(BROKER).await.unwrap();
    restore();

    let next = start_at(&store, 1).await.next_producer_id_block(BROKER).await.unwrap();

    assert!(next.start >= lost.end && next.end < 1 << 53);
}

#[tokio::test(start_paused = true)]
async fn producer_ids_are_new_after_a_restore_if_a_clock_was_far_ahead() {
    let store = with_topic().await;
    start_at(&store, 1 << 40).await.next_producer_id_block(BROKER).await.unwrap();
    let restore = store.back_up();
    let lost = start_at(&store, 0).await.next_producer_id_block(BROKER).await.unwrap();
    restore();

    let cluster = start_at(&store, 1).await;
    finish_restore(&cluster, 0).await;

    let next = cluster.next_producer_id_block(BROKER).await.unwrap();
    assert!(next.start > lost.end + 1_000_000_000 && next.end < 1 << 53);
}

#[tokio::test(start_paused = true)]
async fn second_restore_of_a_backup_gives_later_epochs_than_the_first() {
    let store = with_topic().await;
    let restore = store.back_up();
    let first = finish_restore(&start_at(&store, 0).await, 0).await;
    restore();

    assert!(finish_restore(&start_at(&store, 60).await, 0).await > first);
}

#[tokio::test(start_paused = true)]
async fn epoch_passes_the_brokers_logs_if_the_clock_is_behind() {
    let cluster = start_at(&with_topic().await, -1_000_000_000).await;

    assert!(finish_restore(&cluster, 50_000).await > LeaderEpoch(50_000));
}

#[tokio::test(start_paused = true)]
async fn brokers_that_lose_replies_finish_one_restore_together() {
    let store = with_topic().await;
    store.connect().multi(&[Op::delete(state_path("t", 1), None)]).await.unwrap();
    start(store.connect()).await.note_restore().await.unwrap();

    let images = join_all((0..3).map(async |id| {
        let client = store.connect();
        let cluster = start(client.clone()).await;
        client.set_latency(Duration::from_millis(1));
        client.inject(WriteFault::LoseReply);
        cluster.finish_restore(BrokerId(id), LeaderEpoch(5)).await.unwrap();
        cluster.image()
    }));

    for image in images.await {
        for partition in &image.topic("t").unwrap().partitions {
            let state = partition.state.as_ref().unwrap();
            assert!(state.is_reset() && state.eligible.is_empty());
            assert!(state.leader_epoch > LeaderEpoch(5));
        }
    }
    assert_eq!(read(&*store.connect(), "/klamm/restored").await, None);
}

#[tokio::test(start_paused = true)]
async fn write_that_the_tree_has_lost_is_noticed_and_a_later_write_is_not() {
    let store = with_topic().await;
    let restore = store.back_up();
    // As a change of the ISR does, this keeps the epoch.
    set_epoch(&store, 0).await;
    let seen = SeenWrites::of(&start(store.connect()).await.image(), BROKER);
    let seen = SeenWrites::decode(&seen.encode()).unwrap();

    assert_eq!(seen.lost_in(&start(store.connect()).await.image()), None);
    set_epoch(&store, 1).await;
    assert_eq!(seen.lost_in(&start(store.connect()).await.image()), None);
    restore();
    assert_eq!(seen.lost_in(&start(store.connect()).await.image()), Some(&*state_path("t", 0)));
}
