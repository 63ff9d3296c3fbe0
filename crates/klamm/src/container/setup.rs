//! What a container's settings come to.

use klamm_config::BrokerConfig;

use super::quorum::Quorum;

pub(crate) enum Setup {
    /// A broker that names ZooKeeper, or no cluster at all.
    Broker(Box<BrokerConfig>),
    /// A node that names KRaft's voters.
    Node(Box<Quorum>),
}

impl Setup {
    /// The settings that the broker starts with. `None` for a node that is only a controller.
    pub(crate) fn broker(&self) -> Option<&BrokerConfig> {
        match self {
            Self::Broker(config) => Some(config),
            Self::Node(quorum) => quorum.brokers.first(),
        }
    }
}
