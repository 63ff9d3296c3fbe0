//! Where replicas are now.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::{Assignment, Client, Replica};
use klamm_protocol::{BrokerId, ErrorCode, TopicName, TopicPartition};

use super::plan::Plan;
use crate::result::CliResult;

/// The log directory of each replica on some brokers, and the one that it is moving to.
#[derive(Default)]
pub(super) struct Locations {
    pub(super) present: BTreeMap<Replica, String>,
    pub(super) future: BTreeMap<Replica, String>,
}

impl Locations {
    /// Brokers that are not running are left out.
    pub(super) async fn on(client: &Client, brokers: &BTreeSet<BrokerId>) -> CliResult<Self> {
        let live = Vec::from_iter(brokers & &client.cluster().await?.broker_ids());
        let mut found = Self::default();
        for (broker, dirs) in client.log_dirs_of(&live).await {
            for dir in dirs? {
                for (partition, log) in dir.logs {
                    let map = if log.is_future { &mut found.future } else { &mut found.present };
                    map.insert(Replica { broker, partition }, dir.path.clone());
                }
            }
        }
        Ok(found)
    }
}

/// The replicas of every partition of these topics. A topic that does not exist has none.
pub(super) async fn assignment(client: &Client, topics: &[TopicName]) -> CliResult<Assignment> {
    let mut assignment = Assignment::new();
    for (name, topic) in client.metadata(Some(topics)).await?.topics {
        let partitions = match topic {
            Err(error) if error.code() == Some(ErrorCode::UnknownTopicOrPartition) => continue,
            topic => topic?.partitions,
        };
        for partition in partitions {
            assignment
                .insert(TopicPartition::new(name.clone(), partition.index), partition.replicas);
        }
    }
    Ok(assignment)
}

/// The plan that would put these replicas back in the directories where they are.
pub(super) async fn with_present_dirs(client: &Client, replicas: Assignment) -> CliResult<Plan> {
    let mut plan = Plan { replicas, ..Plan::default() };
    plan.dirs = Locations::on(client, &plan.brokers()).await?.present;
    Ok(plan)
}
