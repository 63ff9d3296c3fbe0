//! Finds the controller's listener in a node's lists of listeners.

use klamm_config::translation::list_items;
use klamm_config::{Endpoint, ListenerName, SecurityProtocol};

use crate::container::settings::Settings;

pub(super) const NAMES: &str = "controller.listener.names";

/// Nodes call each other on the first of the controller's listeners.
pub(super) fn name(settings: &Settings) -> ListenerName {
    let first = settings.text(NAMES).and_then(|names| list_items(names).next());
    ListenerName::new(first.unwrap_or("CONTROLLER"))
}

/// The controller's endpoint in a list of listeners.
pub(super) fn listed_in(settings: &Settings, key: &str) -> Option<Endpoint> {
    let name = name(settings);
    let mut endpoints = list_items(settings.text(key)?).filter_map(parse_endpoint);
    endpoints.find(|endpoint| endpoint.listener == name)
}

/// For its name, host and port alone.
pub(super) fn parse_endpoint(text: &str) -> Option<Endpoint> {
    Endpoint::parse(text, |_| Some(SecurityProtocol::Plaintext)).ok()
}
