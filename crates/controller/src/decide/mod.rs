//! Pure functions from an image to what should be written.

pub(crate) mod brokers;
mod internal;
pub(crate) mod leadership;
mod longest_log;
pub(crate) mod placement;
pub(crate) mod plan;
pub(crate) mod purpose;
pub(crate) mod reassignment;

use klamm_config::BrokerConfig;
use klamm_metadata::Topic;

/// The settings of one topic that bear on its leaders.
#[derive(Clone, Copy)]
pub(crate) struct ElectionSettings {
    pub(crate) min_isr: usize,
    pub(crate) allows_unclean: bool,
}

impl ElectionSettings {
    pub(crate) fn of(topic: &Topic, settings: &BrokerConfig) -> Self {
        let config = settings.topic_config(&topic.config);
        Self {
            min_isr: config.min_insync_replicas,
            allows_unclean: config.unclean_leader_election_enable,
        }
    }
}
