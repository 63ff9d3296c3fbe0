//! Topics are deleted by tombstone, and never by absence.

use klamm_controller::{Admin, TopicRef};
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch};
use klamm_store::Op;

use crate::world::{STATE_PATH, TIMEOUT, TOPIC, World, settle};

#[tokio::test(start_paused = true)]
async fn tombstone_waits_for_a_replica_that_is_down_but_the_name_does_not() {
    let mut world = World::with_topic(3).await;
    let old = world.topic_id();
    world.crash(3).await;

    world.delete().await.unwrap();
    let new = world.create(&[1, 2], &[]).await;
    for id in [1, 2] {
        world.observer.cluster.confirm_deleted(&[old], BrokerId(id)).await.unwrap();
    }
    world.start(3).await;

    let image = world.brokers[&3].0.cluster.image();
    assert_eq!(image.deletions_awaiting(BrokerId(3)).collect::<Vec<_>>(), [old]);
    assert!(image.is_deleted(old) && !image.is_deleted(new));
    assert_eq!((world.state().leader_epoch, world.min_isr()), (LeaderEpoch(0), 1));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_left_once_every_replica_has_confirmed() {
    let world = World::with_topic(3).await;
    let id = world.topic_id();
    world.set_isr(&[1]).await;

    world.admin.delete_topics(&[TopicRef::Id(id)], TIMEOUT).await.remove(0).unwrap();
    for broker in 1..=3 {
        world.observer.cluster.confirm_deleted(&[id], BrokerId(broker)).await.unwrap();
    }
    settle().await;

    for parent in [
        "/brokers/topics",
        "/config/topics",
        "/admin/delete_topics",
        "/klamm/topics",
        "/klamm/deleted",
    ] {
        assert_eq!(world.list(parent).await, [""; 0], "{parent}");
    }
}

#[tokio::test(start_paused = true)]
async fn topic_removed_by_hand_gets_no_tombstone() {
    let world = World::with_topic(1).await;
    let id = world.topic_id();

    let ancestors = std::path::Path::new(STATE_PATH).ancestors().take(4);
    world.write(&ancestors.map(|path| Op::delete(path.display(), None)).collect::<Vec<_>>()).await;

    assert!(world.image().topic(TOPIC).is_none() && !world.image().is_deleted(id));
    assert_eq!(world.list("/klamm/topics").await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn request_written_by_a_tool_deletes_the_topic() {
    let world = World::with_topic(1).await;
    let id = world.topic_id();

    world.write(&[Op::create("/admin/delete_topics/orders", [])]).await;

    assert!(world.image().is_deleted(id) && !world.image().is_name_taken(&TOPIC.into()));
}

#[tokio::test(start_paused = true)]
async fn request_older_than_the_topic_does_not_delete_it() {
    let mut world = World::new(1).await;
    world.kill_controller().await;
    world.write(&[Op::create("/admin/delete_topics/orders", [])]).await;
    let topic = r#"{"version":3,"topic_id":"q1Sh-9_ISia_zwGINzRvyQ","partitions":{"0":[1]}}"#;
    world.write(&[Op::create("/brokers/topics/orders", topic)]).await;

    world.start_controller().await;
    settle().await;

    assert_eq!(world.led(), (1, vec![1]));
    assert_eq!(world.list("/admin/delete_topics").await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_deleted_while_the_controller_has_deletion_disabled() {
    let world = World::with_settings(1, &[("delete.topic.enable", "false")]).await;
    world.create(&[1], &[]).await;
    assert_eq!(world.delete().await.unwrap_err().code, ErrorCode::TopicDeletionDisabled);

    let lenient = Admin::new(world.observer.cluster.clone(), Default::default());
    let refused = lenient.delete_topics(&[TopicRef::Name(TOPIC.into())], TIMEOUT).await.remove(0);

    assert_eq!(refused.unwrap_err().code, ErrorCode::TopicDeletionDisabled);
    assert_eq!(world.led(), (1, vec![1]));
}

#[tokio::test(start_paused = true)]
async fn creation_waits_for_a_deletion_that_is_under_way() {
    let mut world = World::with_topic(1).await;
    let old = world.topic_id();
    world.kill_controller().await;
    assert_eq!(world.delete().await.unwrap_err().code, ErrorCode::RequestTimedOut);

    world.start_controller().await;

    assert_ne!(world.create(&[1], &[]).await, old);
}
