//! Which logs a broker keeps, deletes and gives up.

use std::path::Path;

use klamm_controller::TopicRef;
use klamm_log::Disk;
use klamm_metadata::{ClusterImage, Store};
use klamm_protocol::{BrokerId, ErrorCode};
use klamm_store::Op;

use super::cluster::{DIRS, TOPIC, TestCluster};
use super::{PATIENCE, eventually};

async fn delete_topic(cluster: &TestCluster) {
    let deleted =
        cluster.any().admin.delete_topics(&[TopicRef::Name(TOPIC.into())], PATIENCE).await;
    assert!(deleted[0].is_ok());
}

#[tokio::test]
async fn a_topic_that_cannot_be_read_keeps_its_log() {
    let mut cluster = TestCluster::start(1, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    let (store, path) = (cluster.store.connect(), format!("/brokers/topics/{TOPIC}"));
    let good = store.read(std::slice::from_ref(&path)).await.unwrap().remove(0).unwrap().data;

    cluster[1].stop().await;
    store.multi(&[Op::set(&path, "{", None)]).await.unwrap();
    cluster[1].start().await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.consume(0).await, "UnknownTopicOrPartition");
    store.multi(&[Op::set(&path, good, None)]).await.unwrap();
    eventually("a", async || client.consume(0).await).await;
}

#[tokio::test]
async fn a_log_without_a_topic_id_adopts_that_of_its_topic() {
    let mut cluster = TestCluster::start(1, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[1].stop().await;
    let metadata = Path::new(DIRS[0]).join(format!("{TOPIC}-0/partition.metadata"));
    cluster[1].disk.remove(&metadata).unwrap();
    cluster[1].start().await;
    eventually("a", async || cluster[1].client().await.consume(0).await).await;
}

#[tokio::test]
async fn a_replica_that_was_down_drops_the_log_of_a_recreated_topic() {
    let mut cluster = TestCluster::start(2, &[]).await;
    assert_eq!(cluster[1].client().await.commit("old").await, Ok(0));
    cluster[2].stop().await;
    delete_topic(&cluster).await;
    cluster.create_topic(&[1, 2]).await;
    assert_eq!(cluster[1].client().await.commit("new").await, Ok(0));

    cluster[2].start().await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[1].stop().await;
    cluster.settle_on(Some(2), &[2]).await;
    assert_eq!(cluster[2].client().await.consume(0).await, "new");
}

#[tokio::test]
async fn a_log_goes_with_its_topic_and_with_its_assignment() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    assert!(cluster[1].has_log_in(DIRS[0]) && cluster[2].has_log_in(DIRS[0]));
    cluster.reassign(&[2]).await;
    eventually(false, async || cluster[1].has_log_in(DIRS[0])).await;
    delete_topic(&cluster).await;
    eventually(false, async || cluster[2].has_log_in(DIRS[0])).await;
}

#[tokio::test]
async fn a_deletion_that_lacks_descriptors_keeps_its_tombstone_and_is_tried_again() {
    let cluster = TestCluster::start(1, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    let disk = &cluster[1].disk;
    let awaiting = || cluster.any().cluster.image().deletions_awaiting(BrokerId(1)).count();

    disk.set_descriptors_left(Some(0));
    delete_topic(&cluster).await;
    cluster.any().replicas.settle().await;
    let refused = disk.refused_descriptors();
    eventually(true, async || disk.refused_descriptors() > refused).await;
    assert_eq!(awaiting(), 1);

    disk.set_descriptors_left(None);
    eventually(0, async || awaiting()).await;
    let names = disk.list(Path::new(DIRS[0])).unwrap();
    assert!(!names.iter().any(|entry| entry.name.starts_with(TOPIC)), "{names:?}");
}

#[tokio::test]
async fn a_replica_whose_log_was_removed_is_not_presumed_complete() {
    let mut cluster = TestCluster::start(2, &[("min.insync.replicas", "2")]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].stop().await;
    cluster[1].stop().await;
    cluster[1].disk.remove_dir(&Path::new(DIRS[0]).join(format!("{TOPIC}-0"))).unwrap();
    cluster[1].start().await;
    cluster[2].start().await;
    cluster.settle_on(Some(2), &[1, 2]).await;
    eventually("a", async || cluster[2].client().await.consume(0).await).await;
}

#[tokio::test]
async fn a_failed_directory_moves_leadership_and_its_log_is_not_made_again_empty() {
    let mut cluster = TestCluster::start(2, &[]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("a").await, Ok(0));
    cluster[1].disk.set_broken(&[DIRS[0].into()]);
    assert_eq!(client.commit("b").await, Err(ErrorCode::KafkaStorageError));
    cluster.settle_on(Some(2), &[2]).await;
    assert_eq!(cluster[2].client().await.commit("c").await, Ok(1));

    cluster[1].kill().await;
    cluster[1].start().await;
    assert_eq!(cluster[1].client().await.consume(0).await, "KafkaStorageError");
    assert!(!cluster[1].has_log_in(DIRS[1]));
}

#[tokio::test]
async fn a_replica_whose_name_is_held_in_a_failed_directory_gives_up_leadership() {
    let cluster = TestCluster::start(2, &[]).await;
    let mut client = cluster[1].client().await;
    assert_eq!(client.commit("old").await, Ok(0));
    cluster[1].disk.set_broken(&[DIRS[0].into()]);
    assert_eq!(client.commit("refused").await, Err(ErrorCode::KafkaStorageError));
    cluster.settle_on(Some(2), &[2]).await;

    delete_topic(&cluster).await;
    cluster.create_topic(&[1, 2]).await;
    cluster[2].services().cluster.sync().await.unwrap();
    cluster.settle_on(Some(2), &[2]).await;
    assert_eq!(cluster[2].client().await.commit("new").await, Ok(0));
}

#[tokio::test]
async fn a_topic_recreated_while_a_directory_is_offline_replaces_its_log_there() {
    let mut cluster = TestCluster::start(1, &[]).await;
    assert_eq!(cluster[1].client().await.commit("old").await, Ok(0));
    assert_eq!(cluster[1].client().await.commit("longer").await, Ok(1));
    cluster[1].stop().await;
    cluster[1].disk.set_broken(&[DIRS[0].into()]);
    cluster[1].start().await;
    delete_topic(&cluster).await;
    cluster.create_topic(&[1]).await;
    assert_eq!(cluster[1].client().await.commit("new").await, Ok(0));

    cluster[1].stop().await;
    cluster[1].disk.set_broken(&[]);
    cluster[1].start().await;

    eventually("new", async || cluster[1].client().await.consume(0).await).await;
    assert!(!cluster[1].has_log_in(DIRS[0]));
}

#[tokio::test]
async fn a_replica_that_came_back_while_a_directory_was_offline_keeps_its_later_log() {
    let mut cluster = TestCluster::start(2, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].stop().await;
    cluster.reassign(&[1]).await;
    cluster[2].disk.set_broken(&[DIRS[0].into()]);
    cluster[2].start().await;
    assert_eq!(cluster[1].client().await.commit("b").await, Ok(1));
    cluster.reassign(&[2]).await;
    cluster.settle_on(Some(2), &[2]).await;

    cluster[2].stop().await;
    cluster[2].disk.set_broken(&[]);
    cluster[2].start().await;

    eventually("a b", async || cluster[2].client().await.consume(0).await).await;
}

#[tokio::test]
async fn a_replica_that_missed_its_reassignment_drops_the_log_of_a_deleted_topic() {
    let mut cluster = TestCluster::start(2, &[]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].stop().await;
    cluster.reassign(&[1]).await;
    let is_moved =
        |image: &ClusterImage| image.topic(TOPIC).unwrap().partitions[0].replicas.len() == 1;
    cluster.any().cluster.wait_for(is_moved).await;
    delete_topic(&cluster).await;
    cluster
        .any()
        .cluster
        .wait_for(|image| image.deletions_awaiting(BrokerId(1)).count() == 0)
        .await;

    cluster[2].start().await;

    eventually(false, async || cluster[2].has_log_in(DIRS[0])).await;
}

#[tokio::test]
async fn an_earlier_log_does_not_replace_committed_records_by_an_epoch_that_it_led_alone() {
    let mut cluster = TestCluster::start(3, &[]).await;
    cluster.settle_on(Some(1), &[1, 2, 3]).await;
    assert_eq!(cluster[1].client().await.commit("a").await, Ok(0));
    cluster[2].link.cut();
    assert_eq!(cluster[1].client().await.append("b").await, Ok(1));
    eventually(true, async || cluster[3].log_size() == cluster[1].log_size()).await;
    cluster[3].link.cut();
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2, 3]).await;
    assert_eq!(cluster[2].client().await.append("alone").await, Ok(1));
    cluster[2].kill().await;
    cluster.settle_on(Some(3), &[3]).await;
    cluster.reassign(&[3]).await;
    let is_moved =
        |image: &ClusterImage| image.topic(TOPIC).unwrap().partitions[0].replicas.len() == 1;
    cluster.any().cluster.wait_for(is_moved).await;
    cluster[2].link.heal();
    cluster[3].link.heal();
    cluster[2].disk.set_broken(&[DIRS[0].into()]);
    cluster[2].start().await;
    cluster.reassign(&[2]).await;
    cluster.settle_on(Some(2), &[2]).await;
    eventually("a b", async || cluster[2].client().await.consume(0).await).await;

    cluster[2].stop().await;
    cluster[2].disk.set_broken(&[]);
    cluster[2].start().await;

    eventually("a b", async || cluster[2].client().await.consume(0).await).await;
}
