//! What each broker has on its disks.

use std::collections::BTreeMap;

use kafka_protocol::messages::DescribeLogDirsRequest;
use kafka_protocol::messages::describe_log_dirs_response::DescribeLogDirsTopic;
use klamm_protocol::{BrokerId, TopicName, TopicPartition};

use crate::{Client, Each, Error, Result};

impl Client {
    /// The bytes of each replica on each live broker.
    pub async fn replica_sizes(&self) -> Result<Each<BrokerId, BTreeMap<TopicPartition, u64>>> {
        let describe = |broker| async move {
            let request = DescribeLogDirsRequest::default().with_topics(None);
            let reply = self.send(&broker, &request).await?;
            Error::check(reply.error_code)?;
            Ok(reply.results.iter().flat_map(|dir| &dir.topics).flat_map(sizes).collect())
        };
        self.ask_every_broker(describe).await
    }
}

/// A copy on its way from another directory does not count.
fn sizes(topic: &DescribeLogDirsTopic) -> impl Iterator<Item = (TopicPartition, u64)> {
    let name = TopicName::from(&topic.name);
    topic.partitions.iter().filter(|it| !it.is_future_key).map(move |it| {
        let bytes = it.partition_size.try_into().unwrap_or_default();
        (TopicPartition::new(name.clone(), it.partition_index), bytes)
    })
}
