//! `--generate`: places topics afresh, as the controller would place new ones.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use klamm_client::{Assignment, Client};
use klamm_controller::Placer;
use klamm_protocol::{BrokerId, TopicName};
use serde::Deserialize;

use super::locations;
use super::plan::Plan;
use crate::result::CliResult;
use crate::tools::{java, json};

#[derive(Deserialize)]
struct File {
    topics: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    topic: json::Topic,
}

pub(super) async fn run(
    client: &Client,
    path: &Path,
    brokers: &str,
    uses_racks: bool,
) -> CliResult {
    let topics = json::read::<File>(path)?.topics.into_iter();
    let topics = distinct("topic", topics.map(|entry| entry.topic.0))?;
    let brokers =
        distinct("broker", java::numbers("--broker-list", brokers)?.into_iter().map(BrokerId))?;
    let placer = placer(client, &brokers, uses_racks).await?;
    let topics = Vec::from_iter(topics);
    let current = locations::assignment(client, &topics).await?;
    let mut proposed = Plan::default();
    for topic in &topics {
        proposed.replicas.extend(place(topic, &current, &placer)?);
    }
    let current = locations::with_present_dirs(client, current).await?;
    let mut out = io::stdout();
    writeln!(out, "Current partition replica assignment\n{}\n", current.to_json())?;
    Ok(writeln!(out, "Proposed partition reassignment configuration\n{}", proposed.to_json())?)
}

fn distinct<T: Ord + ToString>(
    kind: &str,
    items: impl Iterator<Item = T>,
) -> CliResult<BTreeSet<T>> {
    let mut set = BTreeSet::new();
    for item in items {
        if let Some(item) = set.replace(item) {
            return Err(format!("The {kind} {} is listed twice.", item.to_string()).into());
        }
    }
    Ok(set)
}

async fn placer(
    client: &Client,
    wanted: &BTreeSet<BrokerId>,
    uses_racks: bool,
) -> CliResult<Placer> {
    let cluster = client.cluster().await?;
    for id in wanted - &cluster.broker_ids() {
        eprintln!("Warning: broker {id} is not running, and gets no replicas.");
    }
    let nodes = cluster.brokers.iter().filter(|node| wanted.contains(&node.id));
    let racks = nodes.map(|node| (node.id, if uses_racks { node.rack.as_deref() } else { None }));
    let rackless = racks.clone().find(|(_, rack)| rack.is_none());
    if let Some((id, _)) = rackless
        && racks.clone().any(|(_, rack)| rack.is_some())
    {
        return Err(
            format!("Broker {id} has no rack, and others have: add --disable-rack-aware.").into()
        );
    }
    Ok(Placer::new(racks))
}

/// Each partition keeps its number of replicas.
fn place(topic: &TopicName, current: &Assignment, placer: &Placer) -> CliResult<Assignment> {
    let own: Vec<_> = current.iter().filter(|(partition, _)| partition.topic == *topic).collect();
    let most = own.iter().map(|(_, replicas)| replicas.len()).max();
    let most = most.ok_or_else(|| format!("Topic {topic} not found."))?;
    let brokers = placer.brokers();
    if brokers < most.max(1) {
        return Err(format!(
            "{topic} has {most} replicas, and --broker-list has only {brokers} live brokers."
        )
        .into());
    }
    let placed = placer.place(0..own.len(), most, None, &mut fastrand::Rng::new());
    let proposed = own.into_iter().zip(placed).map(|((partition, replicas), mut target)| {
        target.truncate(replicas.len());
        (partition.clone(), target)
    });
    Ok(proposed.collect())
}
