//! What an acknowledgement promises when the power is cut.

use fastrand::Rng;
use klamm_metadata::Store;
use klamm_protocol::ErrorCode;

use super::cluster::{DIRS, TestCluster};
use super::eventually;

/// Three brokers lose power at once, with "a" acknowledged, and brokers 2 and 3 return.
async fn two_of_three_return(settings: &[(&str, &str)], seed: u64) -> TestCluster {
    let mut cluster = TestCluster::start(3, settings).await;
    cluster.settle_on(Some(1), &[1, 2, 3]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    let sessions = [cluster[1].halt().await, cluster[2].halt().await, cluster[3].halt().await];
    sessions.iter().for_each(|session| session.expire());
    for id in [2, 3] {
        cluster[id].disk.crash(&mut Rng::with_seed(seed));
        cluster[id].start().await;
    }
    cluster
}

#[tokio::test]
async fn two_of_three_brokers_serve_all_that_was_acknowledged() {
    for seed in 0..4 {
        let cluster = two_of_three_return(&[], seed).await;
        cluster.settle_on(Some(2), &[2, 3]).await;
        eventually("a", async || cluster[2].client().await.consume(0).await).await;
    }
}

#[tokio::test]
async fn two_of_three_brokers_serve_although_the_third_session_is_the_last_to_expire() {
    let mut cluster = TestCluster::start(3, &[]).await;
    cluster.settle_on(Some(1), &[1, 2, 3]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    let sessions = [cluster[1].halt().await, cluster[2].halt().await, cluster[3].halt().await];
    let store = cluster.store.connect();
    let expire_third = async {
        let registrations = ["/klamm/incarnations".to_owned()];
        let count = async || store.list(&registrations).await.unwrap()[0].len();
        sessions[0].expire();
        sessions[1].expire();
        eventually(2, count).await;
        sessions[2].expire();
    };
    tokio::join!(expire_third, cluster[1].start());
    cluster[2].start().await;

    cluster.settle_on(Some(1), &[1, 2]).await;
    eventually("a", async || cluster[1].client().await.consume(0).await).await;
}

#[tokio::test]
async fn brokers_that_acknowledged_from_the_page_cache_wait_for_the_third() {
    let cluster = two_of_three_return(&[("log.flush.interval.ms", "3600000")], 0).await;
    cluster.settle_on(None, &[]).await;
}

#[tokio::test]
async fn a_record_with_acks_1_survives_a_power_cut_of_its_leader() {
    for seed in 0..4 {
        let mut cluster = TestCluster::start(1, &[]).await;
        assert_eq!(cluster[1].client().await.append("a").await, Ok(0));
        cluster[1].kill().await;
        cluster[1].disk.crash(&mut Rng::with_seed(seed));
        cluster[1].start().await;
        eventually("a", async || cluster[1].client().await.consume(0).await).await;
    }
}

#[tokio::test]
async fn a_failed_sync_fails_its_produce_and_takes_the_directory_offline() {
    let cluster = TestCluster::start(1, &[]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    // Segments can still be written.
    cluster[1]
        .disk
        .set_broken(&[format!("{}/klamm-journal-0.only-kafka-may-delete", DIRS[0]).into()]);
    assert_eq!(client.commit("b").await, Err(ErrorCode::KafkaStorageError));
    cluster[1].disk.set_broken(&[]);
    cluster.settle_on(None, &[]).await;
}
