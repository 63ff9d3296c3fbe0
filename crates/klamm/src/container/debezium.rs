//! Debezium's image, whose own variables have no prefix.

use klamm_config::Origin;
use klamm_config::translation::{Entry, list_items};

use super::ignored::IgnoredEntries;
use super::listeners::is_loopback;
use super::settings::Settings;
use super::variables::{Variables, is_line_in};

pub(super) const CONFIG_DIR: &str = "/kafka/config";

/// Its variables, but for those whose names other programs use too, such as `PORT`.
pub(super) const VARIABLES: [&str; 7] = [
    "NODE_ROLE",
    "ZOOKEEPER_CONNECT",
    "NODE_ID",
    "BROKER_ID",
    "ADVERTISED_HOST_NAME",
    "ADVERTISED_PORT",
    "CREATE_TOPICS",
];

/// The image rewrites these lines of its settings file at every start, so what they say is stale.
/// Listeners that restrict access are not the image's work, and they stay.
pub(super) fn drop_overwritten_lines(entries: &mut Vec<Entry>, ignored: &mut IgnoredEntries) {
    let mut lines = entries.iter().filter(|entry| is_line_in(entry, CONFIG_DIR));
    let restricts = lines.any(|line| match line.name.as_str() {
        "listeners" => !list_items(&line.text).all(is_open_default),
        "listener.security.protocol.map" => {
            list_items(&line.text).any(|item| item.to_uppercase().starts_with("PLAINTEXT:S"))
        }
        _ => false,
    });
    if !restricts {
        let is_address = |key: &str| matches!(key, "listeners" | "advertised.listeners");
        entries.retain(|entry| !(is_line_in(entry, CONFIG_DIR) && is_address(&entry.name)));
    }
    for line in entries.extract_if(.., |it| is_line_in(it, CONFIG_DIR) && it.name == "log.dirs") {
        ignored.add_overwritten(line);
    }
}

/// Whether an endpoint is one that the image writes by default.
fn is_open_default(endpoint: &str) -> bool {
    let address = endpoint.strip_prefix("PLAINTEXT://").and_then(|it| it.rsplit_once(':'));
    endpoint.starts_with("CONTROLLER://") || address.is_some_and(|(host, _)| !is_loopback(host))
}

/// The image sets these keys last, so its data belongs to the id and the cluster that it chose.
pub(super) fn drop_overwritten_keys(entries: &mut Vec<Entry>, variables: &Variables) {
    let names_zookeeper = variables.get("ZOOKEEPER_CONNECT").is_some();
    entries.retain(|entry| match (entry.name.as_str(), &entry.origin) {
        (_, Origin::Override) => true,
        ("broker.id" | "node.id", _) | ("zookeeper.connect", Origin::File { .. }) => false,
        ("zookeeper.connect", _) => !names_zookeeper,
        _ => true,
    });
}

pub(super) fn fill_in(variables: &Variables, settings: &mut Settings) {
    for (key, variable) in [
        ("zookeeper.connect", "ZOOKEEPER_CONNECT"),
        ("advertised.host.name", "ADVERTISED_HOST_NAME"),
        ("advertised.port", "ADVERTISED_PORT"),
        ("host.name", "HOST_NAME"),
        ("port", "PORT"),
    ] {
        settings.fill_in_from(key, variables.get(variable));
    }
    if let Some(mut role) = variables.get("NODE_ROLE") {
        role.text = role.text.to_lowercase().replace("combined", "broker,controller");
        settings.fill_in_from("process.roles", Some(role));
    }
    if !settings.has("node.id") {
        settings.fill_in_from("broker.id", variables.get("NODE_ID").or(variables.get("BROKER_ID")));
        settings.fill_in("broker.id", "1", Origin::BuiltIn);
    }
}
