//! The verbs that ask the replicas of partitions.

use std::time::Duration;

use clap::ArgGroup;
use klamm_client::{ActiveProducer, Client, only};
use klamm_protocol::{
    BrokerId, Clock, Offset, ProducerEpoch, ProducerId, SystemClock, TopicName, TopicPartition,
};

use super::table;
use crate::result::CliResult;
use crate::tools::java::or_none;

#[derive(clap::Args)]
struct PartitionArgs {
    #[arg(long)]
    topic: String,
    #[arg(long)]
    partition: i32,
}

impl PartitionArgs {
    fn name(&self) -> TopicPartition {
        TopicPartition::new(&*self.topic, self.partition)
    }

    async fn producers(
        &self,
        client: &Client,
        broker: Option<i32>,
    ) -> CliResult<Vec<ActiveProducer>> {
        let name = self.name();
        let found = only(client.producers(std::slice::from_ref(&name), broker.map(BrokerId)).await);
        Ok(found.map_err(|error| format!("Cannot describe the producers of {name}: {error}"))?)
    }
}

/// Print the producers that a partition remembers
#[derive(clap::Args)]
pub(super) struct DescribeProducers {
    #[command(flatten)]
    partition: PartitionArgs,
    /// The replica to ask [default: the leader]
    #[arg(long, value_name = "ID")]
    broker_id: Option<i32>,
}

impl DescribeProducers {
    pub(super) async fn run(self, client: &Client) -> CliResult {
        let titles = [
            "ProducerId",
            "ProducerEpoch",
            "LatestCoordinatorEpoch",
            "LastSequence",
            "LastTimestamp",
            "CurrentTransactionStartOffset",
        ];
        let producers = self.partition.producers(client, self.broker_id).await?;
        let rows = producers.into_iter().map(|producer| {
            [
                producer.id.to_string(),
                producer.epoch.to_string(),
                producer.coordinator_epoch.to_string(),
                producer.last_sequence.to_string(),
                producer.last_timestamp.to_string(),
                or_none(producer.transaction_start),
            ]
        });
        Ok(table::print(titles, rows)?)
    }
}

/// Print the open transactions that no coordinator is going to end
#[derive(clap::Args)]
#[command(group = ArgGroup::new("scope").required(true).multiple(true))]
pub(super) struct FindHanging {
    /// Search this broker's replicas
    #[arg(long, value_name = "ID", group = "scope")]
    broker_id: Option<i32>,
    /// Search this topic
    #[arg(long, group = "scope")]
    topic: Option<String>,
    /// Search only this partition of it
    #[arg(long, requires = "topic")]
    partition: Option<i32>,
    /// Leave out a transaction that was written to more recently than this
    #[arg(long, value_name = "MINUTES", default_value_t = 15)]
    max_transaction_timeout: u32,
}

impl FindHanging {
    pub(super) async fn run(self, client: &Client) -> CliResult {
        let partitions = self.partitions(client).await?;
        let now = SystemClock.now();
        let idle_since = now - Duration::from_mins(self.max_transaction_timeout.into());
        let broker = self.broker_id.map(BrokerId);
        let hanging = client.hanging_transactions(&partitions, broker, idle_since).await?;
        let titles = [
            "Topic",
            "Partition",
            "ProducerId",
            "ProducerEpoch",
            "CoordinatorEpoch",
            "StartOffset",
            "LastTimestamp",
            "Duration(min)",
        ];
        let rows = hanging.into_iter().map(|(partition, producer)| {
            [
                partition.topic.to_string(),
                partition.partition.to_string(),
                producer.id.to_string(),
                producer.epoch.to_string(),
                producer.coordinator_epoch.to_string(),
                Offset::to_wire(producer.transaction_start).to_string(),
                producer.last_timestamp.to_string(),
                (now.since(producer.last_timestamp).as_secs() / 60).to_string(),
            ]
        });
        Ok(table::print(titles, rows)?)
    }

    async fn partitions(&self, client: &Client) -> CliResult<Vec<TopicPartition>> {
        if let Some((topic, index)) = self.topic.as_deref().zip(self.partition) {
            return Ok(vec![TopicPartition::new(topic, index)]);
        }
        let topic = self.topic.as_deref().map(TopicName::from);
        let topics = client.metadata(topic.as_ref().map(std::slice::from_ref)).await?.topics;
        let mut partitions = Vec::new();
        for (name, topic) in topics {
            for partition in topic.map_err(|error| format!("{name}: {error}"))?.partitions {
                if self.broker_id.is_none_or(|id| partition.replicas.contains(&BrokerId(id))) {
                    partitions.push(TopicPartition::new(name.clone(), partition.index));
                }
            }
        }
        Ok(partitions)
    }
}

/// Abort a hanging transaction in one partition
#[derive(clap::Args)]
pub(super) struct Abort {
    #[command(flatten)]
    partition: PartitionArgs,
    /// The offset at which the transaction starts
    #[arg(long, value_name = "OFFSET")]
    start_offset: Option<i64>,
    /// In place of that, its producer, with the next two flags
    #[arg(long, value_name = "ID")]
    producer_id: Option<i64>,
    #[arg(long, value_name = "EPOCH")]
    producer_epoch: Option<i16>,
    #[arg(long, value_name = "EPOCH", allow_negative_numbers = true)]
    coordinator_epoch: Option<i32>,
}

impl Abort {
    pub(super) async fn run(self, client: &Client) -> CliResult {
        let name = self.partition.name();
        let (producer, coordinator_epoch) = match self {
            Self { start_offset: Some(start), .. } => {
                let mut producers = self.partition.producers(client, None).await?.into_iter();
                let found = producers.find(|it| it.transaction_start == Some(Offset(start)));
                let found = found.ok_or_else(|| {
                    format!("No open transaction starts at offset {start} of {name}.")
                })?;
                ((found.id, found.epoch), found.coordinator_epoch)
            }
            Self {
                producer_id: Some(id),
                producer_epoch: Some(epoch),
                coordinator_epoch: Some(coordinator),
                ..
            } => ((ProducerId(id), ProducerEpoch(epoch)), coordinator),
            _ => {
                return Err("Give --start-offset, or all of --producer-id, --producer-epoch and \
                            --coordinator-epoch."
                    .into());
            }
        };
        let aborted = client.abort_transaction(&name, producer, coordinator_epoch).await;
        Ok(aborted.map_err(|error| format!("Cannot abort the transaction in {name}: {error}"))?)
    }
}
