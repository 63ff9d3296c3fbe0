//! Who leads after a failure, and with which records.

use fastrand::Rng;
use klamm_metadata::ClusterImage;
use klamm_protocol::{BrokerId, ErrorCode};

use super::cluster::TestCluster;
use super::eventually;

#[tokio::test]
async fn a_stopping_leader_hands_over_before_it_goes() {
    let mut cluster = TestCluster::start(2, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[1].stop().await;
    cluster.settle_on(Some(2), &[2]).await;
    assert_eq!(cluster[2].client().await.commit("b").await, Ok(1));
}

#[tokio::test]
async fn a_new_incarnation_does_not_lead_until_it_is_admitted() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster.reassign(&[2]).await;
    cluster.settle_on(Some(2), &[2]).await;
    let mut client = cluster[2].client().await;
    assert_eq!(client.commit("a").await, Ok(0));

    // The controller is cut off, so the state goes on naming broker 2.
    cluster[1].session().disconnect();
    cluster[2].session().expire();
    let awaits_admission =
        |image: &ClusterImage| image.broker(BrokerId(2)).is_some_and(|it| it.awaits_admission);
    cluster[2].services().cluster.wait_for(awaits_admission).await;
    cluster[2].services().replicas.settle().await;
    assert_eq!(client.commit("b").await, Err(ErrorCode::NotLeaderOrFollower));

    cluster[1].session().reconnect();
    eventually(Ok(1), async || client.commit("b").await).await;
}

#[tokio::test]
async fn a_last_leader_that_lost_its_disk_yields_to_an_eligible_replica() {
    let mut cluster = TestCluster::start(2, &[("min.insync.replicas", "2")]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].stop().await;
    cluster.settle_on(Some(1), &[1]).await;
    cluster[1].kill().await;
    cluster[1].wipe();
    cluster[1].start().await;
    cluster.settle_on(None, &[]).await;
    assert_eq!(cluster[1].client().await.append("b").await, Err(ErrorCode::NotLeaderOrFollower));

    cluster[2].start().await;
    cluster.settle_on(Some(2), &[1, 2]).await;
    eventually("a", async || cluster[2].client().await.consume(0).await).await;
}

#[tokio::test]
async fn after_a_power_cut_the_longest_log_leads() {
    let settings = [("min.insync.replicas", "2"), ("log.flush.interval.messages", "1")];
    let mut cluster = TestCluster::start(3, &settings).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    let sessions = [cluster[1].halt().await, cluster[2].halt().await, cluster[3].halt().await];
    sessions.iter().for_each(|session| session.expire());
    cluster[1].wipe();
    cluster[2].wipe();
    cluster[3].disk.crash(&mut Rng::with_seed(1));

    for id in 1..=3 {
        cluster[id].start().await;
    }
    cluster.settle_on(Some(3), &[1, 2, 3]).await;
    eventually("a", async || cluster[3].client().await.consume(0).await).await;
}

#[tokio::test]
async fn partitions_keep_serving_while_the_store_is_away() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[1].session().disconnect();
    cluster[2].session().disconnect();
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    assert_eq!(client.consume(0).await, "a");
}

#[tokio::test]
async fn an_emptied_log_beats_one_that_holds_only_deleted_records() {
    let mut cluster = TestCluster::start(2, &[]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    cluster[2].kill().await;
    cluster.settle_on(Some(1), &[1]).await;
    assert_eq!(client.commit("b").await, Ok(1));
    assert_eq!(client.delete_before(2).await, Ok(2));
    cluster[1].kill().await;

    cluster[1].start().await;
    cluster[2].start().await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    assert_eq!(cluster[1].client().await.commit("c").await, Ok(2));
}

/// Figure 8 of the Raft paper: a record is committed in a later epoch than another that was not.
#[tokio::test]
async fn a_committed_record_survives_a_later_epoch_that_was_never_replicated() {
    let mut cluster = TestCluster::start(3, &[("min.insync.replicas", "2")]).await;
    cluster.settle_on(Some(1), &[1, 2, 3]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].link.cut();
    assert_eq!(cluster[1].client().await.append("b").await, Ok(1));
    let holds_b = async || cluster[3].log_size() == cluster[1].log_size();
    eventually(true, holds_b).await;
    cluster[3].link.cut();
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2, 3]).await;
    assert_eq!(cluster[2].client().await.append("alone").await, Ok(1));
    cluster[2].kill().await;
    cluster[1].start().await;
    cluster.settle_on(Some(3), &[1, 3]).await;
    eventually("a b", async || cluster[3].client().await.consume(0).await).await;

    let sessions = [cluster[1].halt().await, cluster[3].halt().await];
    sessions.iter().for_each(|session| session.expire());
    for id in [1, 3, 2] {
        cluster[id].link.heal();
        cluster[id].start().await;
    }

    cluster.settle_on(Some(1), &[1, 2, 3]).await;
    eventually("a b", async || cluster[1].client().await.consume(0).await).await;
}
