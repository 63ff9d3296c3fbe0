//! Topics, through ZooKeeper's tree. It is written by the code that serves a broker's requests.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_client::{Error, NewTopic, Reassignment, Result};
use klamm_controller::{Admin, Mode, NewPartitions, TopicRef};
use klamm_metadata::Partition;
use klamm_protocol::{BrokerId, TopicId, TopicName};

use super::Topics;
use super::description::{Description, Row};

/// How long the controller has to do its part.
const TIMEOUT: Duration = Duration::from_secs(30);

impl Topics for Admin {
    async fn ids(&self) -> Result<BTreeMap<TopicName, TopicId>> {
        Ok(self.current_image().await?.topics().map(|it| (it.name.clone(), it.id)).collect())
    }

    async fn describe(&self, names: &[TopicName]) -> Result<Vec<Description>> {
        let image = self.current_image().await?;
        let described =
            names.iter().filter_map(|name| image.topic(name)).map(|topic| Description {
                name: topic.name.clone(),
                id: topic.id,
                configs: topic.config.clone(),
                partitions: topic.partitions.iter().map(row).collect(),
            });
        Ok(described.collect())
    }

    async fn create(&self, name: &TopicName, topic: NewTopic) -> Result<()> {
        let topic = klamm_controller::NewTopic {
            name: name.clone(),
            partitions: topic.partitions,
            replication_factor: topic.replication_factor,
            assignments: (0..).zip(topic.assignment).collect(),
            config: topic.configs,
        };
        all_done(self.create_topics(vec![topic], Mode::Apply, TIMEOUT).await)
    }

    async fn grow(
        &self,
        name: &TopicName,
        count: i32,
        placed: Option<&[Vec<BrokerId>]>,
    ) -> Result<()> {
        let present = self.current_image().await?.topic(name).map_or(0, |it| it.partitions.len());
        let assignments = placed.map(|all| all.iter().skip(present).cloned().collect());
        let request = NewPartitions { topic: name.clone(), count, assignments };
        all_done(self.create_partitions(&[request], Mode::Apply, TIMEOUT).await)
    }

    async fn delete(&self, names: &[TopicName]) -> Result<()> {
        let topics: Vec<_> = names.iter().cloned().map(TopicRef::Name).collect();
        all_done(self.delete_topics(&topics, TIMEOUT).await)
    }
}

fn all_done<T>(results: Vec<std::result::Result<T, impl Into<Error>>>) -> Result<()> {
    results.into_iter().try_for_each(|result| result.map(drop).map_err(Into::into))
}

fn row(partition: &Partition) -> Row {
    let moves = || Reassignment {
        replicas: partition.replicas.clone(),
        adding: partition.adding.clone(),
        removing: partition.removing.clone(),
    };
    Row {
        index: partition.index,
        leader: partition.leader(),
        replicas: partition.replicas.clone(),
        isr: partition.state.as_ref().map(|state| state.isr.clone()).unwrap_or_default(),
        eligible: None,
        reassignment: partition.is_being_reassigned().then(moves),
    }
}
