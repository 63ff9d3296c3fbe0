//! What each broker has on its disks.

use kafka_protocol::messages::DescribeLogDirsRequest;
use kafka_protocol::messages::describe_log_dirs_response::DescribeLogDirsResult;
use klamm_protocol::{BrokerId, TopicName, TopicPartition};

use crate::{Client, Each, Error, Result};

#[derive(Clone, Debug)]
pub struct LogDir {
    pub path: String,
    pub is_online: bool,
    /// Of the volume that holds it.
    pub total_bytes: Option<u64>,
    pub usable_bytes: Option<u64>,
    pub replicas: Vec<StoredReplica>,
}

#[derive(Clone, Debug)]
pub struct StoredReplica {
    pub partition: TopicPartition,
    pub bytes: u64,
    /// Whether it is a copy on its way from another directory.
    pub is_future: bool,
}

impl LogDir {
    fn read(dir: &DescribeLogDirsResult) -> Self {
        let replicas = dir.topics.iter().flat_map(|topic| {
            let name = TopicName::from(&topic.name);
            topic.partitions.iter().map(move |it| StoredReplica {
                partition: TopicPartition::new(name.clone(), it.partition_index),
                bytes: it.partition_size.try_into().unwrap_or_default(),
                is_future: it.is_future_key,
            })
        });
        Self {
            path: dir.log_dir.to_string(),
            is_online: dir.error_code == 0,
            total_bytes: dir.total_bytes.try_into().ok(),
            usable_bytes: dir.usable_bytes.try_into().ok(),
            replicas: replicas.collect(),
        }
    }
}

impl Client {
    /// The directories of each live broker.
    pub async fn log_dirs(&self) -> Result<Each<BrokerId, Vec<LogDir>>> {
        let describe = |broker| async move {
            let request = DescribeLogDirsRequest::default().with_topics(None);
            let reply = self.send(&broker, &request).await?;
            Error::check(reply.error_code)?;
            Ok(reply.results.iter().map(LogDir::read).collect())
        };
        self.ask_every_broker(describe).await
    }
}
