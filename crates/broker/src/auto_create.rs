//! Creates the topics that a request merely mentions.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_config::{BrokerConfig, Properties};
use klamm_controller::{Mode, NewTopic};
use klamm_metadata::ClusterImage;
use klamm_protocol::{ErrorCode, TopicName};
use tokio::time::timeout;

use crate::services::Services;

/// How long a request waits for the topics that it creates in passing.
const AUTO_CREATE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a client waits for the leaders of a topic that another is creating.
const FIRST_LEADERS: Duration = Duration::from_secs(1);

impl Services {
    /// Creates topics with the broker's defaults, and internal ones with their own settings.
    /// Returns, for each that the image does not show now, the error to give the client.
    pub(crate) async fn auto_create(
        &self,
        names: Vec<TopicName>,
    ) -> BTreeMap<TopicName, ErrorCode> {
        let (config, brokers) = (self.config(), self.cluster.image().brokers().count());
        let define = |name| definition(name, &config, brokers);
        let topics = names.iter().map(define).collect();
        let results = self.admin.create_topics(topics, Mode::Apply, AUTO_CREATE_TIMEOUT).await;
        let errors = names.into_iter().zip(results).filter_map(|(name, result)| {
            let code = match result.err()?.code {
                // Another client was first, or the topic is still on its way.
                ErrorCode::TopicAlreadyExists | ErrorCode::RequestTimedOut => {
                    ErrorCode::LeaderNotAvailable
                }
                code => code,
            };
            Some((name, code))
        });
        errors.collect()
    }

    /// Creates a coordinator's topic if there is none, and tells the operator what that waits for.
    /// Clients that start together all wait for its first leaders, and so join a group together.
    pub(crate) async fn ensure_internal_topic(&self, name: &str) {
        if self.cluster.image().topic(name).is_none() {
            match self.auto_create(vec![name.into()]).await.get(name) {
                None | Some(ErrorCode::LeaderNotAvailable) => {}
                Some(ErrorCode::InvalidReplicationFactor) => return warn_of_replicas(name),
                Some(_) => return,
            }
        }
        let has_begun = |image: &ClusterImage| {
            image.topic(name).is_some_and(|it| it.partitions.iter().all(|it| it.state.is_some()))
        };
        if !has_begun(&self.cluster.image()) {
            let _ = timeout(FIRST_LEADERS, self.cluster.wait_for(has_begun)).await;
        }
    }
}

fn warn_of_replicas(name: &str) {
    let setting = match name {
        TopicName::CONSUMER_OFFSETS => "offsets.topic.replication.factor",
        _ => "transaction.state.log.replication.factor",
    };
    tracing::warn!("{name} cannot be created yet: start more brokers, or lower {setting}");
}

fn definition(name: &TopicName, config: &BrokerConfig, brokers: usize) -> NewTopic {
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
