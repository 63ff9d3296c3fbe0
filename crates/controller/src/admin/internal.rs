//! What admin requests make of the internal topics.

use klamm_config::{BrokerConfig, MIN_ISR, Properties};
use klamm_protocol::TopicName;

use super::NewTopic;

/// A new topic, with whatever it leaves out taken from the broker's settings for internal topics.
pub(super) fn with_defaults(mut topic: NewTopic, config: &BrokerConfig) -> NewTopic {
    let (partitions, mut settings) = match &*topic.name {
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
    settings.push(("cleanup.policy", "compact".to_owned()));
    let defaults = settings.into_iter().map(|(key, value)| (key.to_owned(), value));
    topic.config = defaults.chain(topic.config).collect::<Properties>();
    if topic.assignments.is_empty() {
        topic.partitions = topic.partitions.or(Some(partitions));
    }
    topic
}
