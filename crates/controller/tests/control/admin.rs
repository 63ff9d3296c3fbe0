//! What administrative requests check, and how they fare when the store misbehaves.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use klamm_config::Properties;
use klamm_controller::{Admin, CreatedTopic, Mode, NewPartitions, NewTopic};
use klamm_metadata::ConfigResource;
use klamm_protocol::{ApiError, BrokerId, ErrorCode};
use klamm_store::{Op, WriteFault};

use crate::world::{TIMEOUT, TOPIC, World, ids, properties, settle};

async fn create(world: &World, topic: NewTopic) -> Result<CreatedTopic, ApiError> {
    world.admin.create_topics(vec![topic], Mode::Apply, TIMEOUT).await.remove(0)
}

async fn grow(world: &World, count: i32) -> Result<(), ErrorCode> {
    let request = NewPartitions { topic: TOPIC.into(), count, assignments: None };
    let result = world.admin.create_partitions(&[request], Mode::Apply, TIMEOUT).await.remove(0);
    result.map_err(|error| error.code)
}

fn sized(partitions: i32, replicas: i16) -> NewTopic {
    NewTopic {
        partitions: Some(partitions),
        replication_factor: Some(replicas),
        ..NewTopic::named("new")
    }
}

fn assigned(assignments: &[(i32, &[i32])]) -> NewTopic {
    let assignments = assignments.iter().map(|&(index, replicas)| (index, ids(replicas))).collect();
    NewTopic { assignments, ..NewTopic::named("new") }
}

#[tokio::test(start_paused = true)]
async fn bad_topics_are_refused_with_kafkas_codes() {
    use ErrorCode::*;
    let mut world = World::with_topic(1).await;
    create(&world, NewTopic::named("a.b_c")).await.unwrap();
    world.crash(3).await;
    let cases = [
        (NewTopic::named(TOPIC), TopicAlreadyExists),
        (NewTopic::named("a_b.c"), InvalidTopicException),
        (NewTopic::named("a_b_c"), InvalidTopicException),
        (NewTopic::named(".."), InvalidTopicException),
        (NewTopic::named("a/b"), InvalidTopicException),
        (NewTopic::named("x".repeat(250).as_str()), InvalidTopicException),
        (NewTopic::named("__cluster_metadata"), InvalidRequest),
        (
            NewTopic { config: properties(&[("retention.ms", "soon")]), ..sized(1, 1) },
            InvalidConfig,
        ),
        (sized(0, 1), InvalidPartitions),
        (sized(1, 0), InvalidReplicationFactor),
        (sized(1, 4), InvalidReplicationFactor),
        (sized(i32::MAX, 1), PolicyViolation),
        (NewTopic { partitions: Some(1), ..assigned(&[(0, &[1])]) }, InvalidRequest),
        (assigned(&[(1, &[1])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[1]), (0, &[1])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[1]), (1, &[1, 2])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[1, 1])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[1, 9])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[3])]), InvalidReplicaAssignment),
    ];
    for (topic, code) in cases {
        assert_eq!(
            create(&world, topic.clone()).await.map_err(|error| error.code),
            Err(code),
            "{topic:?}"
        );
    }
    assert_eq!(world.image().topics().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn placement_spans_racks_and_avoids_a_stopping_broker() {
    let world = World::new(7).await;
    world.announce_stop(7).await;

    create(&world, sized(12, 3)).await.unwrap();

    for partition in &world.image().topic("new").unwrap().partitions {
        assert_eq!(partition.replicas.iter().map(|id| id.0 % 3).collect::<BTreeSet<_>>().len(), 3);
        assert!(!partition.replicas.contains(&BrokerId(7)));
        assert_eq!(partition.state.as_ref().unwrap().isr, partition.replicas);
    }
}

#[tokio::test(start_paused = true)]
async fn brokers_that_are_down_take_only_the_replicas_that_running_ones_cannot() {
    let mut world = World::new(4).await;
    world.crash(3).await;
    world.stop(4).await;

    create(&world, sized(2, 3)).await.unwrap();

    let topic = world.image().topic("new").unwrap().clone();
    for (partition, down) in topic.partitions.iter().zip([3, 4]) {
        assert_eq!(partition.replicas[2], BrokerId(down));
        assert_eq!(partition.state.as_ref().unwrap().isr[..], partition.replicas[..2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_topic_grows_while_one_of_its_brokers_is_down() {
    let mut world = World::with_topic(1).await;
    world.crash(3).await;

    assert_eq!(grow(&world, 2).await, Ok(()));

    assert_eq!(world.image().topic(TOPIC).unwrap().partitions[1].replicas.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn validating_writes_nothing() {
    let world = World::new(1).await;

    let created = world.admin.create_topics(vec![sized(4, 1)], Mode::ValidateOnly, TIMEOUT).await;

    assert_eq!(created[0].as_ref().unwrap().partitions, 4);
    assert_eq!(world.list("/brokers/topics").await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn topic_has_no_leader_and_no_answer_until_a_controller_writes_its_state() {
    let mut world = World::new(1).await;
    world.kill_controller().await;

    assert_eq!(
        create(&world, NewTopic::named(TOPIC)).await.unwrap_err().code,
        ErrorCode::RequestTimedOut
    );
    assert_eq!((world.partition().leader(), visible(&world)), (None, 0));

    world.start_controller().await;
    settle().await;
    assert_eq!((world.led(), visible(&world)), ((1, vec![1]), 1));
}

fn visible(world: &World) -> usize {
    let image = world.image();
    image.visible_partitions(image.topic(TOPIC).unwrap())
}

#[tokio::test(start_paused = true)]
async fn added_partitions_become_visible_together() {
    let mut world = World::with_topic(1).await;
    world.kill_controller().await;
    assert_eq!(grow(&world, 3).await, Err(ErrorCode::RequestTimedOut));
    assert_eq!(visible(&world), 1);

    let second = "/brokers/topics/orders/partitions/1";
    let state = r#"{"controller_epoch":1,"leader":1,"leader_epoch":0,"isr":[1]}"#;
    world.write(&[Op::create(second, []), Op::create(format!("{second}/state"), state)]).await;
    assert_eq!(visible(&world), 1);

    world.start_controller().await;
    settle().await;
    assert_eq!(visible(&world), 3);
}

#[tokio::test(start_paused = true)]
async fn topic_whose_brokers_died_before_its_first_election_is_visible_without_a_leader() {
    let mut world = World::new(1).await;
    world.kill_controller().await;
    create(&world, NewTopic::named(TOPIC)).await.unwrap_err();

    world.crash(1).await;

    assert_eq!((world.partition().leader(), visible(&world)), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn requests_time_out_while_the_store_is_away() {
    let world = World::new(1).await;
    world.observer.client.disconnect();

    assert_eq!(create(&world, sized(1, 1)).await.unwrap_err().code, ErrorCode::RequestTimedOut);
}

#[tokio::test(start_paused = true)]
async fn of_two_brokers_creating_one_topic_exactly_one_succeeds() {
    let world = World::new(2).await;
    let attempts = world.brokers.values().map(async |(node, _)| {
        let admin = Admin::new(node.cluster.clone(), world.config.clone());
        let result = admin.create_topics(vec![sized(1, 1)], Mode::Apply, TIMEOUT).await.remove(0);
        result.err().map(|error| error.code)
    });

    let errors: Vec<_> = join_all(attempts).await.into_iter().flatten().collect();

    assert_eq!(errors, [ErrorCode::TopicAlreadyExists]);
}

#[tokio::test(start_paused = true)]
async fn request_whose_reply_from_the_store_is_lost_still_succeeds() {
    let world = World::new(2).await;
    let lose_reply = || world.observer.client.inject(WriteFault::LoseReply);

    lose_reply();
    world.create(&[1], &[]).await;
    lose_reply();
    assert_eq!(grow(&world, 3).await, Ok(()));
    lose_reply();
    assert_eq!(world.reassign(Some(&[2])).await, Ok(()));
    lose_reply();
    assert_eq!(world.reassign(None).await, Ok(()));
    lose_reply();
    assert_eq!(world.delete().await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn added_partitions_are_led_by_the_time_of_the_answer() {
    let world = World::with_topic(1).await;

    assert_eq!(grow(&world, 1).await, Err(ErrorCode::InvalidPartitions));
    assert_eq!(grow(&world, i32::MAX).await, Err(ErrorCode::PolicyViolation));
    assert_eq!(grow(&world, 3).await, Ok(()));

    let image = world.image();
    let leaders: BTreeSet<_> =
        image.topic(TOPIC).unwrap().partitions.iter().filter_map(|it| it.leader()).collect();
    assert_eq!(Vec::from_iter(leaders), ids(&[1, 2, 3]));
}

#[tokio::test(start_paused = true)]
async fn concurrent_changes_to_settings_are_all_kept() {
    let world = World::new(3).await;
    let changes = world.brokers.iter().map(async |(id, (node, _))| {
        let add = |stored: &Properties| {
            Ok(stored.clone().into_iter().chain([(id.to_string(), String::new())]).collect())
        };
        let admin = Admin::new(node.cluster.clone(), world.config.clone());
        admin.alter_config(ConfigResource::Broker(None), Mode::Apply, add).await.unwrap();
    });

    join_all(changes).await;

    assert_eq!(world.observer.cluster.sync().await.unwrap().broker_config(None).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn settings_too_large_for_a_znode_are_refused() {
    let world = World::with_topic(1).await;
    let huge = |_: &Properties| Ok(properties(&[("key", &"v".repeat(800_000))]));

    let result =
        world.admin.alter_config(ConfigResource::Topic(TOPIC.into()), Mode::Apply, huge).await;

    assert_eq!(result.unwrap_err().code, ErrorCode::PolicyViolation);
}
