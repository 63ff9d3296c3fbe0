//! Moving partitions between brokers.

use klamm_controller::{Mode, NewTopic, Reassignment, ReplicaCount};
use klamm_protocol::{ErrorCode, LeaderEpoch, TopicPartition};

use crate::world::{TIMEOUT, TOPIC, World, ids, numbers, settle};

async fn on_two_of_four() -> World {
    let world = World::new(4).await;
    world.create(&[1, 2], &[]).await;
    world
}

/// The replicas, those being added and those being removed.
fn assigned(world: &World) -> [Vec<i32>; 3] {
    let partition = world.partition();
    [partition.replicas, partition.adding, partition.removing].map(|ids| numbers(&ids))
}

#[tokio::test(start_paused = true)]
async fn old_replicas_stay_until_every_new_one_is_in_sync() {
    let world = on_two_of_four().await;

    world.reassign(Some(&[4, 3])).await.unwrap();
    world.set_isr(&[1, 2, 3]).await;
    assert_eq!(assigned(&world), [vec![4, 3, 1, 2], vec![4, 3], vec![1, 2]]);

    world.set_isr(&[1, 2, 3, 4]).await;
    assert_eq!(assigned(&world), [vec![4, 3], vec![], vec![]]);
    assert_eq!((world.led(), world.state().leader_epoch), ((4, vec![3, 4]), LeaderEpoch(1)));
}

#[tokio::test(start_paused = true)]
async fn cancelling_drops_the_new_replicas_even_with_an_old_one_down() {
    let mut world = on_two_of_four().await;
    world.reassign(Some(&[3, 4])).await.unwrap();
    world.set_isr(&[1, 2, 3]).await;
    world.crash(1).await;
    assert_eq!(world.led().0, 3);

    world.reassign(None).await.unwrap();

    assert_eq!((assigned(&world), world.led()), ([vec![1, 2], vec![], vec![]], (2, vec![2])));
    assert_eq!(world.reassign(None).await.unwrap_err().code, ErrorCode::NoReassignmentInProgress);
}

#[tokio::test(start_paused = true)]
async fn cancelling_is_refused_if_only_new_replicas_are_in_sync() {
    let mut world = on_two_of_four().await;
    world.reassign(Some(&[3, 4])).await.unwrap();
    world.set_isr(&[1, 3]).await;
    world.crash(1).await;

    assert_eq!(world.reassign(None).await.unwrap_err().code, ErrorCode::InvalidReplicaAssignment);
}

#[tokio::test(start_paused = true)]
async fn second_reassignment_replaces_the_first_and_cancels_to_the_original() {
    let world = on_two_of_four().await;
    world.reassign(Some(&[1, 3])).await.unwrap();

    world.reassign(Some(&[1, 4])).await.unwrap();
    world.reassign(None).await.unwrap();

    assert_eq!(assigned(&world), [vec![1, 2], vec![], vec![]]);
}

#[tokio::test(start_paused = true)]
async fn replicas_are_reduced_only_when_all_that_remain_are_in_sync() {
    let world = World::with_topic(1).await;
    world.set_isr(&[1, 3]).await;

    world.reassign(Some(&[1, 2])).await.unwrap();
    assert_eq!(assigned(&world)[2], [3]);

    world.set_isr(&[1, 2, 3]).await;
    assert_eq!((assigned(&world), world.led()), ([vec![1, 2], vec![], vec![]], (1, vec![1, 2])));
}

#[tokio::test(start_paused = true)]
async fn client_can_forbid_a_change_in_the_number_of_replicas() {
    let world = on_two_of_four().await;
    let request =
        Reassignment { partition: TopicPartition::new(TOPIC, 0), replicas: Some(ids(&[1])) };

    let result = world.admin.reassign(&[request], ReplicaCount::Fixed, TIMEOUT).await.remove(0);

    assert_eq!(result.unwrap_err().code, ErrorCode::InvalidReplicationFactor);
}

#[tokio::test(start_paused = true)]
async fn more_reassignments_than_fit_in_one_multi_all_finish() {
    let (world, name) = (World::new(2).await, "n".repeat(249));
    let assignments = (0..2500).map(|index| (index, ids(&[1, 2]))).collect();
    let topic = NewTopic { assignments, ..NewTopic::named(name.as_str()) };
    world.admin.create_topics(vec![topic], Mode::Apply, TIMEOUT).await.remove(0).unwrap();

    let partitions = (0..2500).map(|index| TopicPartition::new(name.as_str(), index));
    let moves: Vec<_> =
        partitions.map(|partition| Reassignment { partition, replicas: Some(ids(&[2])) }).collect();
    world.admin.reassign(&moves, ReplicaCount::MayChange, TIMEOUT).await;

    let image = world.image();
    let mut partitions = image.topic(&name).unwrap().partitions.iter();
    assert!(partitions.all(|it| it.replicas == ids(&[2]) && it.leader() == Some(it.replicas[0])));
}

#[tokio::test(start_paused = true)]
async fn eligible_replica_is_not_removed_while_the_isr_is_below_its_minimum() {
    let mut world = World::new(4).await;
    world.create(&[1, 2, 3], &[("min.insync.replicas", "2")]).await;
    world.set_isr(&[1, 2]).await;
    world.kill_controller().await;
    world.reassign(Some(&[4, 2, 3])).await.ok();
    world.set_isr(&[1, 4]).await;
    world.exit_cleanly(1).await;
    world.start_controller().await;
    settle().await;
    assert_eq!((world.led(), &assigned(&world)[2]), ((4, vec![4]), &vec![1]));

    world.set_isr(&[4, 2]).await;
    assert_eq!(assigned(&world), [vec![4, 2, 3], vec![], vec![]]);
}
