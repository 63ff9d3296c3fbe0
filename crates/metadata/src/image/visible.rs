//! What clients are shown of a topic: new partitions appear together, and with their leaders.
//!
//! A topic's znode is written before the controller elects its leaders. A client that is shown a
//! partition in between may cache that it has no leader, and one that is shown only some of the
//! partitions sends keys to the wrong ones.

use klamm_protocol::BrokerId;

use super::{ClusterImage, Partition, Topic};
use crate::znode::Path;

impl ClusterImage {
    /// How many of a topic's partitions clients are shown. With none, the topic is not shown.
    pub fn visible_partitions(&self, topic: &Topic) -> usize {
        let mut stateless = topic.partitions.iter().filter(|it| it.state.is_none()).peekable();
        if stateless.peek().is_none() {
            return topic.partitions.len();
        }
        let assigned_at = self.znodes.stat(&Path::Topic(topic.name.clone())).map(|it| it.mzxid);
        // A partition whose brokers were all down when it was assigned has no leader to wait for,
        // and is shown without one.
        let could_lead = |id: BrokerId, partition: &Partition| {
            self.broker(id).is_some_and(|broker| {
                broker.is_candidate(topic.id, partition.index)
                    && Some(broker.incarnation.0) < assigned_at
            })
        };
        let awaits_leader = |partition: &Partition| {
            !partition.is_malformed
                && partition.replicas.iter().any(|&id| could_lead(id, partition))
        };
        if !stateless.any(awaits_leader) {
            return topic.partitions.len();
        }
        let was_led_before = |partition: &Partition| {
            let state = self.znodes.stat(&Path::State(topic.name.clone(), partition.index));
            partition.state.is_some() && state.map(|it| it.czxid) < assigned_at
        };
        let last_earlier = topic.partitions.iter().rfind(|partition| was_led_before(partition));
        last_earlier.map_or(0, |last| last.index as usize + 1)
    }

    /// Whether the topic exists, and clients are shown all of it.
    pub fn is_fully_visible(&self, name: &str) -> bool {
        self.topic(name).is_some_and(|it| self.visible_partitions(it) == it.partitions.len())
    }

    pub fn is_visible(&self, name: &str) -> bool {
        self.topic(name).is_some_and(|topic| self.visible_partitions(topic) > 0)
    }
}
