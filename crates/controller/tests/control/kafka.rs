//! What the tests of clusters with Kafka's brokers share.

use std::sync::Arc;

use klamm_metadata::{Phase, Store};
use klamm_store::Op;

use crate::world::{World, settle};

const REGISTRATION: &str = r#"{"version":5,"endpoints":["PLAINTEXT://localhost:9092"],
    "listener_security_protocol_map":{"PLAINTEXT":"PLAINTEXT"}}"#;

/// Three Klamm brokers of a cluster that Kafka can return to.
pub(crate) async fn open() -> World {
    let world = World::with_topic(1).await;
    world.write(&[Op::create("/klamm/features", r#"{"version":1,"levels":{}}"#)]).await;
    settle().await;
    assert_eq!(world.image().phase(), Phase::Open);
    world
}

pub(crate) async fn register_kafka(world: &World, id: i32) -> Arc<dyn Store> {
    let kafka: Arc<dyn Store> = world.store.connect();
    let session = kafka.session().await.unwrap();
    let registration = Op::create_ephemeral(format!("/brokers/ids/{id}"), REGISTRATION, session);
    kafka.multi(&[registration]).await.unwrap();
    kafka
}
