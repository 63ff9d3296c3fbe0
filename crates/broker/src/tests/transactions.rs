//! A transaction whose coordinator is not the leader of its partition.

use klamm_controller::{Mode, NewTopic};
use klamm_protocol::records::TxnOutcome::{Abort, Commit};
use klamm_protocol::records::TxnProtocol::{Classic, V2};
use klamm_protocol::records::{Marker, testing};
use klamm_protocol::{BrokerId, ErrorCode, TopicName, TopicPartition};
use klamm_replication::{TopicKey, active_producers};
use klamm_transactions::{Leaders, Markers, Producer};

use super::cluster::{TOPIC, TestCluster};
use super::{PATIENCE, eventually};

const ID: &str = "payments";

fn partition() -> Vec<TopicPartition> {
    vec![TopicPartition::new(TOPIC, 0)]
}

/// Broker 1 leads the partition, and broker 3 alone has the transaction log.
async fn start() -> (TestCluster, Producer) {
    let cluster = TestCluster::start(3, &[]).await;
    cluster.reassign(&[1, 2]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    let assignments = vec![(0, vec![BrokerId(3)])];
    let log = NewTopic { assignments, ..NewTopic::named(TopicName::TRANSACTION_STATE) };
    let coordinator = cluster[3].services();
    coordinator.admin.create_topics(vec![log], Mode::Apply, PATIENCE).await;
    coordinator.replicas.settle().await;
    cluster[1].services().cluster.sync().await.unwrap();
    let producer = coordinator.transactions.init_producer(ID, PATIENCE, None).await.unwrap();
    (cluster, producer)
}

/// Produces the first batch of an epoch to broker 1.
async fn produce(
    cluster: &TestCluster,
    producer: Producer,
    version: i16,
) -> Result<i64, ErrorCode> {
    let batch = testing::transactional(producer.id.0, producer.epoch.0, 0, &["a"]);
    cluster[1].client().await.produce_in(ID, batch, version).await
}

async fn is_open_on(cluster: &TestCluster, broker: i32) -> bool {
    let replica = cluster[broker].services().replicas.get(&TopicKey::Name(TOPIC.into()), 0);
    let producers = active_producers(&replica.unwrap()).await.unwrap();
    producers.iter().any(|it| it.transaction_start.is_some())
}

#[tokio::test]
async fn a_first_write_needs_its_coordinator_and_later_ones_do_not() {
    let (cluster, producer) = start().await;
    assert_eq!(produce(&cluster, producer, 11).await, Err(ErrorCode::TransactionAbortable));
    let coordinator = &cluster[3].services().transactions;
    coordinator.add_partitions(ID, producer, Classic, &partition()).await.unwrap();
    cluster[1].link.cut();
    assert_eq!(produce(&cluster, producer, 11).await, Err(ErrorCode::NotEnoughReplicas));

    cluster[1].link.heal();
    assert_eq!(produce(&cluster, producer, 11).await, Ok(0));
    cluster[1].link.cut();
    let second = testing::transactional(producer.id.0, producer.epoch.0, 1, &["b"]);
    assert_eq!(cluster[1].client().await.produce_in(ID, second, 11).await, Ok(1));
}

#[tokio::test]
async fn a_decision_outlives_its_coordinator_and_reaches_the_next_leader() {
    let (mut cluster, producer) = start().await;
    assert_eq!(produce(&cluster, producer, 12).await, Ok(0));
    cluster[3].link.cut();
    let coordinator = &cluster[3].services().transactions;
    coordinator.end_transaction(ID, producer, V2, Commit).await.unwrap();
    cluster[3].kill().await;
    cluster[1].kill().await;
    cluster.settle_on(Some(2), &[2]).await;
    assert!(is_open_on(&cluster, 2).await);

    cluster[3].link.heal();
    cluster[3].start().await;

    eventually(false, async || is_open_on(&cluster, 2).await).await;
}

#[tokio::test]
async fn in_v2_a_late_copy_of_a_marker_does_not_end_the_next_transaction() {
    let (cluster, first) = start().await;
    let coordinator = cluster[3].services();
    assert_eq!(produce(&cluster, first, 12).await, Ok(0));
    let second = coordinator.transactions.end_transaction(ID, first, V2, Abort).await.unwrap();
    eventually(Ok(2), async || produce(&cluster, second, 12).await).await;

    let leaders = &coordinator.marker_writer;
    let marker = Marker { outcome: Abort, coordinator_epoch: i32::MAX };
    let copy = Markers { producer: second, marker, protocol: V2, partitions: partition() };

    assert_eq!(leaders.write(BrokerId(1), &copy).await, [Err(ErrorCode::InvalidProducerEpoch)]);
    assert!(is_open_on(&cluster, 1).await);
}
