//! What each broker has on its disks.

use std::collections::BTreeMap;

use klamm_protocol::messages::DescribeLogDirsRequest;
use klamm_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsResult, DescribeLogDirsTopic, DirTrouble,
};
use klamm_protocol::{BrokerId, TopicName, TopicPartition};

use crate::{Client, Each, Error, Result};

pub struct LogDir {
    pub path: String,
    /// These two are `None` while it is offline.
    pub total_bytes: Option<u64>,
    pub usable_bytes: Option<u64>,
    pub trouble: DirTrouble,
    /// The bytes of each replica.
    pub sizes: BTreeMap<TopicPartition, u64>,
}

impl Client {
    /// The log directories of each live broker.
    pub async fn log_dirs(&self) -> Result<Each<BrokerId, Vec<LogDir>>> {
        let describe = |broker| async move {
            let request = DescribeLogDirsRequest::default().with_topics(None);
            let reply = self.send(&broker, &request).await?;
            Error::check(reply.error_code)?;
            Ok(reply.results.iter().map(log_dir).collect())
        };
        self.ask_every_broker(describe).await
    }
}

fn log_dir(dir: &DescribeLogDirsResult) -> LogDir {
    let mut trouble = dir.trouble.clone();
    if let Err(error) = Error::check(dir.error_code) {
        trouble.offline_reason.get_or_insert_with(|| error.to_string().into());
    }
    LogDir {
        path: dir.log_dir.to_string(),
        total_bytes: dir.total_bytes.try_into().ok(),
        usable_bytes: dir.usable_bytes.try_into().ok(),
        trouble,
        sizes: dir.topics.iter().flat_map(sizes).collect(),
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
