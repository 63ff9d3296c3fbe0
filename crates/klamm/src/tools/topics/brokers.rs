//! Topics, through brokers.

use std::collections::BTreeMap;

use klamm_client::{Client, ConfigEntry, ConfigResource, ConfigSource, NewTopic, Result};
use klamm_config::Properties;
use klamm_protocol::{BrokerId, ErrorCode, TopicId, TopicName, TopicPartition};

use super::Topics;
use super::description::{Description, Row};

impl Topics for Client {
    async fn ids(&self) -> Result<BTreeMap<TopicName, TopicId>> {
        let topics = self.metadata(None).await?.topics.into_iter();
        Ok(topics.filter_map(|(name, topic)| Some((name, topic.ok()?.id))).collect())
    }

    async fn describe(&self, names: &[TopicName]) -> Result<Vec<Description>> {
        let resources: Vec<_> = names.iter().cloned().map(ConfigResource::Topic).collect();
        let mut configs = self.describe_configs(&resources, None).await;
        let mut eligible = self.eligible(names).await?;
        let mut moving = match self.reassignments().await {
            Err(error) if error.code() == Some(ErrorCode::ClusterAuthorizationFailed) => {
                BTreeMap::new()
            }
            moving => moving?,
        };
        let described =
            self.metadata(Some(names)).await?.topics.into_iter().map(|(name, topic)| {
                let topic = topic?;
                let entries = configs.remove(&ConfigResource::Topic(name.clone())).transpose()?;
                let rows = topic.partitions.into_iter().map(|it| {
                    let partition = TopicPartition::new(name.clone(), it.index);
                    Row {
                        index: it.index,
                        leader: it.leader,
                        replicas: it.replicas,
                        isr: it.isr,
                        eligible: eligible.remove(&partition),
                        reassignment: moving.remove(&partition),
                    }
                });
                let (configs, partitions) =
                    (overrides(entries.unwrap_or_default()), rows.collect());
                Ok(Description { name, id: topic.id, configs, partitions })
            });
        described.collect()
    }

    async fn create(&self, name: &TopicName, topic: NewTopic) -> Result<()> {
        self.create_topic(name, &topic).await
    }

    async fn grow(
        &self,
        name: &TopicName,
        count: i32,
        placed: Option<&[Vec<BrokerId>]>,
    ) -> Result<()> {
        let present = self.topic(name).await?.partitions.len();
        self.add_partitions(name, count, placed.map(|all| all.get(present..).unwrap_or_default()))
            .await
    }

    async fn delete(&self, names: &[TopicName]) -> Result<()> {
        self.delete_topics(names).await.into_values().collect()
    }
}

fn overrides(entries: Vec<ConfigEntry>) -> Properties {
    let overrides = entries.into_iter().filter(|entry| entry.source != ConfigSource::Default);
    overrides.map(|entry| (entry.name, entry.value.unwrap_or("null".into()))).collect()
}
