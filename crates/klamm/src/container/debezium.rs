//! Debezium's image, whose own variables have no prefix.

use klamm_config::Origin;
use klamm_config::translation::{Entry, list_items};

use super::ignored::IgnoredEntries;
use super::image::Image;
use super::listeners::is_loopback;
use super::settings::Settings;
use super::variables::{Variables, is_line_in};

pub(super) const CONFIG_DIR: &str = "/kafka/config";

pub(super) fn recognize(variables: &Variables) -> Option<Image> {
    let has = |name| variables.get(name).is_some();
    let is_debezium =
        has("NODE_ROLE") || (has("ZOOKEEPER_CONNECT") && !has("KAFKA_ZOOKEEPER_CONNECT"));
    is_debezium.then_some(Image::Debezium)
}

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

/// Compose files for the other images use some of these variables too.
pub(super) fn fill_in(variables: &Variables, image: Image, settings: &mut Settings) {
    settings.fill_in_from("zookeeper.connect", variables.get("ZOOKEEPER_CONNECT"));
    settings.fill_in_from("advertised.host.name", variables.get("ADVERTISED_HOST_NAME"));
    settings.fill_in_from("advertised.port", variables.get("ADVERTISED_PORT"));
    let role = variables.get("NODE_ROLE").filter(|it| !it.text.eq_ignore_ascii_case("combined"));
    settings.fill_in_from("process.roles", role);
    if !settings.has("node.id") {
        settings.fill_in_from("broker.id", variables.get("NODE_ID").or(variables.get("BROKER_ID")));
    }
    if image == Image::Debezium {
        settings.fill_in_from("host.name", variables.get("HOST_NAME"));
        settings.fill_in_from("port", variables.get("PORT"));
        if !settings.has("node.id") {
            settings.fill_in("broker.id", "1", Origin::BuiltIn);
        }
    }
}
