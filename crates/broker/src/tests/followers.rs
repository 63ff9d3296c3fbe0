//! How a follower comes to have what its leader has.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::fetch_request::FetchPartition;

use super::client::CONSUMER;
use super::cluster::TestCluster;
use super::eventually;

#[tokio::test]
async fn follower_truncates_to_the_last_shared_epoch() {
    let mut cluster = TestCluster::start(2, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].link.cut();
    assert_eq!(cluster[1].client().await.append("lost").await, Ok(1));
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2]).await;
    assert_eq!(cluster[2].client().await.commit("b").await, Ok(1));

    cluster[1].start().await;
    cluster.settle_on(Some(2), &[1, 2]).await;
    cluster[2].kill().await;
    cluster.settle_on(Some(1), &[1]).await;
    assert_eq!(cluster[1].client().await.consume(0).await, "a b");
}

#[tokio::test]
async fn follower_keeps_acknowledged_records_above_its_own_watermark() {
    let mut cluster = TestCluster::start(3, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[3].link.cut();
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2, 3]).await;
    cluster[2].kill().await;
    cluster.settle_on(Some(3), &[3]).await;
    assert_eq!(cluster[3].client().await.consume(0).await, "a");
}

#[tokio::test]
async fn a_diverging_fetch_is_not_progress() {
    let mut cluster = TestCluster::start(3, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[3].link.cut();
    cluster[1].kill().await;
    let epoch = cluster.settle_on(Some(2), &[2, 3]).await.leader_epoch;
    let mut client = cluster[2].client().await;
    assert_eq!(client.append("b").await, Ok(1));

    let position =
        FetchPartition::default().with_current_leader_epoch(epoch.0).with_fetch_offset(2);
    let reply = client.fetch(3, position.with_last_fetched_epoch(0)).await.unwrap();
    assert_eq!((reply.diverging_epoch.epoch, reply.diverging_epoch.end_offset), (0, 1));
    assert!(!client.consume(0).await.contains('b'));
}

#[tokio::test]
async fn a_late_fetch_does_not_leave_an_idle_follower_behind() {
    let cluster = TestCluster::start(3, &[("replica.lag.time.max.ms", "600000")]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    cluster[3].link.cut();
    assert_eq!(client.append("b").await, Ok(1));
    eventually(cluster[1].log_size(), async || cluster[2].log_size()).await;

    client.fetch_as(2, &cluster[1].services().cluster.image()).await;
    cluster[3].link.heal();

    eventually("a b", async || client.consume(0).await).await;
}

#[tokio::test]
async fn reads_check_the_leader_epoch() {
    let mut cluster = TestCluster::start(2, &[]).await;
    cluster[1].kill().await;
    let epoch = cluster.settle_on(Some(2), &[2]).await.leader_epoch.0;
    let mut client = cluster[2].client().await;
    for (named, outcome) in [
        (epoch - 1, Err(ErrorCode::FencedLeaderEpoch)),
        (epoch, Ok(())),
        (epoch + 1, Err(ErrorCode::UnknownLeaderEpoch)),
    ] {
        let position = FetchPartition::default().with_current_leader_epoch(named);
        assert_eq!(client.fetch(CONSUMER, position).await.map(drop), outcome);
        assert_eq!(client.latest_offset(named).await.map(drop), outcome);
    }
}

#[tokio::test]
async fn follower_behind_the_log_start_catches_up() {
    let mut cluster = TestCluster::start(2, &[]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    cluster[2].stop().await;
    cluster.settle_on(Some(1), &[1]).await;
    for value in ["b", "c", "d"] {
        client.commit(value).await.unwrap();
    }
    assert_eq!(client.delete_before(3).await, Ok(3));

    cluster[2].start().await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[1].stop().await;
    cluster.settle_on(Some(2), &[2]).await;
    let mut client = cluster[2].client().await;
    assert_eq!(client.consume(0).await, "OffsetOutOfRange");
    assert_eq!(client.consume(3).await, "d");
}

#[tokio::test]
async fn deleting_records_waits_for_the_followers() {
    let cluster = TestCluster::start(2, &[]).await;
    let mut client = cluster[1].client().await;
    client.commit("a").await.unwrap();
    client.commit("b").await.unwrap();
    assert_eq!(client.delete_before(1).await, Ok(1));
    assert_eq!(cluster[2].client().await.consume(0).await, "OffsetOutOfRange");
}

#[tokio::test]
async fn follower_leaves_the_isr_when_it_lags_and_returns_when_it_catches_up() {
    let cluster = TestCluster::start(2, super::watermark::SHORT_LAG).await;
    cluster[2].link.cut();
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster.settle_on(Some(1), &[1]).await;
    cluster[2].link.heal();
    cluster.settle_on(Some(1), &[1, 2]).await;
    eventually("a", async || cluster[2].client().await.consume(0).await).await;
}

#[tokio::test]
async fn a_follower_that_has_truncated_learns_the_watermark_of_an_idle_partition() {
    let mut cluster = TestCluster::start(2, &[("replica.fetch.wait.max.ms", "50")]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].link.cut();
    assert_eq!(cluster[1].client().await.append("lost").await, Ok(1));
    // It has no checkpoint, and so comes back with a watermark of 0.
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2]).await;
    cluster[1].start().await;

    let position = FetchPartition::default();
    let mut client = cluster[1].client().await;
    let mut watermark = async || Ok(client.fetch(CONSUMER, position.clone()).await?.high_watermark);
    eventually(Ok::<_, ErrorCode>(1), &mut watermark).await;
}

#[tokio::test]
async fn a_follower_keeps_no_diverging_record_that_its_leader_has_deleted_past() {
    let mut cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].link.cut();
    assert_eq!(cluster[1].client().await.append("lost").await, Ok(1));
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2]).await;
    assert_eq!(cluster[2].client().await.commit("b").await, Ok(1));
    assert_eq!(cluster[2].client().await.delete_before(2).await, Ok(2));
    cluster[1].start().await;
    cluster.settle_on(Some(2), &[1, 2]).await;

    // It has had no time to checkpoint its new start, and so shows all that its files hold.
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2]).await;
    cluster[1].link.cut();
    cluster[1].start().await;

    assert_eq!(cluster[1].client().await.consume(0).await, "OffsetOutOfRange");
}
