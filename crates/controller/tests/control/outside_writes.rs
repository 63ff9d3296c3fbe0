//! Znodes written by old tools, by Kafka, and by mistake.

use klamm_controller::{Mode, NewTopic};
use klamm_protocol::BrokerId;
use klamm_store::Op;

use crate::world::{STATE_PATH, TIMEOUT, TOPIC, World, settle};

const TOPIC_PATH: &str = "/brokers/topics/orders";
const WITHOUT_ID: &str = r#"{"version":1,"partitions":{"1":[2,3,1],"0":[1,2,3]}}"#;

#[tokio::test(start_paused = true)]
async fn topic_written_without_an_id_gets_one_and_leaders() {
    let world = World::new(3).await;

    let config = r#"{"version":1,"config":{"min.insync.replicas":"2"}}"#;
    world.write(&[Op::create("/config/topics/orders", config)]).await;
    world.write(&[Op::create(TOPIC_PATH, WITHOUT_ID)]).await;

    assert_eq!((world.led(), world.min_isr()), ((1, vec![1, 2, 3]), 2));
    assert_eq!(world.read(TOPIC_PATH).await.unwrap()["topic_id"], world.topic_id().to_string());
}

#[tokio::test(start_paused = true)]
async fn topic_keeps_its_id_when_an_old_tool_adds_partitions() {
    let mut world = World::with_topic(1).await;
    let id = world.topic_id();
    world.kill_controller().await;

    world.write(&[Op::set(TOPIC_PATH, WITHOUT_ID, None)]).await;
    assert_eq!(world.node().await.cluster.image().topic(TOPIC).map(|topic| topic.id), Some(id));

    world.start_controller().await;
    settle().await;
    assert_eq!(world.read(TOPIC_PATH).await.unwrap()["topic_id"], id.to_string());
    assert_eq!(world.image().topic(TOPIC).unwrap().partitions[1].leader(), Some(BrokerId(2)));
}

#[tokio::test(start_paused = true)]
async fn topic_recreated_by_hand_does_not_inherit_the_id() {
    let world = World::with_topic(1).await;
    let old = world.topic_id();

    let ancestors = std::path::Path::new(STATE_PATH).ancestors().take(4);
    let removal = ancestors.map(|path| Op::delete(path.display(), None));
    world.write(&removal.chain([Op::create(TOPIC_PATH, WITHOUT_ID)]).collect::<Vec<_>>()).await;

    assert_ne!(world.topic_id(), old);
    assert_eq!(world.list("/klamm/topics").await, [world.topic_id().to_string()]);
}

#[tokio::test(start_paused = true)]
async fn copy_of_a_topics_znode_gets_an_id_of_its_own() {
    let world = World::with_topic(1).await;
    let id = world.topic_id();

    world
        .write(&[Op::create(
            "/brokers/topics/a-copy",
            world.read(TOPIC_PATH).await.unwrap().to_string(),
        )])
        .await;

    assert_eq!(&*world.image().topic_by_id(id).unwrap().name, TOPIC);
    assert_ne!(world.image().topic("a-copy").unwrap().id, id);
}

#[tokio::test(start_paused = true)]
async fn broker_is_not_admitted_before_a_topic_without_an_id_has_been_looked_at() {
    let mut world = World::new(0).await;
    world.kill_controller().await;
    let state = r#"{"controller_epoch":1,"leader":1,"version":1,"leader_epoch":7,"isr":[1,2]}"#;
    let left_by_kafka = [
        Op::create(TOPIC_PATH, r#"{"version":1,"partitions":{"0":[1,2]}}"#),
        Op::create("/brokers/topics/orders/partitions", []),
        Op::create("/brokers/topics/orders/partitions/0", []),
        Op::create(STATE_PATH, state),
    ];
    world.write(&left_by_kafka).await;

    world.launch(1).await;
    world.start_controller().await;
    settle().await;

    assert_eq!((world.led().0, world.eligible(), world.state().leader_epoch.0), (-1, vec![2], 8));
}

#[tokio::test(start_paused = true)]
async fn eligibility_is_dropped_if_kafka_has_written_the_state_since() {
    let world = World::with_topic(2).await;
    world.set_isr(&[1]).await;

    let by_kafka = r#"{"controller_epoch":2,"leader":1,"version":1,"leader_epoch":3,"isr":[1]}"#;
    world.write(&[Op::set(STATE_PATH, by_kafka, None)]).await;

    assert_eq!(world.eligible(), [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn malformed_znodes_harm_nothing_else() {
    let mut world = World::with_topic(1).await;
    world.admin.create_topics(vec![NewTopic::named("other")], Mode::Apply, TIMEOUT).await;
    let rubbish = [
        Op::create("/brokers/topics/not-json", "{"),
        Op::create("/brokers/topics/gap", r#"{"partitions":{"1":[1]}}"#),
        Op::create("/brokers/topics/no-replicas", r#"{"partitions":{"0":[]}}"#),
        Op::create("/brokers/topics/bad name", WITHOUT_ID),
        Op::create("/brokers/ids/7", [0xff]),
        Op::create("/brokers/ids/seven", []),
        Op::create("/config/brokers/<default>", "[]"),
        Op::set("/brokers/topics/other/partitions/0/state", "null", None),
        Op::set("/controller_epoch", "one", None),
        Op::set(TOPIC_PATH, "", None),
    ];
    world.write(&rubbish).await;

    world.crash(1).await;
    world.start(1).await;

    assert_eq!(world.led(), (2, vec![2, 3]));
    assert!(world.image().broker(BrokerId(1)).unwrap().admitted);
    assert_eq!(world.image().topics().len(), 2);
    assert_eq!(
        world.read("/brokers/topics/other/partitions/0/state").await,
        Some(serde_json::Value::Null)
    );
}

#[tokio::test(start_paused = true)]
async fn malformed_topic_can_be_deleted() {
    let world = World::new(1).await;
    world.write(&[Op::create(TOPIC_PATH, "{")]).await;

    world.write(&[Op::create("/admin/delete_topics/orders", [])]).await;

    assert!(!world.image().is_name_taken(&TOPIC.into()));
}

#[tokio::test(start_paused = true)]
async fn unreadable_topic_settings_turn_retention_off() {
    let mut world = World::with_topic(1).await;
    world
        .write(&[Op::set("/config/topics/orders", r#"{"config":{"retention.ms":-1}}"#, None)])
        .await;

    let image = world.node().await.cluster.image();

    assert_eq!(world.config.topic_config(&image.topic(TOPIC).unwrap().config).retention, None);
}
