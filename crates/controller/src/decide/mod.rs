//! Pure functions from an image to what should be written.

pub(crate) mod balance;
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
    pub(crate) unclean: UncleanElection,
}

/// Whether a replica that may lack acknowledged records can be elected.
#[derive(Clone, Copy)]
pub(crate) enum UncleanElection {
    Disabled,
    /// By `unclean.leader.election.enable`.
    Automatic,
    /// By an operator, for this partition and this once.
    Requested,
}

impl ElectionSettings {
    pub(crate) fn of(topic: &Topic, settings: &BrokerConfig) -> Self {
        let config = topic.effective_config(settings);
        let unclean = if config.unclean_leader_election_enable {
            UncleanElection::Automatic
        } else {
            UncleanElection::Disabled
        };
        Self { min_isr: config.min_insync_replicas, unclean }
    }
}
