//! Creates, grows and deletes topics.

use klamm_config::Properties;
use klamm_protocol::messages::create_partitions_request::{
    CreatePartitionsAssignment, CreatePartitionsTopic,
};
use klamm_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use klamm_protocol::messages::{
    self, CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest,
};
use klamm_protocol::{BrokerId, TopicName};

use crate::client::wire;
use crate::routing::together;
use crate::{Client, Each, Error, Result};

const TOPICS_AT_ONCE: usize = 1_000;

/// What is left out is the broker's to decide.
#[derive(Clone, Debug, Default)]
pub struct NewTopic {
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    /// The replicas of each partition, in place of those two.
    pub assignment: Vec<Vec<BrokerId>>,
    pub configs: Properties,
}

impl Client {
    pub async fn create_topic(&self, name: &TopicName, topic: &NewTopic) -> Result<()> {
        let assignments = (0..).zip(&topic.assignment).map(|(index, replicas)| {
            CreatableReplicaAssignment::default()
                .with_partition_index(index)
                .with_broker_ids(ids(replicas))
        });
        let configs = topic.configs.iter().map(|(key, value)| {
            CreatableTopicConfig::default().with_name(wire(key)).with_value(Some(wire(value)))
        });
        let topic = CreatableTopic::default()
            .with_name(name.into())
            .with_num_partitions(topic.partitions.unwrap_or(-1))
            .with_replication_factor(topic.replication_factor.unwrap_or(-1))
            .with_assignments(assignments.collect())
            .with_configs(configs.collect());
        let request = CreateTopicsRequest::default()
            .with_topics(vec![topic])
            .with_timeout_ms(self.timeout_ms());
        let attempt = || async {
            let reply = self.send_to_controller(&request).await?;
            let result = reply.topics.first().ok_or_else(Error::unanswered)?;
            Error::check_with(result.error_code, &result.error_message)
        };
        self.retry(attempt).await
    }

    /// Raises the number of partitions to `count`. `assignment` has the replicas of each new one.
    pub async fn add_partitions(
        &self,
        name: &TopicName,
        count: i32,
        assignment: Option<&[Vec<BrokerId>]>,
    ) -> Result<()> {
        let placed = |replicas: &Vec<_>| {
            CreatePartitionsAssignment::default().with_broker_ids(ids(replicas))
        };
        let topic = CreatePartitionsTopic::default()
            .with_name(name.into())
            .with_count(count)
            .with_assignments(assignment.map(|partitions| partitions.iter().map(placed).collect()));
        let request = CreatePartitionsRequest::default()
            .with_topics(vec![topic])
            .with_timeout_ms(self.timeout_ms());
        let attempt = || async {
            let reply = self.send_to_controller(&request).await?;
            let result = reply.results.first().ok_or_else(Error::unanswered)?;
            Error::check_with(result.error_code, &result.error_message)
        };
        self.retry(attempt).await
    }

    pub async fn delete_topics(&self, names: &[TopicName]) -> Each<TopicName, ()> {
        let delete = |(), names: Vec<TopicName>| async move {
            let request = DeleteTopicsRequest::default()
                .with_topic_names(names.iter().map(Into::into).collect())
                .with_timeout_ms(self.timeout_ms());
            let reply = self.send_to_controller(&request).await?;
            let results = reply.responses.iter().filter_map(|it| {
                Some((
                    it.name.as_ref()?.into(),
                    Error::check_with(it.error_code, &it.error_message),
                ))
            });
            Ok(results.collect())
        };
        self.scatter(names.to_vec(), TOPICS_AT_ONCE, together, delete).await
    }
}

fn ids(replicas: &[BrokerId]) -> Vec<messages::BrokerId> {
    replicas.iter().map(|&id| id.into()).collect()
}
