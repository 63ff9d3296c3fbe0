//! What a node is to run, with the settings of each part.

use klamm_config::BrokerConfig;

use super::links::Links;
use super::listener::ControllerListener;
use super::member::Member;
use super::relay::ClientRelays;
use crate::result::CliResult;

/// All that a node's settings say of its place in the cluster.
pub(crate) struct Quorum {
    pub(in crate::container) member: Member,
    /// An error stops any node but a lone voter, which then cannot be joined.
    pub(in crate::container) listener: CliResult<ControllerListener>,
    pub(in crate::container) relays: ClientRelays,
    pub(in crate::container) brokers: Brokers,
}

/// The settings of the node's broker.
pub(in crate::container) enum Brokers {
    /// The node is only a controller, which imports any volume of KRaft's with these.
    None(Box<BrokerConfig>),
    OnZooKeeper(Box<BrokerConfig>),
    /// A lone voter that no other node has joined yet.
    Alone {
        embedded: Box<BrokerConfig>,
        joined: CliResult<Box<BrokerConfig>>,
    },
}

impl Brokers {
    /// The settings that the broker starts with.
    pub(in crate::container) fn first(&self) -> Option<&BrokerConfig> {
        match self {
            Self::None(_) => None,
            Self::OnZooKeeper(config) | Self::Alone { embedded: config, .. } => Some(config),
        }
    }
}

impl Quorum {
    /// The settings for a command that works on the store, and the relays that they name.
    pub(crate) fn for_command(self) -> CliResult<(BrokerConfig, Option<Links>)> {
        match self.brokers {
            Brokers::None(_) => {
                Err("this node is only a controller: run the command on a broker".into())
            }
            Brokers::Alone { embedded, .. } => Ok((*embedded, None)),
            Brokers::OnZooKeeper(config) => {
                let links = Links::for_command(&self.member, &self.listener?, self.relays)?;
                Ok((*config, Some(links)))
            }
        }
    }
}
