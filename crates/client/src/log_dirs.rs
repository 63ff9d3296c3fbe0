//! What each broker has on its disks, and moves between them.

use std::collections::BTreeMap;
use std::fmt;

use futures_util::future::join_all;
use klamm_protocol::messages::alter_replica_log_dirs::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic,
};
use klamm_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsResult, DescribeLogDirsTopic, DirTrouble,
};
use klamm_protocol::messages::{AlterReplicaLogDirsRequest, DescribeLogDirsRequest};
use klamm_protocol::{BrokerId, ErrorCode, TopicName, TopicPartition};

use crate::client::wire;
use crate::routing::{PARTITIONS_AT_ONCE, by_topic};
use crate::{Address, Client, Each, Error, Result};

pub struct LogDir {
    pub path: String,
    /// Set while it is offline.
    pub error: Option<ErrorCode>,
    /// These two are `None` while it is offline.
    pub total_bytes: Option<u64>,
    pub usable_bytes: Option<u64>,
    pub trouble: DirTrouble,
    pub logs: BTreeMap<TopicPartition, StoredLog>,
}

pub struct StoredLog {
    pub bytes: u64,
    /// How far it is behind the high watermark, or if it is a future log, behind the present one.
    pub offset_lag: i64,
    /// Whether it is a copy on its way from another directory.
    pub is_future: bool,
}

/// As text it is `topic-partition-broker`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Replica {
    pub broker: BrokerId,
    pub partition: TopicPartition,
}

impl fmt::Display for Replica {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.partition, self.broker)
    }
}

impl LogDir {
    /// The bytes of a replica that is here. A future log does not count.
    pub fn size_of(&self, partition: &TopicPartition) -> Option<u64> {
        self.logs.get(partition).filter(|log| !log.is_future).map(|log| log.bytes)
    }

    /// The bytes of all its replicas. Future logs do not count.
    pub fn size(&self) -> u64 {
        self.logs.values().filter(|log| !log.is_future).map(|log| log.bytes).sum()
    }

    fn read(dir: &DescribeLogDirsResult) -> Self {
        let mut trouble = dir.trouble.clone();
        if let Err(error) = Error::check(dir.error_code) {
            trouble.offline_reason.get_or_insert_with(|| error.to_string().into());
        }
        Self {
            path: dir.log_dir.to_string(),
            error: ErrorCode::try_from_code(dir.error_code),
            total_bytes: dir.total_bytes.try_into().ok(),
            usable_bytes: dir.usable_bytes.try_into().ok(),
            trouble,
            logs: dir.topics.iter().flat_map(logs).collect(),
        }
    }
}

fn logs(topic: &DescribeLogDirsTopic) -> impl Iterator<Item = (TopicPartition, StoredLog)> {
    let name = TopicName::from(&topic.name);
    topic.partitions.iter().map(move |it| {
        let bytes = it.partition_size.try_into().unwrap_or_default();
        let log = StoredLog { bytes, offset_lag: it.offset_lag, is_future: it.is_future_key };
        (TopicPartition::new(name.clone(), it.partition_index), log)
    })
}

impl Client {
    /// The log directories of each live broker.
    pub async fn log_dirs(&self) -> Result<Each<BrokerId, Vec<LogDir>>> {
        self.ask_every_broker(|broker| self.ask_log_dirs(broker)).await
    }

    pub async fn log_dirs_of(&self, brokers: &[BrokerId]) -> Each<BrokerId, Vec<LogDir>> {
        let answers = brokers.iter().map(|&id| async move {
            let attempt = || async move { self.ask_log_dirs(self.address_of(id).await?).await };
            (id, self.retry(attempt).await)
        });
        join_all(answers).await.into_iter().collect()
    }

    async fn ask_log_dirs(&self, broker: Address) -> Result<Vec<LogDir>> {
        let request = DescribeLogDirsRequest::default().with_topics(None);
        let reply = self.send(&broker, &request).await?;
        Error::check(reply.error_code)?;
        Ok(reply.results.iter().map(LogDir::read).collect())
    }

    /// Starts to move each replica to a directory of its broker. A move to where the replica is
    /// cancels any other. A replica that a reassignment has yet to create is waited for.
    pub async fn move_replicas(&self, targets: &BTreeMap<Replica, String>) -> Each<Replica, ()> {
        let homes = |replicas: Vec<Replica>| async {
            let home = |replica: Replica| {
                let place = (replica.broker, &targets[&replica]);
                (replica, Ok(place))
            };
            replicas.into_iter().map(home).collect()
        };
        let alter = |(broker, path): (BrokerId, &String), replicas: Vec<Replica>| {
            let indexes =
                replicas.into_iter().map(|it| (it.partition.clone(), it.partition.partition));
            let topics = by_topic(indexes, |name, all| {
                AlterReplicaLogDirTopic::default().with_name(name).with_partitions(all)
            });
            let dir = AlterReplicaLogDir::default().with_path(wire(path)).with_topics(topics);
            self.alter_log_dirs(broker, AlterReplicaLogDirsRequest::default().with_dirs(vec![dir]))
        };
        self.scatter(Vec::from_iter(targets.keys().cloned()), PARTITIONS_AT_ONCE, homes, alter)
            .await
    }

    async fn alter_log_dirs(
        &self,
        broker: BrokerId,
        request: AlterReplicaLogDirsRequest,
    ) -> Result<Each<Replica, ()>> {
        let reply = self.send(&self.address_of(broker).await?, &request).await?;
        let results = reply.results.iter().flat_map(|topic| {
            topic.partitions.iter().map(|it| {
                let partition = TopicPartition::new(&topic.topic_name, it.partition_index);
                (Replica { broker, partition }, Error::check(it.error_code))
            })
        });
        Ok(results.collect())
    }
}
