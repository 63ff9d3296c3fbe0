//! Which variables Bitnami's image takes as settings, and which of two wins.

use klamm_config::Origin;
use klamm_config::translation::{Entry, identity, key_of};

use super::script_keys::{is_no, is_script_key, is_unused};
use crate::container::ignored::IgnoredEntries;
use crate::container::variables::variable_of;

/// The settings that the image also takes as `KAFKA_X`, which then wins over `KAFKA_CFG_X`.
const ALIASED: [&str; 32] = [
    "advertised.listeners",
    "auto.create.topics.enable",
    "broker.id",
    "controller.quorum.voters",
    "default.replication.factor",
    "delete.topic.enable",
    "inter.broker.listener.name",
    "listener.security.protocol.map",
    "listeners",
    "log.dirs",
    "log.flush.interval.messages",
    "log.flush.interval.ms",
    "log.message.format.version",
    "log.retention.bytes",
    "log.retention.hours",
    "log.segment.bytes",
    "message.max.bytes",
    "node.id",
    "num.io.threads",
    "num.network.threads",
    "num.partitions",
    "num.recovery.threads.per.data.dir",
    "offsets.topic.replication.factor",
    "process.roles",
    "socket.receive.buffer.bytes",
    "socket.request.max.bytes",
    "socket.send.buffer.bytes",
    "ssl.endpoint.identification.algorithm",
    "transaction.state.log.min.isr",
    "transaction.state.log.replication.factor",
    "zookeeper.connect",
    "zookeeper.connection.timeout.ms",
];

/// Aliases that are not spelled as what they stand for.
const OLD_NAMES: [(&str, &str); 6] = [
    ("logs.dirs", "log.dirs"),
    ("segment.bytes", "log.segment.bytes"),
    ("max.message.bytes", "message.max.bytes"),
    ("zookeeper.connect.timeout.ms", "zookeeper.connection.timeout.ms"),
    ("broker.user", "client.users"),
    ("broker.password", "client.passwords"),
];

const VERIFY_HOST_NAME: &str = "zookeeper.tls.verify.hostname";

/// The script's keys that each stand for one setting.
const SHORTHANDS: [(&str, &str); 7] = [
    (VERIFY_HOST_NAME, "zookeeper.ssl.endpoint.identification.algorithm"),
    ("tls.client.auth", "ssl.client.auth"),
    ("tls.truststore.file", "ssl.truststore.location"),
    ("zookeeper.tls.keystore.password", "zookeeper.ssl.keystore.password"),
    ("zookeeper.tls.truststore.file", "zookeeper.ssl.truststore.location"),
    ("zookeeper.tls.truststore.password", "zookeeper.ssl.truststore.password"),
    ("zookeeper.tls.type", "zookeeper.ssl.truststore.type"),
];

/// The starts of keys that a mounted file leaves on, since no file could set them for the image.
const ALWAYS_ON: [&str; 3] = ["klamm.", "cluster.id", "kraft.cluster.id"];

/// A later one wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The JVM's options, and then the settings file.
    File,
    /// An alias that is left empty, and so must not undo `KAFKA_CFG_X`.
    EmptyAlias,
    Shorthand,
    /// `KAFKA_X`.
    Plain,
    /// `KAFKA_CFG_X`.
    Cfg,
    OldName,
    Alias,
    Override,
}

/// The entries that count, under Kafka's keys, the one that wins last.
pub(in crate::container) fn select(
    entries: Vec<Entry>,
    has_mounted_file: bool,
    ignored: &mut IgnoredEntries,
) -> Vec<Entry> {
    let mut ranked: Vec<_> = entries.into_iter().filter_map(rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut selected: Vec<Entry> = Vec::new();
    for (rank, entry) in ranked {
        let Some(variable) = variable_of(&entry).map(String::from) else {
            selected.push(entry);
            continue;
        };
        // The script's own keys are checked where they are acted on.
        let is_setting = !is_script_key(&entry.name)
            && !ALWAYS_ON.iter().any(|start| entry.name.starts_with(start));
        if is_setting && has_mounted_file {
            let remedy = format!("set {} in that file", entry.name);
            ignored.add(
                entry,
                "Bitnami's mounted server.properties turns the variables off",
                remedy,
            );
        } else if is_setting && rank == Rank::Plain {
            let remedy = format!("rename it to {}", variable.replacen("KAFKA_", "KAFKA_CFG_", 1));
            ignored.add_misnamed(entry, remedy);
        } else {
            let is_rival = |earlier: &mut Entry| {
                variable_of(earlier).is_some() && identity(&earlier.name) == identity(&entry.name)
            };
            if is_setting && !entry.text.trim().is_empty() {
                for loser in selected.extract_if(.., is_rival) {
                    let remedy = format!("give {variable} its value");
                    ignored.add(loser, format!("{variable} wins over it"), remedy);
                }
            }
            selected.push(entry);
        }
    }
    selected
}

/// One of this image's variables under the key that it sets. `None` if it asks for nothing.
pub(in crate::container) fn as_setting(entry: Entry) -> Option<Entry> {
    Some(rank(entry)?.1)
}

/// The entry under the key that it sets. `None` if it asks for nothing.
fn rank(entry: Entry) -> Option<(Rank, Entry)> {
    let (rank, name) = match variable_of(&entry) {
        None if entry.origin == Origin::Override => (Rank::Override, entry.name.clone()),
        None => (Rank::File, entry.name.clone()),
        Some(_) => rank_of_variable(&entry)?,
    };
    let Some(setting) = setting_behind(&name) else {
        return (!is_unused(&name)).then_some((rank, Entry { name, ..entry }));
    };
    let text = match entry.text.trim() {
        "" => return None,
        // The image only ever turns this check on, which is also Kafka's default.
        text if name == VERIFY_HOST_NAME && is_no(text) => return None,
        _ if name == VERIFY_HOST_NAME => "HTTPS".into(),
        text => text.into(),
    };
    let rank = if variable_of(&entry).is_some() { Rank::Shorthand } else { rank };
    Some((rank, Entry { name: setting, text, origin: entry.origin }))
}

/// With the key that the variable stands for. `None` if it is for the JVM.
fn rank_of_variable(entry: &Entry) -> Option<(Rank, String)> {
    let key = entry.name.as_str();
    if let Some(rest) = key.strip_prefix("cfg.") {
        // Some of Kafka's keys have capitals, which only `key_of` knows.
        let variable = rest.replace('_', "__").replace('-', "___").replace('.', "_");
        return Some((Rank::Cfg, key_of(&format!("KAFKA_{}", variable.to_uppercase()))?));
    }
    let old_name = OLD_NAMES.iter().find(|(name, _)| *name == key);
    let (rank, key) = match old_name {
        Some((_, key)) => (Rank::OldName, *key),
        None if ALIASED.contains(&key) => (Rank::Alias, key),
        None => return Some((Rank::Plain, key.into())),
    };
    Some((if entry.text.trim().is_empty() { Rank::EmptyAlias } else { rank }, key.into()))
}

/// The setting that one of the script's keys is a shorthand for.
fn setting_behind(key: &str) -> Option<String> {
    if let Some((_, setting)) = SHORTHANDS.iter().find(|(shorthand, _)| *shorthand == key) {
        return Some((*setting).into());
    }
    let listener = key.strip_prefix("tls.")?.strip_suffix(".client.auth")?;
    Some(format!("listener.name.{}.ssl.client.auth", listener.replace('.', "_")))
}
