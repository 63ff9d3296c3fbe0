//! The settings of a KRaft node that is only a controller, as far as its import needs them.

use std::collections::BTreeMap;

use klamm_config::translation::{Entry, identity, resolve};
use klamm_config::{BrokerConfig, ConfigError, Origin};

/// The keys of a controller's settings that matter to an import, and the beginnings of more.
const CONTROLLER_KEYS: [&str; 12] = [
    "broker.id",
    "node.id",
    "log.dir",
    "metadata.log.dir",
    "zookeeper.",
    "klamm.zookeeper.",
    "klamm.jaas.",
    "klamm.default.truststore.",
    "password.encoder.",
    "klamm.ignored.stored.settings",
    "config.providers",
    "klamm.allowed.config.providers",
];

/// The settings to import with on a node that is only a controller, whose own are no broker's.
pub(crate) fn controller_config<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    variables: &BTreeMap<String, String>,
) -> Result<BrokerConfig, ConfigError> {
    let matters = |entry: &&Entry| {
        let key = identity(&entry.name);
        CONTROLLER_KEYS.iter().any(|start| key.starts_with(start))
    };
    let mut entries = Vec::from_iter(entries.filter(matters).cloned());
    // Its id is never registered, so it may be a reserved one.
    let (name, text) = ("reserved.broker.max.id".into(), i32::MAX.to_string());
    entries.push(Entry { name, text, origin: Origin::Override });
    resolve(entries.iter(), variables, |_| ())
}
