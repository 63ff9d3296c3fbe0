//! The variables that Bitnami's start script reads itself, and that are no settings of Kafka's.

/// The prefixes of the script's keys that Klamm acts on.
const SCRIPT_KEYS: [&str; 12] = [
    "certificate.password",
    "client.passwords",
    "client.users",
    "controller.password",
    "controller.user",
    "inter.broker.password",
    "inter.broker.user",
    "tls.",
    "zookeeper.password",
    "zookeeper.protocol",
    "zookeeper.tls.",
    "zookeeper.user",
];

/// The prefixes of the script's keys that need no action. They set up the image's own clients or
/// KRaft's storage, or they are read as variables.
const UNUSED_KEYS: [&str; 11] = [
    "client.listener",
    "client.sasl.",
    "enable.kraft",
    "initial.controllers",
    "kraft.bootstrap.scram.users",
    "skip.kraft.",
    "zookeeper.bootstrap.scram.users",
    "broker.id.command",
    "controller.quorum.voters.command",
    "mounted.conf.dir",
    "node.id.command",
];

pub(in crate::container) fn is_script_key(key: &str) -> bool {
    SCRIPT_KEYS.iter().any(|start| key.starts_with(start))
}

/// Whether the `KAFKA_` variable for this key means something only to Bitnami's image.
pub(in crate::container) fn is_own_key(key: &str) -> bool {
    key.starts_with("cfg.") || is_script_key(key) || is_unused(key)
}

pub(super) fn is_unused(key: &str) -> bool {
    UNUSED_KEYS.iter().any(|start| key.starts_with(start))
}

/// Whether `NAME_FILE` names a file that holds the value of `NAME`.
pub(in crate::container) fn has_file_form(name: &str) -> bool {
    const OTHERS: [&str; 5] =
        ["CFG_SASL_ENABLED_MECHANISMS", "CLUSTER_ID", "KRAFT_CLUSTER_ID", "OPTS", "HEAP_OPTS"];
    let Some(name) = name.strip_prefix("KAFKA_") else { return false };
    let key = name.to_lowercase().replace('_', ".");
    // `KAFKA_TLS_TRUSTSTORE_FILE` is a variable of its own, and names the store itself.
    OTHERS.contains(&name)
        || is_unused(&key)
        || (is_script_key(&key) && !key.ends_with("truststore"))
}

pub(super) fn is_no(text: &str) -> bool {
    ["no", "false", "0", ""].iter().any(|word| word.eq_ignore_ascii_case(text.trim()))
}
