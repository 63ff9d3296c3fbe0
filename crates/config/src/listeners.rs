//! Resolves what a broker binds and what it advertises.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use crate::ConfigError;
use crate::layers::Layers;
use crate::setting::list_items;

const LISTENERS: &str = "listeners";
const ADVERTISED: &str = "advertised.listeners";
pub(crate) const PROTOCOL_MAP: &str = "listener.security.protocol.map";
const INTER_BROKER_NAME: &str = "inter.broker.listener.name";
const INTER_BROKER_PROTOCOL: &str = "security.inter.broker.protocol";

/// The keys of listeners that can be stored for one broker.
pub(crate) const DYNAMIC_KEYS: [&str; 3] = [LISTENERS, ADVERTISED, PROTOCOL_MAP];

/// A listener's name, in upper case as Kafka keeps it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ListenerName(Arc<str>);

impl ListenerName {
    pub fn new(name: &str) -> Self {
        Self(name.trim().to_uppercase().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ListenerName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SecurityProtocol {
    Plaintext,
    Ssl,
    SaslPlaintext,
    SaslSsl,
}

impl SecurityProtocol {
    pub fn parse(name: &str) -> Option<Self> {
        [Self::Plaintext, Self::Ssl, Self::SaslPlaintext, Self::SaslSsl]
            .into_iter()
            .find(|protocol| protocol.name().eq_ignore_ascii_case(name.trim()))
    }

    pub fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    pub fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plaintext => "PLAINTEXT",
            Self::Ssl => "SSL",
            Self::SaslPlaintext => "SASL_PLAINTEXT",
            Self::SaslSsl => "SASL_SSL",
        }
    }
}

/// One listener's address. An IPv6 host has no brackets here.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub listener: ListenerName,
    pub protocol: SecurityProtocol,
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// Reads `NAME://host:port`, given each listener's protocol.
    pub fn parse(
        text: &str,
        protocol_of: impl FnOnce(&ListenerName) -> Option<SecurityProtocol>,
    ) -> Result<Self, String> {
        let (listener, host, port) =
            split_endpoint(text).ok_or_else(|| format!("{text:?} is not NAME://host:port"))?;
        let protocol = protocol_of(&listener).ok_or_else(|| {
            format!("{PROTOCOL_MAP} has no entry for {listener}: add one, as {listener}:PLAINTEXT")
        })?;
        Ok(Self { listener, protocol, host: host.into(), port })
    }

    /// If its port is 0, takes the one that its listener has among `bound`.
    pub fn take_port_from(&mut self, bound: &[Self]) {
        let own = bound.iter().find(|other| other.listener == self.listener);
        if let (0, Some(own)) = (self.port, own) {
            self.port = own.port;
        }
    }

    fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// One port serves two listeners only if one has an IPv4 address and the other an IPv6 one.
    fn collides_with(&self, other: &Self) -> bool {
        let differ_in_family = (self.address().zip(other.address()))
            .is_some_and(|(ours, theirs)| ours.is_ipv4() != theirs.is_ipv4());
        self.port != 0 && self.port == other.port && !differ_in_family
    }
}

/// Writes `NAME://host:port`.
impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { listener, host, port, .. } = self;
        if host.contains(':') {
            write!(formatter, "{listener}://[{host}]:{port}")
        } else {
            write!(formatter, "{listener}://{host}:{port}")
        }
    }
}

fn split_endpoint(text: &str) -> Option<(ListenerName, &str, u16)> {
    let (name, address) = text.split_once("://")?;
    let (host, port) = address.rsplit_once(':')?;
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let is_plain =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-%._:".contains(c));
    let is_valid = !name.is_empty() && is_plain(name) && is_plain(host);
    is_valid.then_some((ListenerName::new(name), host, port.parse().ok()?))
}

pub(crate) struct Listeners {
    pub bound: Vec<Endpoint>,
    pub advertised: Vec<Endpoint>,
    pub inter_broker: ListenerName,
}

impl Listeners {
    pub(crate) fn resolve(layers: &Layers) -> Result<Self, ConfigError> {
        let bound = bound(layers)?;
        let advertised = advertised(layers, &bound)?;
        let inter_broker = inter_broker(layers, &advertised)?;
        Ok(Self { bound, advertised, inter_broker })
    }

    /// Replaces each port 0 by the port that its listener has among those that are `running`.
    pub(crate) fn keep_ports(&mut self, running: &[Endpoint]) {
        for endpoint in &mut self.bound {
            endpoint.take_port_from(running);
        }
        for endpoint in &mut self.advertised {
            endpoint.take_port_from(&self.bound);
        }
    }
}

fn bound(layers: &Layers) -> Result<Vec<Endpoint>, ConfigError> {
    let bound = endpoints(layers, LISTENERS)?;
    for (index, endpoint) in bound.iter().enumerate() {
        if bound[..index].iter().any(|earlier| earlier.collides_with(endpoint)) {
            let reason = format!("Port {} is used by two listeners", endpoint.port);
            return Err(layers.refuse(LISTENERS, reason));
        }
    }
    Ok(bound)
}

fn advertised(layers: &Layers, bound: &[Endpoint]) -> Result<Vec<Endpoint>, ConfigError> {
    let name = if layers.get(ADVERTISED).is_none() { LISTENERS } else { ADVERTISED };
    let mut advertised = endpoints(layers, name)?;
    for endpoint in &mut advertised {
        if !bound.iter().any(|bound| bound.listener == endpoint.listener) {
            let reason = format!("{} is not among the {LISTENERS}", endpoint.listener);
            return Err(layers.refuse(name, reason));
        }
        if endpoint.address().is_some_and(|address| address.is_unspecified()) {
            let host = &endpoint.host;
            let reason = format!("Clients cannot connect to {host}: give {ADVERTISED} a real host");
            return Err(layers.refuse(name, reason));
        }
        if endpoint.host.is_empty() {
            endpoint.host = host_name();
        }
    }
    Ok(advertised)
}

/// What a listener without a host is advertised as.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

fn inter_broker(layers: &Layers, advertised: &[Endpoint]) -> Result<ListenerName, ConfigError> {
    let is_named = !layers.get(INTER_BROKER_NAME).is_none();
    if is_named && layers.fixed.contains_key(INTER_BROKER_PROTOCOL) {
        let reason = format!("Set only one of this and {INTER_BROKER_NAME}");
        return Err(layers.refuse(INTER_BROKER_PROTOCOL, reason));
    }
    let name = if is_named { INTER_BROKER_NAME } else { INTER_BROKER_PROTOCOL };
    let listener = ListenerName::new(layers.get(name).as_text());
    let names: Vec<&str> = advertised.iter().map(|endpoint| endpoint.listener.as_str()).collect();
    if !names.contains(&listener.as_str()) {
        let names = names.join(", ");
        let reason = format!("Set {INTER_BROKER_NAME} to an advertised listener: {names}");
        return Err(layers.refuse(name, reason));
    }
    let is_of_that_protocol = |endpoint: &Endpoint| {
        endpoint.listener == listener && endpoint.protocol.name() == listener.as_str()
    };
    if layers.fixed.contains_key(INTER_BROKER_PROTOCOL)
        && !advertised.iter().any(is_of_that_protocol)
    {
        let reason = format!("{PROTOCOL_MAP} gives the listener {listener} another protocol");
        return Err(layers.refuse(name, reason));
    }
    Ok(listener)
}

/// The endpoints that a setting lists, without KRaft's controller listeners.
fn endpoints(layers: &Layers, name: &str) -> Result<Vec<Endpoint>, ConfigError> {
    let protocols = protocol_map(layers)?;
    let controllers = controller_listeners(layers);
    let mut endpoints: Vec<Endpoint> = Vec::new();
    for text in layers.get(name).items() {
        if split_endpoint(text).is_some_and(|(listener, ..)| controllers.contains(&listener)) {
            continue;
        }
        let endpoint = Endpoint::parse(text, |listener| protocols.get(listener).copied())
            .map_err(|reason| layers.refuse(name, reason))?;
        if endpoints.iter().any(|earlier| earlier.listener == endpoint.listener) {
            return Err(layers.refuse(name, format!("{} is listed twice", endpoint.listener)));
        }
        endpoints.push(endpoint);
    }
    if endpoints.is_empty() {
        return Err(layers.refuse(name, "A listener that is not a KRaft controller's is needed"));
    }
    Ok(endpoints)
}

/// A KRaft controller's listener counts too, since a file may have its SASL settings for that alone.
pub(crate) fn any_listener_has_sasl(layers: &Layers) -> Result<bool, ConfigError> {
    let protocols = protocol_map(layers)?;
    let bound = bound(layers)?.into_iter().map(|endpoint| endpoint.listener);
    let mut names = bound.chain(controller_listeners(layers));
    Ok(names.any(|name| protocols.get(&name).is_some_and(|protocol| protocol.has_sasl())))
}

pub(crate) fn controller_listeners(layers: &Layers) -> BTreeSet<ListenerName> {
    let names = layers.get("controller.listener.names");
    names.items().iter().map(|name| ListenerName::new(name)).collect()
}

pub(crate) fn protocol_map(
    layers: &Layers,
) -> Result<BTreeMap<ListenerName, SecurityProtocol>, ConfigError> {
    let mut protocols = BTreeMap::new();
    for entry in list_items(layers.get(PROTOCOL_MAP).as_text()).filter(|entry| !entry.is_empty()) {
        let parsed = entry.split_once(':').and_then(|(name, protocol)| {
            Some((ListenerName::new(name), SecurityProtocol::parse(protocol)?))
        });
        let Some((listener, protocol)) = parsed else {
            let allowed = "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL";
            let reason = format!("{entry:?} is not NAME:PROTOCOL, with a protocol of {allowed}");
            return Err(layers.refuse(PROTOCOL_MAP, reason));
        };
        if protocols.insert(listener, protocol).is_some_and(|earlier| earlier != protocol) {
            return Err(
                layers.refuse(PROTOCOL_MAP, format!("{entry:?} contradicts an earlier entry"))
            );
        }
    }
    Ok(protocols)
}
