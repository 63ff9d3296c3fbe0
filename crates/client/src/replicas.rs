//! What Metadata leaves out about a partition's replicas.

use std::collections::BTreeMap;

use klamm_protocol::messages::DescribeTopicPartitionsRequest;
use klamm_protocol::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use klamm_protocol::{BrokerId, TopicName, TopicPartition};

use crate::metadata::broker_ids;
use crate::{Client, Error, Result};

const TOPICS_AT_ONCE: usize = 1_000;

/// Replicas outside the ISR that may still be elected (KIP-966).
#[derive(Clone, Debug, Default)]
pub struct Eligible {
    pub replicas: Vec<BrokerId>,
    pub last_known: Vec<BrokerId>,
}

impl Client {
    /// Empty if the brokers do not tell.
    pub async fn eligible(
        &self,
        topics: &[TopicName],
    ) -> Result<BTreeMap<TopicPartition, Eligible>> {
        let mut found = BTreeMap::new();
        for topics in topics.chunks(TOPICS_AT_ONCE) {
            let topics = topics.iter().map(|name| TopicRequest::default().with_name(name.into()));
            let mut request =
                DescribeTopicPartitionsRequest::default().with_topics(topics.collect());
            loop {
                let reply = match self.retry(|| self.send_to_any(&request)).await {
                    Err(Error::Unsupported { .. }) => return Ok(found),
                    reply => reply?,
                };
                for topic in reply.topics {
                    let name = TopicName::from(&topic.name.unwrap_or_default());
                    found.extend(topic.partitions.into_iter().filter_map(|it| {
                        let replicas = broker_ids(&it.eligible_leader_replicas?);
                        let last_known = broker_ids(&it.last_known_elr.unwrap_or_default());
                        let partition = TopicPartition::new(name.clone(), it.partition_index);
                        Some((partition, Eligible { replicas, last_known }))
                    }));
                }
                let Some(next) = reply.next_cursor else { break };
                let cursor = Cursor::default().with_topic_name(next.topic_name);
                request.cursor = Some(cursor.with_partition_index(next.partition_index));
            }
        }
        Ok(found)
    }
}
