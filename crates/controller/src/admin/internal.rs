//! What admin requests make of the internal topics.

use klamm_config::{BrokerConfig, MIN_ISR, Properties};
use klamm_protocol::{ApiError, ErrorCode, TopicName};

use super::NewTopic;

const CLEANUP_POLICY: &str = "cleanup.policy";

/// A key's partition follows from the number of partitions, so more would hide its state.
pub(super) fn check_may_add_partitions(name: &TopicName) -> Result<(), ApiError> {
    refuse_if_internal(name, "given more partitions")
}

pub(super) fn check_may_delete(name: &TopicName) -> Result<(), ApiError> {
    refuse_if_internal(name, "deleted")
}

fn refuse_if_internal(name: &TopicName, action: &str) -> Result<(), ApiError> {
    if !name.is_internal() {
        return Ok(());
    }
    let message = format!("The internal topic {name} cannot be {action}: {}.", loss(name));
    Err(ApiError::new(ErrorCode::InvalidTopicException, message))
}

fn loss(name: &str) -> &'static str {
    match name {
        TopicName::CONSUMER_OFFSETS => "groups would lose their offsets",
        _ => "transactional ids would lose their state",
    }
}

/// Makes an internal topic's `edited` settings say that it is compacted, and refuses any other
/// policy unless that is the one `stored`.
pub(super) fn keep_compacted(
    name: &TopicName,
    stored: &Properties,
    edited: &mut Properties,
) -> Result<(), ApiError> {
    if !name.is_internal() {
        return Ok(());
    }
    let policy = edited.entry(CLEANUP_POLICY.into()).or_insert_with(|| "compact".into());
    if policy.trim().eq_ignore_ascii_case("compact") || stored.get(CLEANUP_POLICY) == Some(policy) {
        return Ok(());
    }
    let message = format!("The cleanup.policy of {name} must be compact, or {}.", loss(name));
    Err(ApiError::new(ErrorCode::InvalidConfig, message))
}

/// A new topic, with whatever it leaves out taken from the broker's settings for internal topics.
pub(super) fn with_defaults(mut topic: NewTopic, config: &BrokerConfig) -> NewTopic {
    let (partitions, settings) = match &*topic.name {
        TopicName::CONSUMER_OFFSETS => (
            config.offsets_topic_num_partitions,
            vec![
                ("compression.type", "producer".to_owned()),
                ("segment.bytes", config.offsets_topic_segment_bytes.to_string()),
            ],
        ),
        TopicName::TRANSACTION_STATE => {
            let mut settings = vec![
                ("compression.type", "uncompressed".to_owned()),
                ("segment.bytes", config.transaction_state_log_segment_bytes.to_string()),
                ("unclean.leader.election.enable", "false".to_owned()),
            ];
            let min_isr = config.given_transactions_min_isr();
            settings.extend(min_isr.map(|min_isr| (MIN_ISR, min_isr.to_string())));
            (config.transaction_state_log_num_partitions, settings)
        }
        _ => return topic,
    };
    let defaults = settings.into_iter().map(|(key, value)| (key.to_owned(), value));
    topic.config = defaults.chain(topic.config).collect::<Properties>();
    if topic.assignments.is_empty() {
        topic.partitions = topic.partitions.or(Some(partitions));
    }
    topic
}
