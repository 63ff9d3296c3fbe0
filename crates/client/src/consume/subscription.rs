//! The topics that a member reads, and how it notices that they have changed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{ErrorCode, TopicName};

use super::assignor::PartitionCounts;
use crate::{Client, Result};

/// How often to look for a topic that is not there yet.
const EAGER_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Subscription {
    /// The broker may create it.
    Topic(TopicName),
    /// Every topic that matches, internal ones aside.
    Matching(Arc<dyn Fn(&str) -> bool + Send + Sync>),
}

/// The topics that an assignment was made from. A change to them calls for a rebalance.
#[derive(Clone)]
pub(super) struct SubscribedTopics {
    pub(super) subscription: Subscription,
    /// What the group's members subscribe to, which only its leader knows.
    pub(super) others: BTreeSet<TopicName>,
    pub(super) partition_counts: PartitionCounts,
}

impl SubscribedTopics {
    pub(super) async fn read(
        client: &Client,
        subscription: Subscription,
        others: BTreeSet<TopicName>,
    ) -> Result<Self> {
        let mut subscribed =
            Self { subscription, others, partition_counts: PartitionCounts::new() };
        subscribed.partition_counts =
            client.retry(|| subscribed.current_partition_counts(client)).await?;
        Ok(subscribed)
    }

    pub(super) fn own_topics(&self) -> Vec<TopicName> {
        match &self.subscription {
            Subscription::Topic(name) => vec![name.clone()],
            Subscription::Matching(_) => {
                self.partition_counts.keys().filter(|it| self.is_own(it)).cloned().collect()
            }
        }
    }

    /// Returns once a topic has come, gone or grown.
    pub(super) async fn changed(&self, client: &Client, max_age: Duration) {
        let is_whole = self.partition_counts.keys().any(|name| self.is_own(name))
            && self.others.iter().all(|name| self.partition_counts.contains_key(name));
        loop {
            tokio::time::sleep(if is_whole { max_age } else { EAGER_INTERVAL }).await;
            if self
                .current_partition_counts(client)
                .await
                .is_ok_and(|partition_counts| partition_counts != self.partition_counts)
            {
                return;
            }
        }
    }

    fn is_own(&self, name: &TopicName) -> bool {
        match &self.subscription {
            Subscription::Topic(own) => own == name,
            Subscription::Matching(matches) => !name.is_internal() && matches(name),
        }
    }

    async fn current_partition_counts(&self, client: &Client) -> Result<PartitionCounts> {
        let metadata = match &self.subscription {
            Subscription::Topic(own) => {
                let others = self.others.iter().filter(|name| *name != own);
                let names = Vec::from_iter(others.chain([own]).cloned());
                client.ask_metadata(Some(&names), true).await?
            }
            Subscription::Matching(_) => client.ask_metadata(None, false).await?,
        };
        let mut partition_counts = PartitionCounts::new();
        for (name, topic) in metadata.topics {
            let is_own = self.is_own(&name);
            match topic {
                Ok(topic) if is_own || self.others.contains(&name) => {
                    partition_counts.insert(name, topic.partitions.len());
                }
                Err(error)
                    if is_own && error.code() != Some(ErrorCode::UnknownTopicOrPartition) =>
                {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(partition_counts)
    }
}
