//! The topics that a member reads, and how it notices that they have changed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{ErrorCode, TopicName};

use super::assignor::Shape;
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

/// The topics that an assignment rests on.
#[derive(Clone)]
pub(super) struct Basis {
    pub(super) subscription: Subscription,
    /// What the group's members subscribe to, which only its leader knows.
    pub(super) others: BTreeSet<TopicName>,
    pub(super) shape: Shape,
}

impl Basis {
    pub(super) async fn read(
        client: &Client,
        subscription: Subscription,
        others: BTreeSet<TopicName>,
    ) -> Result<Self> {
        let mut basis = Self { subscription, others, shape: Shape::new() };
        basis.shape = client.retry(|| basis.current_shape(client)).await?;
        Ok(basis)
    }

    pub(super) fn own_topics(&self) -> Vec<TopicName> {
        match &self.subscription {
            Subscription::Topic(name) => vec![name.clone()],
            Subscription::Matching(_) => {
                self.shape.keys().filter(|it| self.is_own(it)).cloned().collect()
            }
        }
    }

    /// Returns once a topic has come, gone or grown.
    pub(super) async fn changed(&self, client: &Client, max_age: Duration) {
        let is_whole = self.shape.keys().any(|name| self.is_own(name))
            && self.others.iter().all(|name| self.shape.contains_key(name));
        loop {
            tokio::time::sleep(if is_whole { max_age } else { EAGER_INTERVAL }).await;
            if self.current_shape(client).await.is_ok_and(|shape| shape != self.shape) {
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

    async fn current_shape(&self, client: &Client) -> Result<Shape> {
        let metadata = match &self.subscription {
            Subscription::Topic(own) => {
                let others = self.others.iter().filter(|name| *name != own);
                let names = Vec::from_iter(others.chain([own]).cloned());
                client.ask_metadata(Some(&names), true).await?
            }
            Subscription::Matching(_) => client.ask_metadata(None, false).await?,
        };
        let mut shape = Shape::new();
        for (name, topic) in metadata.topics {
            let is_own = self.is_own(&name);
            match topic {
                Ok(topic) if is_own || self.others.contains(&name) => {
                    shape.insert(name, topic.partitions.len());
                }
                Err(error)
                    if is_own && error.code() != Some(ErrorCode::UnknownTopicOrPartition) =>
                {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(shape)
    }
}
