//! The settings with which a topic is created when a request merely mentions it.

use klamm_config::{BrokerConfig, Properties};
use klamm_controller::NewTopic;
use klamm_protocol::TopicName;

pub(crate) fn definition(name: &TopicName, config: &BrokerConfig, brokers: usize) -> NewTopic {
    let replicas = config.internal_replicas(brokers);
    let (partitions, replication_factor, settings) = match &**name {
        TopicName::CONSUMER_OFFSETS => (
            Some(config.offsets_topic_num_partitions),
            Some(replicas.offsets),
            vec![
                ("cleanup.policy", "compact".to_owned()),
                ("compression.type", "producer".to_owned()),
                ("segment.bytes", config.offsets_topic_segment_bytes.to_string()),
            ],
        ),
        TopicName::TRANSACTION_STATE => (
            Some(config.transaction_state_log_num_partitions),
            Some(replicas.transactions),
            vec![
                ("cleanup.policy", "compact".to_owned()),
                ("compression.type", "uncompressed".to_owned()),
                ("min.insync.replicas", replicas.transactions_min_isr.to_string()),
                ("segment.bytes", config.transaction_state_log_segment_bytes.to_string()),
                ("unclean.leader.election.enable", "false".to_owned()),
            ],
        ),
        _ => (None, None, Vec::new()),
    };
    let config: Properties =
        settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    NewTopic { name: name.clone(), partitions, replication_factor, assignments: Vec::new(), config }
}
