//! Puts the cluster to the planner, and its answer in an operator's words.

use std::collections::{BTreeMap, BTreeSet};

use klamm_balance::{Goal, Obstacle, Role, Tolerance};
use klamm_config::BrokerConfig;
use klamm_metadata::{ClusterImage, Move, Partition, Topic};
use klamm_protocol::{ApiError, BrokerId, ErrorCode, TopicName, TopicPartition};

use crate::decide::brokers::takes_new_replicas;

const ON_REQUEST: Tolerance = Tolerance { percent_of_mean: 5, bytes: 64 << 10 };
/// Wider, so that a cluster at rest stays so.
const AUTOMATIC: Tolerance = Tolerance { percent_of_mean: 10, bytes: 256 << 20 };

#[derive(Clone, Debug)]
pub enum Aim {
    Balance,
    AutomaticBalance,
    Drain(Vec<BrokerId>),
    Factor(Vec<TopicName>, usize),
}

/// What the running brokers have said of their disks.
#[derive(Default)]
pub struct DiskUsage {
    pub room: BTreeMap<BrokerId, Room>,
    /// The size of each partition's largest replica.
    pub sizes: BTreeMap<TopicPartition, u64>,
}

/// The bytes that a broker may be given.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub total: i64,
    /// `None` if it has only one directory.
    pub in_one_dir: Option<i64>,
}

pub struct Proposal {
    pub moves: Vec<Move>,
    /// Each broker's load, before and after.
    pub loads: BTreeMap<BrokerId, [Load; 2]>,
}

#[derive(Clone, Copy, Default)]
pub struct Load {
    pub replicas: usize,
    /// The partitions whose preferred leader it is.
    pub leaders: usize,
    pub bytes: u64,
}

/// For a large cluster, this takes a second or so.
pub fn propose(
    image: &ClusterImage,
    settings: &BrokerConfig,
    usage: &DiskUsage,
    aim: &Aim,
) -> Result<Proposal, ApiError> {
    let (places, goal) = places_and_goal(image, settings, aim)?;
    let describe = |(topic, partition): &(&Topic, &Partition)| {
        let size = usage.sizes.get(&TopicPartition::new(topic.name.clone(), partition.index));
        klamm_balance::Partition {
            // A broker is not empty while a reassignment has yet to take a replica from it.
            replicas: match aim {
                Aim::Drain(_) => partition.replicas.clone(),
                _ => partition.assignment().target(),
            },
            bytes: size.copied().unwrap_or(0),
            is_pinned: partition.is_being_reassigned() || partition.leader().is_none(),
        }
    };
    let partitions = Vec::from_iter(places.iter().map(describe));
    let brokers = brokers(image, usage, aim, &partitions)?;
    let planned = klamm_balance::plan(&brokers, &partitions, &goal).map_err(|refusal| {
        let (topic, partition) = places[refusal.partition];
        explain(topic, partition, refusal.obstacle)
    })?;

    let mut loads = BTreeMap::from_iter(brokers.iter().map(|it| (it.id, [Load::default(); 2])));
    let targets = BTreeMap::from_iter(planned.iter().map(|it| (it.partition, &it.replicas)));
    for (place, partition) in partitions.iter().enumerate() {
        let after = targets.get(&place).copied().unwrap_or(&partition.replicas);
        for (when, replicas) in [&partition.replicas, after].into_iter().enumerate() {
            for id in replicas {
                let load = &mut loads.entry(*id).or_default()[when];
                load.replicas += 1;
                load.leaders += usize::from(*id == replicas[0]);
                load.bytes += partition.bytes;
            }
        }
    }
    let moves = planned.into_iter().map(|it| {
        let ((topic, partition), before) = (places[it.partition], &partitions[it.partition]);
        let (from, bytes) = (before.replicas.clone(), before.bytes);
        Move { partition: (topic.id, partition.index), from, to: it.replicas, bytes }
    });
    Ok(Proposal { moves: moves.collect(), loads })
}

type Places<'a> = Vec<(&'a Topic, &'a Partition)>;

/// Every partition, with those whose factor is to change first.
fn places_and_goal<'a>(
    image: &'a ClusterImage,
    settings: &BrokerConfig,
    aim: &Aim,
) -> Result<(Places<'a>, Goal), ApiError> {
    let of_topics =
        image.topics().flat_map(|topic| topic.partitions.iter().map(|it| (&**topic, it)));
    let mut places = Vec::from_iter(of_topics);
    let goal = match aim {
        Aim::Balance => Goal::Even(ON_REQUEST),
        Aim::AutomaticBalance => Goal::Even(AUTOMATIC),
        Aim::Drain(_) => Goal::Drain,
        Aim::Factor(names, factor) => {
            let names = BTreeSet::from_iter(names);
            names.iter().try_for_each(|name| check_factor(image, settings, name, *factor))?;
            places.sort_by_cached_key(|(topic, _)| !names.contains(&topic.name));
            let count = places.partition_point(|(topic, _)| names.contains(&topic.name));
            Goal::Factor { partitions: 0..count, factor: *factor }
        }
    };
    Ok((places, goal))
}

fn check_factor(
    image: &ClusterImage,
    settings: &BrokerConfig,
    name: &TopicName,
    factor: usize,
) -> Result<(), ApiError> {
    let Some(topic) = image.topic(name) else {
        let message = format!("The topic '{name:.1000}' does not exist.");
        return Err(ApiError::new(ErrorCode::UnknownTopicOrPartition, message));
    };
    let min_isr = topic.effective_config(settings).min_insync_replicas;
    let is_lowered = topic.partitions.iter().any(|it| it.assignment().target().len() > factor);
    if factor == 0 || (is_lowered && factor < min_isr) {
        let message = format!(
            "A replication factor of {factor} is below the min.insync.replicas of {name}, which is {min_isr}."
        );
        return Err(ApiError::new(ErrorCode::InvalidReplicationFactor, message));
    }
    Ok(())
}

/// The running brokers, and any other that has a replica.
fn brokers(
    image: &ClusterImage,
    usage: &DiskUsage,
    aim: &Aim,
    partitions: &[klamm_balance::Partition],
) -> Result<Vec<klamm_balance::Broker>, ApiError> {
    let mut ids = BTreeSet::from_iter(image.brokers().map(|broker| broker.id));
    ids.extend(partitions.iter().flat_map(|partition| &partition.replicas));
    let leaving = if let Aim::Drain(leaving) = aim { &leaving[..] } else { &[] };
    if let Some(id) = leaving.iter().find(|id| !ids.contains(id) && !image.knows_broker(**id)) {
        return Err(unknown_broker(*id));
    }
    let describe = |id: BrokerId| {
        let (broker, room) = (image.broker(id), usage.room.get(&id));
        let role = if leaving.contains(&id) {
            Role::Leaving
        } else if room.is_some() && broker.is_some_and(|it| takes_new_replicas(image, it)) {
            Role::Open
        } else if matches!(aim, Aim::Balance | Aim::AutomaticBalance) && !image.is_cordoned(id) {
            let message = format!("Broker {id} is not serving. Wait for it, or drain it.");
            return Err(ApiError::new(ErrorCode::BrokerNotAvailable, message));
        } else {
            Role::Closed
        };
        let (rack, Room { total, in_one_dir }) =
            (image.rack_of(id).map(String::from), room.copied().unwrap_or_default());
        Ok(klamm_balance::Broker { id, rack, role, room: total, largest_replica: in_one_dir })
    };
    ids.into_iter().map(describe).collect()
}

pub(crate) fn unknown_broker(id: BrokerId) -> ApiError {
    ApiError::new(
        ErrorCode::BrokerIdNotRegistered,
        format!("Broker ID {id} is not currently registered"),
    )
}

fn explain(topic: &Topic, partition: &Partition, obstacle: Obstacle) -> ApiError {
    let reason = match obstacle {
        Obstacle::Pinned if partition.leader().is_none() => "it has no leader to copy from",
        Obstacle::Pinned => "it is being reassigned. Wait for that to end",
        Obstacle::TooFewBrokers => {
            "every broker that takes replicas has one of it. Add a broker, or lower its replication factor"
        }
        Obstacle::TooFewRacks => "it would be on fewer racks. Add a broker to the same rack",
        Obstacle::NoRoom => "no broker that may have it has enough free space",
    };
    let message = format!("Cannot place {}-{}: {reason}.", topic.name, partition.index);
    ApiError::new(ErrorCode::InvalidReplicaAssignment, message)
}
