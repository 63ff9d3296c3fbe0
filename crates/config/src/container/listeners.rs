//! Works out the listeners that a container's variables leave unsaid.

use std::net::ToSocketAddrs;

use super::{Image, Translation};
use crate::Origin;
use crate::listeners::host_name;
use crate::setting::list_items;
use crate::sources::Entry;

const LISTENERS: &str = "listeners";
const ADVERTISED: &str = "advertised.listeners";
const INTER_BROKER: &str = "inter.broker.listener.name";

pub(super) fn complete(translation: &mut Translation) {
    if let Some(advertised) = translation.get(ADVERTISED).cloned() {
        // Bitnami and Debezium stay on 9092, and leave the advertised port to a port mapping.
        if translation.image == Image::Other || names(&advertised.text) != ["PLAINTEXT"] {
            translation.fill_in(LISTENERS, on_every_interface(&advertised.text), advertised.origin);
        }
    }
    from_hosts_and_ports(translation);
    if !translation.has("zookeeper.connect") {
        translation.fill_in("controller.listener.names", "CONTROLLER", Origin::BuiltIn);
    }
    if translation.image == Image::Bitnami
        && listens_as(translation, "INTERNAL")
        && !translation.has("security.inter.broker.protocol")
    {
        translation.fill_in(INTER_BROKER, "INTERNAL", Origin::BuiltIn);
    }
}

/// Kafka 2's keys describe one PLAINTEXT listener, and count where the list for it is missing.
fn from_hosts_and_ports(translation: &mut Translation) {
    let image = translation.image;
    let [host, port, advertised_host, advertised_port] =
        ["host.name", "port", "advertised.host.name", "advertised.port"]
            .map(|key| translation.take(key).filter(|_| image != Image::Bitnami));
    let host = host.filter(|host| host.text != "0.0.0.0");
    // Kubernetes sets KAFKA_PORT to the URL of a service named kafka.
    let port = port.filter(|port| !port.text.contains("://"));
    let is_listed = translation.has(LISTENERS);
    let (bound, origin) = plaintext(None, port.as_ref(), "");
    translation.fill_in(LISTENERS, bound, origin);

    let is_asked =
        advertised_host.is_some() || advertised_port.is_some() || image == Image::Debezium;
    if !is_listed || (is_asked && listens_as(translation, "PLAINTEXT")) {
        let default_host = match image {
            Image::Debezium => own_address(),
            Image::Other if !translation.has("zookeeper.connect") => "localhost".into(),
            _ => String::new(),
        };
        let (host, port) = (advertised_host.or(host), advertised_port.or(port));
        let (advertised, origin) = plaintext(host.as_ref(), port.as_ref(), &default_host);
        translation.fill_in(ADVERTISED, advertised, origin);
    }
}

fn listens_as(translation: &Translation, name: &str) -> bool {
    names(translation.text(LISTENERS).unwrap_or_default()).iter().any(|it| it == name)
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
