//! What is acknowledged, and what consumers see.

use klamm_protocol::ErrorCode;
use klamm_protocol::records::testing;

use super::cluster::TestCluster;
use super::eventually;

pub(super) const SHORT_LAG: &[(&str, &str)] =
    &[("replica.lag.time.max.ms", "400"), ("replica.fetch.wait.max.ms", "50")];

#[tokio::test]
async fn consumers_see_only_what_every_in_sync_replica_has() {
    let cluster = TestCluster::start(2, &[]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    cluster[2].link.cut();
    assert_eq!(client.append("b").await, Ok(1));
    assert_eq!((&*client.consume(0).await, client.latest_offset(-1).await), ("a", Ok(1)));
}

#[tokio::test]
async fn a_duplicate_waits_for_its_first_copy_to_be_replicated() {
    let cluster = TestCluster::start(2, &[]).await;
    let mut client = cluster[1].client().await;
    cluster[2].link.cut();
    for _ in 0..2 {
        let batch = testing::idempotent(7, 0, 0, &["a"]);
        assert_eq!(client.produce(batch, -1, 1).await, Err(ErrorCode::RequestTimedOut));
    }
}

#[tokio::test]
async fn a_leader_below_min_isr_refuses_acks_all_and_commits_nothing() {
    let mut cluster = TestCluster::start(2, &[("min.insync.replicas", "2")]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    cluster[2].kill().await;
    cluster.settle_on(Some(1), &[1]).await;
    assert_eq!(client.commit("refused").await, Err(ErrorCode::NotEnoughReplicas));
    assert_eq!(client.append("b").await, Ok(1));
    assert_eq!(client.consume(0).await, "a");

    cluster[2].start().await;
    eventually("a b", async || client.consume(0).await).await;
}

#[tokio::test]
async fn acks_all_fails_if_the_isr_falls_below_its_minimum_after_the_append() {
    let cluster =
        TestCluster::start(2, &[SHORT_LAG, &[("min.insync.replicas", "2")]].concat()).await;
    let mut client = cluster[1].client().await;
    // A follower that is level with its leader stays in the ISR until the next append.
    eventually(true, async || client.commit("a").await.is_ok()).await;
    cluster[2].link.cut();
    assert_eq!(client.commit("b").await, Err(ErrorCode::NotEnoughReplicasAfterAppend));
}

#[tokio::test]
async fn a_leader_that_cannot_store_a_smaller_isr_commits_nothing() {
    let cluster = TestCluster::start(2, SHORT_LAG).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[1].session().disconnect();
    cluster[2].link.cut();
    let outcome = client.produce(testing::batch(&["b"]), -1, 1500).await;
    assert_eq!(outcome, Err(ErrorCode::RequestTimedOut));

    cluster[1].session().reconnect();
    eventually("a b", async || client.consume(0).await).await;
}

#[tokio::test]
async fn a_wait_fails_when_its_leader_epoch_ends() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[2].link.cut();
    let (mut producer, mut observer) = (cluster[1].client().await, cluster[1].client().await);
    let depose = async {
        // Past the log's end is out of range, so this shows that the batch is in.
        eventually("", async || observer.consume(1).await).await;
        cluster[1].session().expire();
    };
    let (outcome, ()) = tokio::join!(producer.commit("a"), depose);
    assert_eq!(outcome, Err(ErrorCode::NotLeaderOrFollower));
}

#[tokio::test]
async fn the_latest_offset_never_goes_back_with_a_new_leader() {
    let mut cluster = TestCluster::start(3, &[]).await;
    let mut client = cluster[1].client().await;
    assert_eq!((client.commit("a").await, client.latest_offset(-1).await), (Ok(0), Ok(1)));
    cluster[3].link.cut();
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2, 3]).await;
    let mut client = cluster[2].client().await;
    assert_eq!(client.latest_offset(-1).await, Err(ErrorCode::OffsetNotAvailable));

    cluster[3].link.heal();
    eventually(Ok(1), async || client.latest_offset(-1).await).await;
}
