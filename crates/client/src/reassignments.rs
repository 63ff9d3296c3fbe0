//! Starts, lists and cancels the moves of partitions between brokers.

use std::collections::BTreeMap;

use klamm_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use klamm_protocol::messages::{
    AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest,
};
use klamm_protocol::{BrokerId, TopicPartition};

use crate::metadata::broker_ids;
use crate::routing::{PARTITIONS_AT_ONCE, by_topic, together};
use crate::{Client, Each, Error, Result};

/// The replicas of each partition, the preferred leader first.
pub type Assignment = BTreeMap<TopicPartition, Vec<BrokerId>>;

#[derive(Clone, Debug)]
pub struct Reassignment {
    /// Those being added and removed are among them.
    pub replicas: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaCount {
    MayChange,
    Fixed,
}

impl Client {
    /// Those under way.
    pub async fn reassignments(&self) -> Result<BTreeMap<TopicPartition, Reassignment>> {
        let request = ListPartitionReassignmentsRequest::default().with_topics(None);
        let attempt = || async {
            let reply = self.send_to_controller(&request).await?;
            Error::check_with(reply.error_code, &reply.error_message)?;
            let moving = reply.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    let reassignment = Reassignment {
                        replicas: broker_ids(&it.replicas),
                        adding: broker_ids(&it.adding_replicas),
                        removing: broker_ids(&it.removing_replicas),
                    };
                    (TopicPartition::new(&topic.name, it.partition_index), reassignment)
                })
            });
            Ok(moving.collect())
        };
        self.retry(attempt).await
    }

    /// Returns once the moves have begun.
    pub async fn reassign(
        &self,
        targets: &Assignment,
        count: ReplicaCount,
    ) -> Each<TopicPartition, ()> {
        self.alter_reassignments(Vec::from_iter(targets.keys().cloned()), targets, count).await
    }

    /// Takes each partition back to the replicas that it had.
    pub async fn cancel_reassignments(
        &self,
        partitions: &[TopicPartition],
    ) -> Each<TopicPartition, ()> {
        self.alter_reassignments(partitions.to_vec(), &Assignment::new(), ReplicaCount::MayChange)
            .await
    }

    /// A partition without a target has its move cancelled.
    async fn alter_reassignments(
        &self,
        partitions: Vec<TopicPartition>,
        targets: &Assignment,
        count: ReplicaCount,
    ) -> Each<TopicPartition, ()> {
        let alter = |(), partitions: Vec<TopicPartition>| async move {
            let entries = partitions.into_iter().map(|it| {
                let target = targets.get(&it).map(|ids| ids.iter().map(|&id| id.into()).collect());
                let entry = ReassignablePartition::default().with_partition_index(it.partition);
                (it, entry.with_replicas(target))
            });
            let request = AlterPartitionReassignmentsRequest::default()
                .with_timeout_ms(self.timeout_ms())
                .with_allow_replication_factor_change(count == ReplicaCount::MayChange)
                .with_topics(by_topic(entries, |name, all| {
                    ReassignableTopic::default().with_name(name).with_partitions(all)
                }));
            let reply = self.send_to_controller(&request).await?;
            Error::check_with(reply.error_code, &reply.error_message)?;
            let results = reply.responses.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    let result = Error::check_with(it.error_code, &it.error_message);
                    (TopicPartition::new(&topic.name, it.partition_index), result)
                })
            });
            Ok(results.collect())
        };
        self.scatter(partitions, PARTITIONS_AT_ONCE, together, alter).await
    }
}
