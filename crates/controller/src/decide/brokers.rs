//! The brokers that a cluster has, as far as new replicas are concerned.

use std::collections::BTreeSet;

use klamm_metadata::{Broker, ClusterImage};
use klamm_protocol::{BrokerId, TopicName};

use super::placement::Placer;

pub(crate) struct Brokers {
    pub(crate) running: Placer,
    /// Starting, stopping or down, and expected back.
    pub(crate) away: Vec<BrokerId>,
    /// Down, after reassignments have taken every replica from them.
    pub(crate) retired: Vec<BrokerId>,
}

/// How many brokers a cluster has. One that is restarting counts, and one that is retired or
/// cordoned does not.
pub fn cluster_size(image: &ClusterImage) -> usize {
    Brokers::of(image).count()
}

pub(crate) fn takes_new_replicas(image: &ClusterImage, broker: &Broker) -> bool {
    broker.admitted && !broker.stopping && !image.is_cordoned(broker.id)
}

impl Brokers {
    pub(crate) fn of(image: &ClusterImage) -> Self {
        let running = image.brokers().filter(|broker| takes_new_replicas(image, broker));
        let running = Placer::new(running.map(|broker| (broker.id, broker.rack.as_deref())));

        let mut known: BTreeSet<_> = image.known_brokers().collect();
        known.extend(image.brokers().map(|broker| broker.id));
        // After a takeover, the brokers that have yet to start are known only by their replicas.
        let internal = TopicName::INTERNAL.into_iter().filter_map(|name| image.topic(name));
        known.extend(internal.flat_map(|topic| &topic.partitions).flat_map(|it| &it.replicas));

        let is_running = |id| image.broker(id).is_some_and(|it| takes_new_replicas(image, it));
        known.retain(|&id| !is_running(id) && !image.is_cordoned(id));
        let (retired, away) = known.into_iter().partition(|&id| is_retired(image, id));
        Self { running, away, retired }
    }

    pub(crate) fn count(&self) -> usize {
        self.running.brokers() + self.away.len()
    }
}

fn is_retired(image: &ClusterImage, id: BrokerId) -> bool {
    let mut partitions = image.topics().flat_map(|topic| &topic.partitions);
    !partitions.any(|partition| partition.replicas.contains(&id))
        && image.topics().any(|topic| image.former_replicas(topic.id).any(|former| former == id))
}
