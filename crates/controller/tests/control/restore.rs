//! A tree that is older than the logs.

use klamm_controller::ElectionKind;
use klamm_protocol::{BrokerId, LeaderEpoch, TopicPartition};

use crate::world::{TIMEOUT, TOPIC, World, settle};

/// Every broker stops cleanly, so each would be eligible. Then a restore is noted and finished.
async fn restore(world: &mut World) -> LeaderEpoch {
    world.kill_controller().await;
    for id in 1..=3 {
        world.exit_cleanly(id).await;
    }
    let cluster = &world.observer.cluster;
    cluster.note_restore().await.unwrap();
    cluster.finish_restore(BrokerId(1), LeaderEpoch(9)).await.unwrap();
    world.start_controller().await;
    world.state().leader_epoch
}

async fn start_and_report(world: &mut World, id: i32, last_epoch: i32, end_offset: i64) {
    world.start(id).await;
    world.publish(id, world.log_end(last_epoch, end_offset)).await;
}

#[tokio::test(start_paused = true)]
async fn after_a_restore_the_longest_log_leads_whatever_the_isr_was() {
    let mut world = World::with_topic(2).await;
    world.set_isr(&[1, 2]).await;
    let epoch = restore(&mut world).await;

    start_and_report(&mut world, 1, 0, 10).await;
    start_and_report(&mut world, 2, 9, 20).await;
    assert_eq!(world.led(), (-1, vec![]));
    start_and_report(&mut world, 3, 9, 30).await;

    assert_eq!(world.led(), (3, vec![3]));
    assert!(epoch > LeaderEpoch(9) && world.state().leader_epoch > epoch);
}

#[tokio::test(start_paused = true)]
async fn after_a_restore_only_an_operator_holds_an_unclean_election() {
    let mut world = World::with_topic(1).await;
    world.configure("unclean.leader.election.enable", "true").await;
    restore(&mut world).await;

    start_and_report(&mut world, 1, 0, 10).await;
    start_and_report(&mut world, 2, 9, 20).await;
    assert_eq!(world.led(), (-1, vec![]));

    let partitions = [TopicPartition::new(TOPIC, 0)].into();
    world.admin.elect_leaders(ElectionKind::Unclean, partitions, TIMEOUT).await;
    settle().await;
    assert_eq!(world.led(), (2, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn log_that_is_ahead_of_the_state_raises_the_epoch_and_voids_the_isr() {
    let world = World::with_topic(1).await;

    world.publish(2, world.log_end(7, 20)).await;

    assert_eq!((world.led(), world.eligible()), ((-1, vec![]), vec![]));
    assert_eq!(world.state().leader_epoch, LeaderEpoch(8));

    world.publish(3, world.log_end(12, 30)).await;
    assert_eq!(world.state().leader_epoch, LeaderEpoch(13));

    for (id, last_epoch, end_offset) in [(1, 0, 40), (2, 7, 20), (3, 12, 30)] {
        world.publish(id, world.log_end(last_epoch, end_offset)).await;
    }
    assert_eq!((world.led(), world.state().leader_epoch), ((3, vec![3]), LeaderEpoch(14)));
}
