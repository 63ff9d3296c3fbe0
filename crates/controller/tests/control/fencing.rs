//! Writes that were decided from an old image, or whose reply was lost.

use std::time::Duration;

use futures_util::future::join_all;
use klamm_controller::{Mode, NewTopic};
use klamm_metadata::{Change, IsrChange, IsrOutcome, MetadataError, Store, WriteOutcome};
use klamm_protocol::{BrokerId, TopicPartition};
use klamm_store::{Op, WriteFault};
use tokio::task::JoinHandle;

use crate::world::{STATE_PATH, TIMEOUT, TOPIC, World, ids, settle};

/// Sends broker 1's change, and leaves it in flight with the broker cut off from the store.
async fn send_and_stall(world: &World, change: IsrChange) -> JoinHandle<IsrOutcome> {
    let (leader, _) = &world.brokers[&1];
    leader.client.inject(WriteFault::Delay);
    let cluster = leader.cluster.clone();
    let outcome = tokio::spawn(async move { cluster.change_isr(change).await });
    tokio::time::sleep(Duration::from_millis(1)).await;
    leader.client.disconnect();
    settle().await;
    outcome
}

#[tokio::test(start_paused = true)]
async fn late_expansion_does_not_admit_a_broker_that_has_restarted_since() {
    let mut world = World::with_topic(1).await;
    world.set_isr(&[1, 2]).await;
    let outcome = send_and_stall(&world, world.isr_change(&[1, 2, 3])).await;

    world.kill(3).await;
    world.start(3).await;

    assert_eq!(world.brokers[&1].0.client.deliver(), 0);
    world.brokers[&1].0.client.reconnect();
    assert_eq!(outcome.await.unwrap(), IsrOutcome::Refused);
    assert_eq!(world.led(), (1, vec![1, 2]));
}

#[tokio::test(start_paused = true)]
async fn only_the_incarnation_that_caught_up_joins_the_isr() {
    let mut world = World::with_topic(1).await;
    world.set_isr(&[1, 2]).await;
    let change = world.isr_change(&[1, 2, 3]);

    world.kill(3).await;
    world.start(3).await;

    assert_eq!(world.brokers[&1].0.cluster.change_isr(change).await, IsrOutcome::Refused);
}

#[tokio::test(start_paused = true)]
async fn late_expansion_does_not_admit_a_broker_that_has_begun_to_stop() {
    let world = World::with_topic(1).await;
    world.set_isr(&[1, 2]).await;
    let _outcome = send_and_stall(&world, world.isr_change(&[1, 2, 3])).await;

    world.announce_stop(3).await;

    assert_eq!(world.brokers[&1].0.client.deliver(), 0);
}

#[tokio::test(start_paused = true)]
async fn late_isr_change_does_not_touch_a_recreated_topic() {
    let world = World::with_topic(1).await;
    let _outcome = send_and_stall(&world, world.isr_change(&[1])).await;

    world.delete().await.unwrap();
    world.create(&[2, 3], &[]).await;

    assert_eq!(world.brokers[&1].0.client.deliver(), 0);
}

#[tokio::test(start_paused = true)]
async fn late_deletion_does_not_bring_back_the_tombstone_of_an_earlier_namesake() {
    let mut world = World::with_topic(1).await;
    let (name, old) = (TOPIC.into(), world.topic_id());
    let tombstone = Change::create_tombstone(&world.image(), &name);
    world.delete().await.unwrap();
    for broker in 1..=3 {
        world.observer.cluster.confirm_deleted(&[old], BrokerId(broker)).await.unwrap();
    }
    world.create(&[2, 3], &[]).await;
    world.kill_controller().await;

    let changes = [Change::request_deletion(&world.image(), &name), tombstone];
    let outcomes = world.observer.cluster.commit(&changes).await.unwrap();

    assert!(
        matches!(outcomes[..], [WriteOutcome::Applied, WriteOutcome::Refused { .. }]),
        "{outcomes:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn late_isr_change_does_not_undo_an_election() {
    let world = World::with_topic(1).await;
    let outcome = send_and_stall(&world, world.isr_change(&[1])).await;

    let elected = r#"{"controller_epoch":1,"leader":2,"version":1,"leader_epoch":1,"isr":[1,2,3]}"#;
    world.write(&[Op::set(STATE_PATH, elected, None)]).await;

    assert_eq!(world.brokers[&1].0.client.deliver(), 0);
    world.brokers[&1].0.client.reconnect();
    assert_eq!(outcome.await.unwrap(), IsrOutcome::Settled);
}

#[tokio::test(start_paused = true)]
async fn leader_that_has_lost_its_registration_cannot_shrink_the_isr() {
    let mut world = World::with_topic(1).await;
    world.kill_controller().await;
    let (leader, _) = &world.brokers[&1];
    let change = world.isr_change(&[1]);

    leader.client.expire();

    assert_eq!(leader.cluster.change_isr(change).await, IsrOutcome::Refused);
}

#[tokio::test(start_paused = true)]
async fn isr_change_in_flight_has_no_outcome_until_the_version_moves() {
    let world = World::with_topic(1).await;
    world.set_isr(&[1]).await;

    let outcome = send_and_stall(&world, world.isr_change(&[1, 2])).await;
    assert!(!outcome.is_finished());

    assert_eq!(world.brokers[&1].0.client.deliver(), 1);
    world.brokers[&1].0.client.reconnect();
    assert_eq!(outcome.await.unwrap(), IsrOutcome::Settled);
    assert_eq!(world.led(), (1, vec![1, 2]));
}

#[tokio::test(start_paused = true)]
async fn isr_change_that_applied_unheard_is_not_called_refused_when_its_fence_breaks() {
    let mut world = World::with_topic(1).await;
    world.set_isr(&[1]).await;
    world.kill_controller().await;
    let outcome = send_and_stall(&world, world.isr_change(&[1, 2])).await;
    assert_eq!(world.brokers[&1].0.client.deliver(), 1);

    world.kill(2).await;
    world.brokers[&1].0.client.reconnect();

    assert_eq!(outcome.await.unwrap(), IsrOutcome::Settled);
}

#[tokio::test(start_paused = true)]
async fn concurrent_isr_changes_share_a_multi_and_a_stale_one_spoils_no_other() {
    let world = World::new(2).await;
    let assignments = (0..50).map(|index| (index, ids(&[1, 2]))).collect();
    let topic = NewTopic { assignments, ..NewTopic::named(TOPIC) };
    world.admin.create_topics(vec![topic], Mode::Apply, TIMEOUT).await;
    settle().await;
    let (leader, _) = &world.brokers[&1];
    leader.client.lag();
    world
        .write(&[Op::set(STATE_PATH, world.read(STATE_PATH).await.unwrap().to_string(), None)])
        .await;

    let image = leader.cluster.image();
    let changes = image.topic(TOPIC).unwrap().partitions.iter().map(|partition| {
        leader.cluster.change_isr(IsrChange {
            partition: TopicPartition::new(TOPIC, partition.index),
            based_on: partition.state.as_ref().unwrap().version,
            ..world.isr_change(&[1])
        })
    });
    join_all(changes).await;

    let paths: Vec<_> =
        (1..50).map(|index| STATE_PATH.replace("/0/", &format!("/{index}/"))).collect();
    let states = leader.client.read(&paths).await.unwrap().into_iter().flatten();
    let mut multis: Vec<_> =
        states.filter(|state| state.stat.version == 1).map(|state| state.stat.mzxid).collect();
    assert_eq!(multis.len(), 49);
    multis.dedup();
    assert_eq!((multis.len(), world.led().1), (2, vec![1, 2]));
}

#[tokio::test(start_paused = true)]
async fn paused_controller_cannot_write_once_another_is_elected() {
    let mut world = World::with_topic(1).await;
    let (image, paused) = (world.image(), world.start_controller().await);
    paused.client.expire();
    paused.client.disconnect();
    settle().await;
    assert_eq!(world.image().term().unwrap().epoch, 2);

    paused.client.reconnect();
    let admit_again = Change::admit(&image, image.broker(BrokerId(1)).unwrap());
    let outcome = paused.cluster.commit_as_controller(image.term().unwrap(), &[admit_again]).await;

    assert!(matches!(outcome, Err(MetadataError::ControllerMoved)));
}

#[tokio::test(start_paused = true)]
async fn election_fails_if_its_winner_has_died_since_the_image() {
    let mut world = World::with_topic(1).await;
    world.kill_controller().await;
    let (image, partition) = (world.image(), world.partition());
    let topic = image.topic(TOPIC).unwrap();
    let mut next = world.state().to_next(image.eligibility_basis(topic, &partition, 1));
    next.leader = Some(BrokerId(2));

    world.kill(2).await;

    let outcomes =
        world.observer.cluster.commit(&[Change::set_state(&image, topic, &partition, &next)]).await;
    assert!(matches!(outcomes.unwrap()[0], WriteOutcome::Refused { .. }));
}

#[tokio::test(start_paused = true)]
async fn controller_whose_replies_are_lost_still_wins_and_elects_once() {
    let mut world = World::with_topic(1).await;
    let mut old = world.start_controller().await;
    (0..4).for_each(|_| world.controller.client.inject(WriteFault::LoseReply));

    std::mem::swap(&mut old, &mut world.controller);
    world.kill_controller().await;
    world.crash(1).await;

    assert_eq!((world.led(), world.state().leader_epoch.0), ((2, vec![2, 3]), 1));
    assert_eq!(world.image().term().unwrap().epoch, 2);
}

#[tokio::test(start_paused = true)]
async fn controller_is_elected_again_when_its_znodes_are_changed_by_hand() {
    let mut world = World::with_topic(1).await;

    world.write(&[Op::delete("/controller", None)]).await;
    assert_eq!(world.image().term().unwrap().epoch, 2);
    world.write(&[Op::set("/controller_epoch", "40", None)]).await;
    assert_eq!(world.image().term().unwrap().epoch, 41);

    world.crash(1).await;
    assert_eq!(world.read(STATE_PATH).await.unwrap()["controller_epoch"], 41);
}
