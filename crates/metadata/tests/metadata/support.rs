//! Fixtures shared by these tests.

use std::sync::Arc;

use fastrand::Rng;
use klamm_config::BrokerConfig;
use klamm_metadata::{Cluster, Membership, MetadataError, Registration, Store};
use klamm_protocol::{BrokerId, SystemClock};
use klamm_store::Op;

pub(crate) async fn start_with_data(
    store: Arc<dyn Store>,
    data: Option<&str>,
) -> Result<Cluster, MetadataError> {
    Cluster::start(store, data, Arc::new(SystemClock), Rng::with_seed(1)).await
}

pub(crate) async fn start(store: Arc<dyn Store>) -> Cluster {
    start_with_data(store, None).await.unwrap()
}

pub(crate) async fn join(cluster: &Cluster, id: i32) -> Result<Membership, MetadataError> {
    let endpoints = BrokerConfig::default().advertised_listeners;
    let registration =
        Registration { id: BrokerId(id), rack: None, endpoints, last_run: Default::default() };
    Membership::join(cluster.clone(), registration).await
}

pub(crate) fn topic_id(number: u128) -> klamm_protocol::TopicId {
    klamm_protocol::TopicId(uuid::Uuid::from_u128(number))
}

pub(crate) fn state_path(topic: &str, partition: usize) -> String {
    format!("/brokers/topics/{topic}/partitions/{partition}/state")
}

pub(crate) fn state(leader: i32, epoch: i32) -> String {
    format!(
        r#"{{"controller_epoch":1,"leader":{leader},"version":1,"leader_epoch":{epoch},"isr":[{leader}]}}"#
    )
}

pub(crate) fn assignment(id: u128, partitions: usize, broker: i32) -> String {
    let partitions: Vec<_> =
        (0..partitions).map(|index| format!(r#""{index}":[{broker}]"#)).collect();
    format!(
        r#"{{"version":3,"topic_id":"{}","partitions":{{{}}}}}"#,
        topic_id(id),
        partitions.join(",")
    )
}

/// Creates a topic that one broker holds and leads, each znode after its parent.
pub(crate) fn topic(name: &str, id: u128, partitions: usize, broker: i32) -> Vec<Op> {
    let path = format!("/brokers/topics/{name}");
    let mut ops = vec![
        Op::create(&path, assignment(id, partitions, broker)),
        Op::create(format!("{path}/partitions"), []),
    ];
    for index in 0..partitions {
        ops.push(Op::create(format!("{path}/partitions/{index}"), []));
        ops.push(Op::create(state_path(name, index), state(broker, 0)));
    }
    ops
}
