//! The limits on connections that apply to one listener or to one client host.

use crate::field::Field;
use crate::host::{ConnectionLimits, Host, OVERRIDES};
use crate::layers::{IGNORED_KEYS, Layers};
use crate::listener_key::ListenerKey;
use crate::setting::Setting;
use crate::table::BROKER;
use crate::{BrokerConfig, ConfigError, ListenerName, Origin, Source};

const MAX_CONNECTIONS: &str = "max.connections";
const MAX_CREATION_RATE: &str = "max.connection.creation.rate";
const ADDRESS_QUOTA: &str = "connection_creation_rate";

/// The limits that one listener has besides the broker's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ListenerLimits {
    pub max_connections: Option<usize>,
    /// New connections per second.
    pub max_connection_creation_rate: Option<usize>,
}

impl BrokerConfig {
    pub fn listener_limits(&self, listener: &ListenerName) -> ListenerLimits {
        ListenerLimits {
            max_connections: listener_limit(&self.layers, listener, MAX_CONNECTIONS),
            max_connection_creation_rate: listener_limit(&self.layers, listener, MAX_CREATION_RATE),
        }
    }

    /// Whether the broker may start although a host name does not resolve, which is in the
    /// overrides or else has a quota stored for it.
    pub fn check_unresolved_host(&self, name: &str) -> Result<(), ConfigError> {
        let overrides = self.max_connections_per_ip_overrides.by_host();
        let (key, origin) = if overrides.contains_key(&Host::Name(name.into())) {
            match self.layers.values(setting(OVERRIDES)).next() {
                Some((Source::DynamicBroker, _)) => (OVERRIDES, Origin::stored_for(self.broker_id)),
                Some((Source::DynamicCluster, _)) => (OVERRIDES, Origin::stored_for(None)),
                _ => {
                    let origin = self.layers.origins.get(OVERRIDES);
                    return Err(ConnectionLimits::refuse_name(name).with_origin(origin));
                }
            }
        } else {
            (ADDRESS_QUOTA, Origin::Stored(format!("/config/ips/{name}")))
        };
        if self.layers.ignores_stored(key) {
            return Ok(());
        }
        Err(ConfigError::Invalid {
            key: key.into(),
            value: name.into(),
            origin: Some(origin),
            reason: format!(
                "The host name does not resolve. To start without its limit, add the key to \
                 {IGNORED_KEYS}"
            ),
        })
    }
}

/// The value in the first layer that has a valid one. Of two spellings there, the lower counts.
fn listener_limit(layers: &Layers, listener: &ListenerName, name: &str) -> Option<usize> {
    let is_wanted =
        |key: &str| ListenerKey::parse(key).is_some_and(|key| key.after(listener) == Some(name));
    let sources = [(&layers.own, true), (&layers.cluster, true), (&layers.fixed, false)];
    sources.into_iter().find_map(|(layer, is_stored)| {
        let counts = |key: &str| is_wanted(key) && !(is_stored && layers.ignores_stored(key));
        let spellings = layer.iter().filter(|(key, _)| counts(key));
        let values = spellings.filter_map(|(_, text)| setting(name).parse(text).ok());
        values.map(|value| usize::read(&value, setting(name))).min()
    })
}

fn setting(name: &str) -> &'static Setting {
    BROKER.get(name).expect("the table declares the limits on connections")
}
