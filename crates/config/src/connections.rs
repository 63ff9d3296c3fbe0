//! The limits on connections that apply to one listener or to one client host.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::field::Field;
use crate::layers::Layers;
use crate::listener_key::ListenerKey;
use crate::setting::{Setting, list_items};
use crate::stored::IGNORED_KEYS;
use crate::table::BROKER;
use crate::value::Value;
use crate::{BrokerConfig, ConfigError, ListenerName, Origin, Properties, Source};

const MAX_CONNECTIONS: &str = "max.connections";
const MAX_CREATION_RATE: &str = "max.connection.creation.rate";
const OVERRIDES: &str = "max.connections.per.ip.overrides";
const ADDRESS_QUOTA: &str = "connection_creation_rate";

/// The longest name that DNS allows.
const MAX_HOST_NAME: usize = 253;

/// A client's host as a limit names it. This crate does not resolve names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Name(String),
    /// An IPv4 address is never in its IPv6 form.
    Address(IpAddr),
}

impl Host {
    /// Reads an address, which may be in brackets, or a host name.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let is_name = text.len() <= MAX_HOST_NAME
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|each| each.is_ascii_alphanumeric() || "-._".contains(each));
        is_name.then(|| Self::Name(text.to_ascii_lowercase()))
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Address(_) => None,
        }
    }
}

/// `max.connections.per.ip.overrides`: the most connections from each of some hosts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectionLimits(BTreeMap<Host, usize>);

impl ConnectionLimits {
    pub fn by_host(&self) -> &BTreeMap<Host, usize> {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The overrides among one set of stored broker settings.
    pub fn stored_in(stored: &Properties) -> Self {
        let value = stored.get(OVERRIDES).map(|text| Value::Text(text.clone()));
        value.and_then(|value| Self::parse(&value)).unwrap_or_default()
    }

    /// The refusal of a host name in the overrides that does not resolve.
    pub fn refuse_name(name: &str) -> ConfigError {
        let reason = "The host name does not resolve: correct it, or write the host's address";
        ConfigError::invalid(OVERRIDES, name, reason)
    }

    pub(crate) fn parse(value: &Value) -> Option<Self> {
        let limits = list_items(value.as_text()).map(|item| {
            let (host, limit) = item.rsplit_once(':')?;
            Some((Host::parse(host.trim())?, limit.trim().parse().ok()?))
        });
        limits.collect::<Option<_>>().map(Self)
    }
}

impl Field for ConnectionLimits {
    fn read(value: &Value, _: &Setting) -> Self {
        Self::parse(value).unwrap_or_default()
    }
}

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
        let (key, znode) = if overrides.contains_key(&Host::Name(name.into())) {
            match self.layers.values(setting(OVERRIDES)).next() {
                Some((Source::DynamicBroker, _)) => {
                    let id = self.broker_id.map(|id| id.to_string()).unwrap_or_default();
                    (OVERRIDES, format!("/config/brokers/{id}"))
                }
                Some((Source::DynamicCluster, _)) => {
                    (OVERRIDES, "/config/brokers/<default>".into())
                }
                _ => return Err(ConnectionLimits::refuse_name(name)),
            }
        } else {
            (ADDRESS_QUOTA, format!("/config/ips/{name}"))
        };
        if self.layers.get(IGNORED_KEYS).items().iter().any(|ignored| ignored == key) {
            return Ok(());
        }
        Err(ConfigError::Invalid {
            key: key.into(),
            value: name.into(),
            origin: Some(Origin::Stored(znode)),
            reason: format!(
                "The host name does not resolve. To start without its limit, add the key to \
                 {IGNORED_KEYS}"
            ),
        })
    }
}

/// Refuses a bad value of a listener's limit among the settings given at start-up.
pub(crate) fn check_listener_limits(layers: &Layers) -> Result<(), ConfigError> {
    for (key, text) in layers.fixed.iter() {
        if let Some(limit) = ListenerKey::parse(key).as_ref().and_then(ListenerKey::limit) {
            limit.parse(text).map_err(|error| error.of_key(key))?;
        }
    }
    Ok(())
}

/// The value in the first layer that has a valid one. Of two spellings there, the lower counts.
fn listener_limit(layers: &Layers, listener: &ListenerName, name: &str) -> Option<usize> {
    let is_wanted =
        |key: &str| ListenerKey::parse(key).is_some_and(|key| key.after(listener) == Some(name));
    [&layers.own, &layers.cluster, &layers.fixed].into_iter().find_map(|layer| {
        let spellings = layer.iter().filter(|(key, _)| is_wanted(key));
        let values = spellings.filter_map(|(_, text)| setting(name).parse(text).ok());
        values.map(|value| usize::read(&value, setting(name))).min()
    })
}

fn setting(name: &str) -> &'static Setting {
    BROKER.get(name).expect("the table declares the limits on connections")
}
