//! Random ids for topics and clusters.

use fastrand::Rng;
use klamm_protocol::TopicId;

/// As in Kafka, an id never starts with a dash, which a command line would take for an option.
pub fn random_id(rng: &mut Rng) -> TopicId {
    loop {
        let bytes = rng.u128(..).to_be_bytes();
        let id = TopicId(uuid::Builder::from_random_bytes(bytes).into_uuid());
        if !id.to_string().starts_with('-') {
            return id;
        }
    }
}
