//! Works out the listeners that a container's variables leave unsaid, and compares listeners.

use std::net::{IpAddr, ToSocketAddrs};

use klamm_config::translation::{Entry, host_name, list_items};
use klamm_config::{BrokerConfig, Endpoint, ListenerName, Origin, SecurityProtocol};

use super::settings::Settings;
use super::variables::Variables;
use super::vendor::Vendor;

const LISTENERS: &str = "listeners";
const ADVERTISED: &str = "advertised.listeners";
const CONTROLLER_NAMES: &str = "controller.listener.names";
const INTER_BROKER: &str = "inter.broker.listener.name";

pub(super) fn complete(vendor: Vendor, variables: &Variables, settings: &mut Settings) {
    // These two have listeners of their own by default, and leave other ports to a port mapping.
    let has_defaults = matches!(vendor, Vendor::Bitnami | Vendor::Debezium);
    let is_listed = settings.has(LISTENERS);
    let host = settings.text("host.name").unwrap_or_default().to_owned();
    if let Some(advertised) = settings.get(ADVERTISED).cloned()
        && (!has_defaults || names(&advertised.text) != ["PLAINTEXT"])
    {
        settings.fill_in(LISTENERS, on_every_interface(&advertised.text), advertised.origin);
    }
    from_hosts_and_ports(settings, vendor);
    if !settings.has("zookeeper.connect") {
        settings.fill_in(CONTROLLER_NAMES, "CONTROLLER", Origin::BuiltIn);
        if has_defaults && !is_listed {
            let port = variables.get("CONTROLLER_PORT").filter(|_| vendor == Vendor::Debezium);
            add_controller(settings, &host, port.as_ref().map_or("9093", |port| &port.text));
        }
    }
    if vendor == Vendor::Bitnami
        && listens_as(settings, "INTERNAL")
        && !settings.has("security.inter.broker.protocol")
    {
        settings.fill_in(INTER_BROKER, "INTERNAL", Origin::BuiltIn);
    }
}

fn add_controller(settings: &mut Settings, host: &str, port: &str) {
    if settings.text(CONTROLLER_NAMES) == Some("CONTROLLER")
        && !listens_as(settings, "CONTROLLER")
        && let Some(Entry { text, origin, .. }) = settings.take(LISTENERS)
    {
        settings.set(LISTENERS, format!("{text},CONTROLLER://{host}:{port}"), origin);
    }
}

/// Kafka 2's keys describe one PLAINTEXT listener, and count where the list for it is missing.
fn from_hosts_and_ports(settings: &mut Settings, vendor: Vendor) {
    let [host, port, advertised_host, advertised_port] =
        ["host.name", "port", "advertised.host.name", "advertised.port"]
            .map(|key| settings.take(key).filter(|_| vendor != Vendor::Bitnami));
    let host = host.filter(|host| host.text != "0.0.0.0");
    let is_listed = settings.has(LISTENERS);
    let (bound, origin) = plaintext(host.as_ref(), port.as_ref(), "");
    settings.fill_in(LISTENERS, bound, origin);

    let is_asked =
        advertised_host.is_some() || advertised_port.is_some() || vendor == Vendor::Debezium;
    if !is_listed || (is_asked && listens_as(settings, "PLAINTEXT")) {
        let default_host = match vendor {
            Vendor::Debezium => own_address(),
            Vendor::Bitnami => String::new(),
            _ if settings.has("zookeeper.connect") => String::new(),
            _ => "localhost".into(),
        };
        let (host, port) = (advertised_host.or(host), advertised_port.or(port));
        let (advertised, origin) = plaintext(host.as_ref(), port.as_ref(), &default_host);
        settings.fill_in(ADVERTISED, advertised, origin);
    }
}

fn listens_as(settings: &Settings, name: &str) -> bool {
    names(settings.text(LISTENERS).unwrap_or_default()).iter().any(|it| it == name)
}

fn plaintext(host: Option<&Entry>, port: Option<&Entry>, default_host: &str) -> (String, Origin) {
    let origin = host.or(port).map_or(Origin::BuiltIn, |entry| entry.origin.clone());
    let host = host.map_or(default_host, |host| &host.text);
    (format!("PLAINTEXT://{host}:{}", port.map_or("9092", |port| &port.text)), origin)
}

fn names(endpoints: &str) -> Vec<String> {
    list_items(endpoints).filter_map(|it| Some(it.split_once("://")?.0.to_uppercase())).collect()
}

/// What is no endpoint is kept, so that its refusal quotes it.
fn on_every_interface(endpoints: &str) -> String {
    let without_host = |endpoint: &str| {
        let (name, address) = endpoint.split_once("://")?;
        Some(format!("{name}://:{}", address.rsplit_once(':')?.1))
    };
    let bound = list_items(endpoints).map(|it| without_host(it).unwrap_or_else(|| it.into()));
    bound.collect::<Vec<_>>().join(",")
}

/// The container's IPv4 address. Empty stands for its name.
fn own_address() -> String {
    let mut addresses = (host_name(), 0).to_socket_addrs().into_iter().flatten();
    addresses.find(|it| it.is_ipv4()).map(|it| it.ip().to_string()).unwrap_or_default()
}

/// Whether a list of listeners, in place of the broker's, would close one of its ports, keep one
/// to fewer interfaces, or add TLS or SASL to one.
pub(super) fn would_admit_fewer(list: &str, config: &BrokerConfig) -> bool {
    let protocol_of = |name: &ListenerName| {
        let namesake = config.listeners.iter().find(|bound| bound.listener == *name);
        let protocol =
            namesake.map(|bound| bound.protocol).or(SecurityProtocol::parse(name.as_str()));
        // Without its protocol, a listener cannot be shown to be as open as the broker's.
        protocol.or(Some(SecurityProtocol::SaslSsl))
    };
    let listed: Vec<_> =
        list_items(list).filter_map(|text| Endpoint::parse(text, protocol_of).ok()).collect();
    config.listeners.iter().any(|bound| {
        let on_its_port = listed.iter().find(|other| other.port == bound.port);
        let namesake = listed.iter().find(|other| other.listener == bound.listener);
        on_its_port.or(namesake).is_none_or(|other| {
            let is_everywhere = matches!(other.host.as_str(), "" | "0.0.0.0" | "::");
            let is_narrower =
                !is_everywhere && other.host != bound.host && !is_loopback(&bound.host);
            is_narrower || adds_security(other.protocol, bound.protocol)
        })
    })
}

/// Whether a map of protocols, in place of the broker's, would add TLS or SASL to a listener.
pub(super) fn would_secure_more(map: &str, config: &BrokerConfig) -> bool {
    list_items(map).filter_map(|item| item.split_once(':')).any(|(name, protocol)| {
        let bound = config.listeners.iter().find(|it| it.listener == ListenerName::new(name));
        let protocol = SecurityProtocol::parse(protocol);
        bound.is_some_and(|bound| protocol.is_none_or(|it| adds_security(it, bound.protocol)))
    })
}

fn adds_security(other: SecurityProtocol, current: SecurityProtocol) -> bool {
    (other.has_tls() && !current.has_tls()) || (other.has_sasl() && !current.has_sasl())
}

pub(super) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
