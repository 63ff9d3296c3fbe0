//! What a node is to run, with the settings of each part.

use klamm_config::BrokerConfig;
use klamm_kraft::{Import, KraftError, Role};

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

    /// `None` if there is none to make into ZooKeeper. Blocks.
    pub(super) fn find_import(&self) -> Result<Option<Import>, KraftError> {
        match self {
            Self::None(config) => Import::find(config, Role::Controller),
            Self::OnZooKeeper(config) => Import::find(config, Role::Broker),
            Self::Alone { .. } => Ok(None),
        }
    }
}

impl Quorum {
    /// The settings for a command that works on the store, and the relays that they name.
    pub(crate) fn for_command(self) -> CliResult<(BrokerConfig, Role, Option<Links>)> {
        let (config, role) = match self.brokers {
            Brokers::Alone { embedded, .. } => return Ok((*embedded, Role::Broker, None)),
            Brokers::None(config) => (config, Role::Controller),
            Brokers::OnZooKeeper(config) => (config, Role::Broker),
        };
        let links = Links::for_command(&self.member, &self.listener?, self.relays)?;
        Ok((*config, role, Some(links)))
    }
}
