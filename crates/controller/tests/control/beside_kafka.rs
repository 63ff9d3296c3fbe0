//! Clusters that have, or may again have, a Kafka broker. The tests write what Kafka would.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::Endpoint;
use klamm_controller::{Mode, take_over};
use klamm_guest::{Guest, check_may_join, wait_until_missed};
use klamm_metadata::{BrokerStatus, IsrOutcome, MetadataError, Phase, Store, Takeover};
use klamm_node::{Node, Supervisor};
use klamm_peer::{Network, Stream};
use klamm_protocol::messages::control::{StopReplicaPartitionState, StopReplicaTopicState};
use klamm_protocol::messages::{StopReplicaRequest, UpdateMetadataRequest};
use klamm_protocol::{BrokerId, ErrorCode, SystemClock, TopicName};
use klamm_store::Op;
use tokio::time::timeout;

use crate::kafka::{open, register_kafka};
use crate::world::{STATE_PATH, TIMEOUT, TOPIC, World, settle};

const KAFKA_FEATURES: &str = r#"{"version":2,"status":1,"features":{}}"#;
const TOPIC_PATH: &str = "/brokers/topics/orders";
const DELETION_PATH: &str = "/admin/delete_topics/orders";

struct NoNetwork;

#[async_trait::async_trait]
impl Network for NoNetwork {
    async fn connect(&self, _: &Endpoint) -> io::Result<Box<dyn Stream>> {
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

/// Broker 3 has become Kafka, and the controller.
async fn mixed() -> (World, Arc<dyn Store>) {
    let mut world = open().await;
    world.kill(3).await;
    let kafka = register_kafka(&world, 3).await;
    settle().await;
    let (session, epoch) = (kafka.session().await.unwrap(), world.image().controller_epoch() + 1);
    let election = [
        Op::create_ephemeral("/controller", r#"{"version":1,"brokerid":3}"#, session),
        Op::set("/controller_epoch", epoch.to_string(), None),
        Op::create("/feature", KAFKA_FEATURES),
    ];
    kafka.multi(&election).await.unwrap();
    settle().await;
    (world, kafka)
}

fn run_guest(world: &World, id: i32) -> Arc<Guest> {
    let cluster = world.brokers[&id].0.cluster.clone();
    let (network, clock) = (Arc::new(NoNetwork), Arc::new(SystemClock));
    let node =
        Node::new(BrokerId(id), &world.config, cluster, network, clock, Supervisor::default());
    let guest = Arc::new(Guest::new(Arc::new(node)));
    tokio::spawn(guest.clone().run());
    guest
}

fn set_state(leader: i32, epoch: i32, isr: &[i32]) -> Op {
    let state = format!(
        r#"{{"controller_epoch":1,"leader":{leader},"version":1,"leader_epoch":{epoch},"isr":{isr:?}}}"#
    );
    Op::set(STATE_PATH, state, None)
}

fn assign(world: &World, replicas: &[i32], removing: &[i32]) -> Op {
    let id = world.topic_id();
    let topic = format!(
        r#"{{"topic_id":"{id}","partitions":{{"0":{replicas:?}}},"removing_replicas":{{"0":{removing:?}}}}}"#
    );
    Op::set(TOPIC_PATH, topic, None)
}

fn deletion(world: &World, broker: i32) -> StopReplicaRequest {
    let state =
        StopReplicaPartitionState { partition_index: 0, leader_epoch: -2, delete_partition: true };
    let topic_name = (&TopicName::from(TOPIC)).into();
    StopReplicaRequest::default()
        .with_controller_epoch(world.image().controller_epoch())
        .with_broker_epoch(world.incarnation(broker).0)
        .with_topic_states(vec![StopReplicaTopicState {
            topic_name,
            partition_states: vec![state],
        }])
}

async fn may_join(world: &World) -> Result<(), MetadataError> {
    let store: Arc<dyn Store> = world.store.connect();
    let network: Arc<dyn Network> = Arc::new(NoNetwork);
    check_may_join(&store, &network, &world.config, Some(BrokerId(4))).await
}

fn is_admitted(world: &World, id: i32) -> bool {
    world.image().broker(BrokerId(id)).unwrap().admitted
}

#[tokio::test(start_paused = true)]
async fn controller_evicts_a_returning_kafka_brokers_former_self_and_then_yields() {
    let mut world = open().await;
    world.controller.client.disconnect();
    world.kill(1).await;
    let _kafka = register_kafka(&world, 1).await;

    world.controller.client.reconnect();
    settle().await;

    assert_eq!(world.led(), (2, vec![2, 3]));
    assert!(world.image().is_controller_vacant());
}

#[tokio::test(start_paused = true)]
async fn kafka_broker_that_returns_during_a_takeover_is_evicted_too() {
    let mut world = open().await;
    world.controller.client.disconnect();
    world.write(&[Op::create("/feature", KAFKA_FEATURES)]).await;
    world.kill(1).await;
    let _kafka = register_kafka(&world, 1).await;

    world.controller.client.reconnect();
    settle().await;

    assert_eq!(world.led(), (2, vec![2, 3]));
    assert!(world.image().is_controller_vacant());
}

#[tokio::test(start_paused = true)]
async fn kafka_finds_its_feature_znode_again_when_it_gets_control_back() {
    let (world, kafka) = mixed().await;
    let of_kafka = world.read("/feature").await.unwrap();
    kafka.close().await;
    settle().await;
    assert!(world.read("/feature").await.is_none());

    let _kafka = register_kafka(&world, 3).await;
    settle().await;

    assert!(world.image().is_controller_vacant());
    assert_eq!(world.read("/feature").await, Some(of_kafka));
}

#[tokio::test(start_paused = true)]
async fn nobody_takes_over_from_kafkas_controller_while_it_lives() {
    let (world, _kafka) = mixed().await;

    take_over(&world.observer.cluster).await.unwrap();

    assert!(world.image().awaits_takeover());
}

#[tokio::test(start_paused = true)]
async fn takeover_that_kafkas_election_has_overtaken_writes_nothing() {
    let (world, _kafka) = mixed().await;
    let (takeover, image) = (Takeover::pending(&world.observer.cluster).await, world.image());
    world.write(&[Op::set("/controller_epoch", "9", None)]).await;

    assert!(!takeover.unwrap().unwrap().finish(&image).await.unwrap());
    assert!(world.read("/feature").await.is_some());
}

#[tokio::test(start_paused = true)]
async fn stray_kafka_broker_gets_neither_control_nor_a_role_once_the_move_is_finished() {
    let mut world = World::with_topic(1).await;
    world.kill(1).await;

    let _kafka = register_kafka(&world, 1).await;
    settle().await;

    assert_eq!((world.image().controller(), world.led().0), (Some(BrokerId(0)), 2));
    assert!(!is_admitted(&world, 1));
}

#[tokio::test(start_paused = true)]
async fn guests_keep_their_roles_when_klamm_takes_the_place_of_the_last_kafka_broker() {
    let (world, kafka) = mixed().await;
    world.write(&[set_state(1, 7, &[1, 2, 3])]).await;

    kafka.close().await;
    settle().await;

    assert_eq!((world.led(), world.state().leader_epoch.0), ((1, vec![1, 2]), 7));
    assert_eq!(world.image().phase(), Phase::Open);
    assert!(!world.image().awaits_takeover());
}

#[tokio::test(start_paused = true)]
async fn guest_is_admitted_only_when_kafkas_controller_addresses_its_own_incarnation() {
    let (mut world, _kafka) = mixed().await;
    let former = world.incarnation(2);
    world.kill(2).await;
    world.start(2).await;
    let (guest, epoch) = (run_guest(&world, 2), world.image().controller_epoch());
    let send = |controller_epoch, broker_epoch| {
        let request =
            UpdateMetadataRequest { controller_epoch, broker_epoch, ..Default::default() };
        ErrorCode::try_from_code(guest.update_metadata(&request).error_code)
    };

    assert_eq!(send(epoch, former.0), Some(ErrorCode::StaleBrokerEpoch));
    assert_eq!(send(epoch - 1, world.incarnation(2).0), Some(ErrorCode::StaleControllerEpoch));
    settle().await;
    assert!(!is_admitted(&world, 2));
    assert_eq!(send(epoch + 1, world.incarnation(2).0 + 1), None);
    assert_eq!(send(epoch, world.incarnation(2).0), None);
    settle().await;
    assert!(is_admitted(&world, 2));
}

#[tokio::test(start_paused = true)]
async fn crashed_guest_does_not_register_while_an_isr_names_it() {
    let (mut world, _kafka) = mixed().await;
    world.crash(2).await;
    let is_free = || timeout(TIMEOUT, wait_until_missed(&world.observer.cluster, BrokerId(2)));

    assert!(is_free().await.is_err());
    world.write(&[set_state(1, 7, &[1])]).await;
    assert!(is_free().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn guest_lets_kafkas_follower_into_the_isr_unless_a_reassignment_is_dropping_it() {
    let (world, _kafka) = mixed().await;
    world.write(&[assign(&world, &[1, 2, 3], &[3])]).await;
    let leader = &world.brokers[&1].0.cluster;

    assert_eq!(leader.change_isr(world.isr_change(&[1, 2, 3])).await, IsrOutcome::Refused);
    world.write(&[assign(&world, &[1, 2, 3], &[])]).await;
    world.set_isr(&[1, 2, 3]).await;
    assert_eq!(world.led(), (1, vec![1, 2, 3]));
}

#[tokio::test(start_paused = true)]
async fn isr_change_that_would_not_notify_a_new_kafka_controller_is_refused() {
    let world = open().await;
    let (leader, change) = (&world.brokers[&1].0, world.isr_change(&[1, 2]));
    leader.client.lag();
    world.write(&[Op::set("/controller_epoch", "9", None)]).await;

    assert_eq!(leader.cluster.change_isr(change).await, IsrOutcome::Refused);
}

#[tokio::test(start_paused = true)]
async fn only_the_controllers_removal_of_a_running_kafka_broker_is_a_sign_that_it_stops() {
    let (world, _kafka) = mixed().await;
    let mut signs = Vec::new();
    for (epoch, isr) in [(5, &[1, 2][..]), (6, &[1, 2])] {
        world.write(&[set_state(1, 5, &[1, 2, 3])]).await;
        let older = world.image();
        world.write(&[set_state(1, epoch, isr)]).await;
        signs.push(world.image().kafka_brokers_stopping_since(&older).len());
    }

    assert_eq!(signs, [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn stop_replica_deletes_only_a_topic_whose_deletion_the_tree_has_too() {
    let (world, _kafka) = mixed().await;
    let (guest, id, request) = (run_guest(&world, 1), world.topic_id(), deletion(&world, 1));
    let error_of =
        async || guest.stop_replica(request.clone()).await.partition_errors[0].error_code;

    assert_eq!(error_of().await, 0);
    assert!(!world.image().is_deleted(id));
    world.write(&[Op::create(DELETION_PATH, [])]).await;
    assert!(timeout(Duration::from_secs(10), error_of()).await.is_err());
    assert_eq!(error_of().await, ErrorCode::KafkaStorageError.code());
    assert!(world.image().is_deleted(id) && !world.image().has_kept_id(id));
    assert_eq!(Vec::from_iter(world.image().deletions_awaiting(BrokerId(1))), [id]);
    world.observer.cluster.confirm_deleted(&[id], BrokerId(1)).await.unwrap();
    assert_eq!(timeout(Duration::from_secs(10), error_of()).await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn guest_with_an_offline_directory_does_not_tell_kafka_that_a_topic_is_deleted() {
    let (world, _kafka) = mixed().await;
    let (guest, request) = (run_guest(&world, 1), deletion(&world, 1));
    let offline = vec![(world.topic_id(), 0)];
    world.publish(1, BrokerStatus { offline, ..BrokerStatus::default() }).await;
    world.write(&[Op::create(DELETION_PATH, [])]).await;

    let reply = guest.stop_replica(request).await;

    assert_eq!(reply.partition_errors[0].error_code, ErrorCode::KafkaStorageError.code());
}

#[tokio::test(start_paused = true)]
async fn topic_whose_deletion_is_called_off_under_kafka_survives_the_takeover() {
    let (world, kafka) = mixed().await;
    let (guest, id, request) = (run_guest(&world, 1), world.topic_id(), deletion(&world, 1));
    world.write(&[Op::create(DELETION_PATH, [])]).await;
    guest.stop_replica(request).await;

    world.write(&[Op::delete(DELETION_PATH, None)]).await;
    kafka.close().await;
    settle().await;

    assert!(world.topic_id() == id && world.image().has_kept_id(id));
}

#[tokio::test(start_paused = true)]
async fn guest_notes_a_replica_that_kafka_has_moved_from_a_broker_that_is_down() {
    let (mut world, _kafka) = mixed().await;
    let _guest = run_guest(&world, 1);
    world.crash(2).await;

    world.write(&[assign(&world, &[1, 3], &[])]).await;

    assert_eq!(Vec::from_iter(world.image().former_replicas(world.topic_id())), [BrokerId(2)]);
}

#[tokio::test(start_paused = true)]
async fn deleted_topic_keeps_its_znodes_for_a_replica_that_may_return_as_kafka() {
    let world = open().await;
    let id = world.topic_id();
    let confirm = |broker| {
        world.observer.cluster.confirm_deleted(std::slice::from_ref(&id), BrokerId(broker))
    };

    world.write(&[Op::create(DELETION_PATH, [])]).await;
    for broker in [1, 2] {
        confirm(broker).await.unwrap();
    }
    settle().await;
    assert!(world.read(TOPIC_PATH).await.is_some() && world.read(DELETION_PATH).await.is_some());
    confirm(3).await.unwrap();
    settle().await;
    assert!(world.read(TOPIC_PATH).await.is_none());
}

#[tokio::test(start_paused = true)]
async fn guest_leaves_moves_to_kafka_and_adds_no_partition_during_one() {
    let (world, _kafka) = mixed().await;
    let more = klamm_controller::NewPartitions { topic: TOPIC.into(), count: 2, assignments: None };
    world.write(&[assign(&world, &[1, 2, 3], &[3])]).await;

    let moved = world.reassign(Some(&[1])).await;
    let grown = world.admin.create_partitions(&[more], Mode::Apply, TIMEOUT).await.remove(0);

    assert_eq!(moved.unwrap_err().code, ErrorCode::NotController);
    assert_eq!(grown.unwrap_err().code, ErrorCode::ReassignmentInProgress);
}

#[tokio::test(start_paused = true)]
async fn kafka_that_cannot_be_joined_is_waited_out_if_it_has_died_and_refused_if_it_lives() {
    let (world, kafka) = mixed().await;
    may_join(&world).await.unwrap();
    let tiered = r#"{"version":1,"config":{"remote.storage.enable":"true"}}"#;
    world.write(&[Op::set("/config/topics/orders", tiered, None)]).await;

    let refusal = may_join(&world).await.unwrap_err();
    assert!(matches!(refusal, MetadataError::CannotJoinKafka { .. }));
    assert!(refusal.to_string().contains("tiered storage"), "{refusal}");

    let expiry = async {
        tokio::time::sleep(kafka.session_timeout()).await;
        kafka.close().await;
    };
    tokio::join!(may_join(&world), expiry).0.unwrap();
}

#[tokio::test(start_paused = true)]
async fn migration_to_kraft_is_refused_while_no_broker_runs_unless_klamm_has_taken_over() {
    let (mut world, kafka) = mixed().await;
    world.write(&[Op::create("/migration", "{}")]).await;
    world.kill_controller().await;
    kafka.close().await;

    let refusal = may_join(&world).await.unwrap_err();
    assert!(refusal.to_string().contains("migrating to KRaft"), "{refusal}");

    world.write(&[Op::delete("/feature", None)]).await;
    may_join(&world).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn guest_that_had_synced_leads_after_a_power_cut_of_the_whole_cluster() {
    let (mut world, kafka) = mixed().await;
    world.write(&[set_state(3, 7, &[3, 1])]).await;
    world.kill_controller().await;
    world.kill_synced(1, &[]).await;
    world.kill(2).await;
    kafka.close().await;

    take_over(&world.observer.cluster).await.unwrap();
    world.start_controller().await;
    world.start(1).await;

    assert_eq!(world.led(), (1, vec![1]));
}

#[tokio::test(start_paused = true)]
async fn directories_of_a_clean_stop_prove_nothing_once_kafka_may_have_run_in_their_place() {
    let (mut world, kafka) = mixed().await;
    world.write(&[set_state(3, 7, &[3, 1])]).await;
    world.kill_controller().await;
    let incarnation = world.incarnation(1);
    world.kill_synced(1, &[]).await;
    world.last_runs.get_mut(&1).unwrap().clean_stop = Some(incarnation);
    kafka.close().await;

    take_over(&world.observer.cluster).await.unwrap();
    world.start_controller().await;
    world.start(1).await;

    assert_eq!(world.led().0, -1);
}

#[tokio::test(start_paused = true)]
async fn guest_drops_the_admission_of_a_broker_that_has_gone_back_to_kafka() {
    let (world, _kafka) = mixed().await;

    let _guest = run_guest(&world, 1);
    settle().await;

    assert_eq!(world.list("/klamm/admitted").await, ["1", "2"]);
}
