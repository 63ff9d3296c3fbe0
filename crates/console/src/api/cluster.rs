//! The brokers, and the health of the partitions that the viewer may describe.

use std::collections::BTreeMap;

use axum::Json;
use futures_util::future::join;
use klamm_client::{LogDir, Partition};
use klamm_metadata::capped_min_isr;
use klamm_protocol::BrokerId;
use klamm_protocol::messages::describe_log_dirs::DirTrouble;
use serde::Serialize;

use super::Reply;
use crate::survey::{Sizes, known};
use crate::viewer::Viewer;
use crate::visit::{self, Wait};

#[derive(Serialize)]
pub(crate) struct Cluster {
    id: Option<String>,
    controller: Option<i32>,
    topics: usize,
    partitions: usize,
    #[serde(flatten)]
    trouble: UnhealthyPartitions,
    under_min_isr: usize,
    brokers: Vec<Broker>,
}

#[derive(Default, Serialize)]
struct Broker {
    id: i32,
    online: bool,
    address: Option<String>,
    rack: Option<String>,
    leaders: usize,
    replicas: usize,
    size: Option<u64>,
    /// Empty if the broker is down, or the viewer may not describe the cluster.
    log_dirs: Vec<Directory>,
}

#[derive(Serialize)]
struct Directory {
    path: String,
    state: &'static str,
    offline_reason: Option<String>,
    total: Option<u64>,
    usable: Option<u64>,
    damaged: Vec<String>,
}

impl From<&LogDir> for Directory {
    fn from(dir: &LogDir) -> Self {
        let DirTrouble { offline_reason, is_full, damaged } = &dir.trouble;
        let offline_reason = offline_reason.as_ref().map(ToString::to_string);
        let damaged = damaged.iter().map(ToString::to_string).collect();
        let state = match (&offline_reason, is_full) {
            (Some(_), _) => "offline",
            (None, true) => "full",
            (None, false) => "online",
        };
        let (total, usable) = (dir.total_bytes, dir.usable_bytes);
        Self { path: dir.path.clone(), state, offline_reason, total, usable, damaged }
    }
}

/// Counts of partitions.
#[derive(Serialize)]
pub(super) struct UnhealthyPartitions {
    under_replicated: usize,
    offline: usize,
}

impl UnhealthyPartitions {
    pub(super) fn of<'a>(partitions: impl Iterator<Item = &'a Partition> + Clone) -> Self {
        Self {
            under_replicated: partitions.clone().filter(|it| it.is_under_replicated()).count(),
            offline: partitions.filter(|it| it.leader.is_none()).count(),
        }
    }
}

pub(crate) async fn describe(viewer: Viewer) -> Reply<Cluster> {
    let (_turn, client) = (viewer.site.list_turn().await, viewer.client(Wait::Barely));
    let (metadata, sizes) = join(client.metadata(None), Sizes::of(&client)).await;
    let (metadata, image, config) = (metadata?, viewer.gateway.image(), viewer.gateway.config());
    let topics = known(metadata.topics);
    let partitions = topics.values().flat_map(|topic| &topic.partitions);
    let under_min_isr = topics.iter().filter_map(|(name, topic)| {
        let min_isr = config.topic_config(&image.topic(name)?.config).min_insync_replicas;
        let is_under = |it: &&Partition| it.isr.len() < capped_min_isr(min_isr, it.replicas.len());
        Some(topic.partitions.iter().filter(is_under).count())
    });
    let mut brokers = count_replicas(partitions.clone());
    for node in metadata.brokers {
        let listener = &viewer.site.security.listener.listener;
        let endpoint = image.broker(node.id).and_then(|broker| broker.endpoint(listener));
        let broker = brokers.entry(node.id).or_default();
        broker.address = endpoint.map(|endpoint| visit::address(endpoint).to_string());
        (broker.online, broker.rack, broker.size) = (true, node.rack, sizes.of_broker(node.id));
        broker.log_dirs = sizes.dirs_of(node.id).iter().map(Directory::from).collect();
    }
    Ok(Json(Cluster {
        id: metadata.cluster_id,
        controller: image.controller().map(|id| id.0),
        topics: topics.len(),
        partitions: partitions.clone().count(),
        trouble: UnhealthyPartitions::of(partitions),
        under_min_isr: under_min_isr.sum(),
        brokers: brokers.into_iter().map(|(id, broker)| Broker { id: id.0, ..broker }).collect(),
    }))
}

fn count_replicas<'a>(
    partitions: impl Iterator<Item = &'a Partition>,
) -> BTreeMap<BrokerId, Broker> {
    let mut brokers = BTreeMap::<BrokerId, Broker>::new();
    for partition in partitions {
        for id in &partition.replicas {
            let broker = brokers.entry(*id).or_default();
            broker.replicas += 1;
            broker.leaders += usize::from(partition.leader == Some(*id));
        }
    }
    brokers
}
