//! Lists topics, and describes one.

use std::collections::BTreeMap;

use axum::Json;
use futures_util::future::{join, join3};
use klamm_client::{Client, ConfigEntry, ConfigResource, ConfigSource, OffsetSpec, Topic};
use klamm_config::TopicConfig;
use klamm_protocol::{BrokerId, TopicName, TopicPartition};
use serde::Serialize;

use super::cluster::UnhealthyPartitions;
use super::{Reply, WhichTopic};
use crate::history::History;
use crate::input::Params;
use crate::survey::{self, Groups, Offsets, Sizes, known};
use crate::viewer::Viewer;
use crate::visit::Wait;
use crate::wire::Decimal;

#[derive(Serialize)]
pub(crate) struct List {
    topics: Vec<Summary>,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    internal: bool,
    partition_count: usize,
    replication_factor: usize,
    #[serde(flatten)]
    trouble: UnhealthyPartitions,
    records: Option<i64>,
    size: Option<u64>,
    records_in: Option<f32>,
}

#[derive(Serialize)]
pub(crate) struct Detail {
    #[serde(flatten)]
    summary: Summary,
    partitions: Vec<Partition>,
    configs: Option<Vec<Config>>,
    /// False if the topic acknowledges from the page cache.
    syncs: Option<bool>,
    groups: Vec<Reader>,
}

#[derive(Serialize)]
struct Partition {
    id: i32,
    leader: Option<i32>,
    replicas: Vec<i32>,
    isr: Vec<i32>,
    start: Option<Decimal>,
    end: Option<Decimal>,
    size: Option<u64>,
}

#[derive(Serialize)]
struct Config {
    name: String,
    value: Option<String>,
    source: &'static str,
    sensitive: bool,
}

#[derive(Serialize)]
struct Reader {
    id: String,
    state: String,
    lag: Option<i64>,
}

/// What the leaders say of some topics' logs.
struct Logs {
    starts: Offsets,
    ends: Offsets,
    sizes: Sizes,
}

impl Logs {
    async fn of(client: &Client, partitions: &[TopicPartition]) -> Self {
        let offsets = |spec| survey::offsets(client, partitions, spec);
        let (starts, ends, sizes) =
            join3(offsets(OffsetSpec::Earliest), offsets(OffsetSpec::Latest), Sizes::of(client))
                .await;
        Self { starts, ends, sizes }
    }

    fn partitions(&self, name: &TopicName, topic: &Topic) -> Vec<Partition> {
        let ids = |ids: &[BrokerId]| ids.iter().map(|id| id.0).collect();
        let describe = |partition: &klamm_client::Partition| {
            let key = TopicPartition::new(name.clone(), partition.index);
            Partition {
                id: partition.index,
                leader: partition.leader.map(|id| id.0),
                replicas: ids(&partition.replicas),
                isr: ids(&partition.isr),
                start: self.starts.get(&key).copied().map(Decimal),
                end: self.ends.get(&key).copied().map(Decimal),
                size: self.sizes.of_leader(&key, partition),
            }
        };
        topic.partitions.iter().map(describe).collect()
    }
}

impl Summary {
    fn new(name: &TopicName, topic: &Topic, partitions: &[Partition], history: &History) -> Self {
        Self {
            name: name.to_string(),
            internal: topic.is_internal,
            partition_count: partitions.len(),
            // The least, since a partition that is being moved has both its old and its new.
            replication_factor: partitions.iter().map(|it| it.replicas.len()).min().unwrap_or(0),
            trouble: UnhealthyPartitions::of(topic.partitions.iter()),
            records: partitions.iter().map(|it| Some((it.end?.0 - it.start?.0).max(0))).sum(),
            size: partitions.iter().map(|it| it.size).sum(),
            records_in: history.records_in(name),
        }
    }
}

pub(crate) async fn list(viewer: Viewer) -> Reply<List> {
    let (_turn, client) = (viewer.site.list_turn().await, viewer.client(Wait::Barely));
    let topics = known(client.metadata(None).await?.topics);
    let logs = Logs::of(&client, &survey::partitions_of(&topics)).await;
    let history = viewer.site.sampler.history();
    let summary =
        |(name, topic)| Summary::new(name, topic, &logs.partitions(name, topic), &history);
    Ok(Json(List { topics: topics.iter().map(summary).collect() }))
}

pub(crate) async fn describe(viewer: Viewer, Params(which): Params<WhichTopic>) -> Reply<Detail> {
    let (_turn, name) = (viewer.site.list_turn().await, which.name());
    let topic = viewer.client(Wait::Briefly).topic(&name).await?;
    let client = viewer.client(Wait::Barely);
    let (configs, commits) = join(configs(&client, &name), commits(&client, &name)).await;
    let logs = Logs::of(&client, &survey::partitions_of([(&name, &topic)])).await;
    let groups = commits?.into_iter().map(|(id, (state, committed))| {
        let lags = committed.iter().map(|(key, offset)| Some(*logs.ends.get(key)? - *offset));
        Reader { id, state, lag: super::groups::total(lags) }
    });
    let partitions = logs.partitions(&name, &topic);
    let summary = Summary::new(&name, &topic, &partitions, &viewer.site.sampler.history());
    let syncs = configs.as_deref().map(syncs_every_write);
    Ok(Json(Detail { summary, partitions, configs, syncs, groups: groups.collect() }))
}

async fn configs(client: &Client, topic: &TopicName) -> Option<Vec<Config>> {
    let resource = ConfigResource::Topic(topic.clone());
    let described = client.describe_configs(&[resource], None).await;
    let config = |ConfigEntry { name, value, source, is_sensitive, .. }| {
        let source = match source {
            ConfigSource::Topic => "topic",
            ConfigSource::Default => "default",
            _ => "broker",
        };
        Config { name, value, source, sensitive: is_sensitive }
    };
    let mut configs: Vec<_> =
        described.into_values().next()?.ok()?.into_iter().map(config).collect();
    configs.sort_by(|left, right| left.name.cmp(&right.name));
    Some(configs)
}

fn syncs_every_write(configs: &[Config]) -> bool {
    let values = configs.iter().filter_map(|it| Some((it.name.clone(), it.value.clone()?)));
    TopicConfig::described_as(&values.collect()).syncs_every_write()
}

/// The state of each group that has offsets in the topic, and those offsets.
async fn commits(
    client: &Client,
    topic: &TopicName,
) -> klamm_client::Result<BTreeMap<String, (String, Offsets)>> {
    let mut groups = Groups::of(client).await?;
    let committed = known(client.committed(&groups.ids()).await).into_iter();
    let readers = committed.filter_map(|(id, positions)| {
        let own = positions.into_iter().filter(|(key, _)| key.topic == *topic);
        let offsets: Offsets = own.map(|(key, position)| (key, position.offset)).collect();
        let state = groups.listed.remove(&id)?.state;
        (!offsets.is_empty()).then_some((id, (state, offsets)))
    });
    Ok(readers.collect())
}
