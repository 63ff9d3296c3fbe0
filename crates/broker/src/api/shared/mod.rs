//! Pieces of requests and replies that several APIs have in common.

mod nodes;
mod operations;

use std::time::Duration;

use kafka_protocol::messages;
use klamm_metadata::check_topic_name;
use klamm_protocol::{ErrorCode, TopicId};
use klamm_replication::TopicKey;

pub(super) use nodes::{Node, Nodes, Viewpoint};
pub(super) use operations::Resource;

/// A `timeout_ms` or `max_wait_ms` field. A negative one does not wait.
pub(super) fn millis(field: i32) -> Duration {
    Duration::from_millis(field.try_into().unwrap_or(0))
}

/// The topic of a Produce or a Fetch, both of which go by id from v13.
pub(super) fn topic_key(version: i16, name: &messages::TopicName, id: TopicId) -> TopicKey {
    if version >= 13 { TopicKey::Id(id) } else { TopicKey::Name(name.into()) }
}

/// The error for a topic name that the image does not have.
pub(super) fn unknown_topic(name: &str) -> ErrorCode {
    check_topic_name(name)
        .map_or_else(|invalid| invalid.code, |()| ErrorCode::UnknownTopicOrPartition)
}
