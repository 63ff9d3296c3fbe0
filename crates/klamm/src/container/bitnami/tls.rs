//! The certificates in Bitnami's `config/certs`, and the variables that go with them.

use std::path::Path;

use klamm_config::translation::Entry;
use klamm_config::{BrokerConfig, ConfigError, Origin};

use super::config_dir::{CONFIG_DIR, config_file};
use crate::container::protocols::uses_tls;
use crate::container::settings::Settings;
use crate::container::variables::{Variables, read, variable_of};

const CLIENT_AUTH: &str = "ssl.client.auth";

pub(in crate::container) fn add_stores(
    script: &mut Settings,
    settings: &mut Settings,
    listening: &BrokerConfig,
    variables: &Variables,
) -> Result<(), ConfigError> {
    settings.edit_texts(|entry| mounted_store(entry, variables));
    let (format, password) = (script.take("tls.type"), script.take("certificate.password"));
    if !uses_tls(listening) {
        return Ok(());
    }
    let store = |name: &str| config_file(variables, format!("certs/kafka.{name}"));
    if store("keystore.jks").or(store("keystore.pem")).is_some() {
        settings.fill_in(CLIENT_AUTH, "required", Origin::BuiltIn);
    }
    let pem = format.clone().filter(|format| format.text.eq_ignore_ascii_case("PEM"));
    let ending = if pem.is_some() { "pem" } else { "jks" };
    let has_keys = settings.has("ssl.keystore.location") || settings.has("ssl.keystore.key");
    let keys = store(&format!("keystore.{ending}"));
    match (&keys, &pem) {
        (Some(keys), Some(pem)) if !has_keys => {
            settings.fill_in("ssl.keystore.certificate.chain", read(pem, keys)?, Origin::BuiltIn);
            settings.set(
                "ssl.keystore.key",
                read(pem, keys.with_extension("key"))?,
                Origin::BuiltIn,
            );
        }
        (Some(keys), None) if !has_keys => {
            settings.set("ssl.keystore.location", keys.to_string_lossy(), Origin::BuiltIn);
        }
        _ => {}
    }
    // Beside the image's key store, a missing trust store is an error that names its place.
    let beside_keys = keys.map(|keys| keys.with_file_name(format!("kafka.truststore.{ending}")));
    if let Some(trusted) = store(&format!("truststore.{ending}")).or(beside_keys)
        && !settings.has("ssl.truststore.certificates")
    {
        settings.fill_in("ssl.truststore.location", trusted.to_string_lossy(), Origin::BuiltIn);
    }
    settings.fill_in_from("ssl.keystore.type", format.clone());
    settings.fill_in_from("ssl.truststore.type", format);
    settings.fill_in_from("ssl.key.password", password.clone());
    if pem.is_none() {
        settings.fill_in_from("ssl.keystore.password", password.clone());
        settings.fill_in_from("ssl.truststore.password", password);
    }
    Ok(())
}

/// Settings name a store where the image would have copied it to, and not where it is mounted.
fn mounted_store(entry: &Entry, variables: &Variables) -> Option<String> {
    let name = Path::new(entry.text.trim()).strip_prefix(CONFIG_DIR).ok()?;
    let path = config_file(variables, name).filter(|_| entry.name.ends_with("store.location"))?;
    Some(path.to_string_lossy().into())
}

/// Refuses a `KAFKA_TLS_CLIENT_AUTH` that asks for certificates where there is no TLS.
pub(super) fn check_client_auth(
    settings: &Settings,
    config: &BrokerConfig,
) -> Result<(), ConfigError> {
    if let Some(entry) = settings.get(CLIENT_AUTH)
        && variable_of(entry).is_some_and(|name| name.starts_with("KAFKA_TLS_"))
        && config.authentication().ssl_client_auth != "none"
        && !uses_tls(config)
    {
        return Err(entry.refuse(
            "No listener has TLS: give one SSL in KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP, or \
             remove the variable",
        ));
    }
    Ok(())
}
