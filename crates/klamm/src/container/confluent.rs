//! Confluent's image, and Apache's, which takes the same variables.

use std::path::Path;

use klamm_config::translation::Entry;
use klamm_config::{BrokerConfig, ConfigError};

use super::protocols::uses_tls;
use super::settings::Settings;
use super::variables::read;

pub(super) const CONFIG_DIR: &str = "/mnt/shared/config";
const SECRETS_DIR: &str = "/etc/kafka/secrets";

/// The keys that name a file among the secrets, and the settings that they stand for.
const SECRETS: [(&str, &str); 5] = [
    ("ssl.keystore.filename", "ssl.keystore.location"),
    ("ssl.truststore.filename", "ssl.truststore.location"),
    ("ssl.keystore.credentials", "ssl.keystore.password"),
    ("ssl.truststore.credentials", "ssl.truststore.password"),
    ("ssl.key.credentials", "ssl.key.password"),
];

pub(super) fn is_script_key(key: &str) -> bool {
    SECRETS.iter().any(|(script_key, _)| *script_key == key)
}

/// Confluent's own example also gives these keys for one listener, which its image does not act on.
/// That is harmless where the listener has the setting itself.
pub(super) fn drop_listeners_secrets(entries: &mut Vec<Entry>) {
    let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
    entries.retain(|entry| {
        !SECRETS.iter().any(|(script_key, key)| {
            let prefix = entry.name.strip_suffix(script_key);
            let Some(prefix) = prefix.filter(|it| it.starts_with("listener.name.")) else {
                return false;
            };
            key.ends_with("password") || names.contains(&format!("{prefix}{key}"))
        })
    });
}

/// A secret wins over the setting that it stands for, unless its file is missing.
pub(super) fn add_stores(
    script: &mut Settings,
    settings: &mut Settings,
    listening: &BrokerConfig,
) -> Result<(), ConfigError> {
    for (script_key, key) in SECRETS {
        let Some(file) = script.take(script_key) else { continue };
        let path = format!("{SECRETS_DIR}/{}", file.text);
        let wins =
            !settings.is_overridden(key) && (Path::new(&path).exists() || !settings.has(key));
        if wins && uses_tls(listening) {
            let text = if key.ends_with("password") { read(&file, &path)? } else { path };
            settings.set(key, text, file.origin);
        }
    }
    Ok(())
}
