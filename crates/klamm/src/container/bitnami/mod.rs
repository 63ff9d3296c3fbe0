//! Bitnami's image.

mod accounts;
mod config_dir;
mod precedence;
mod script_keys;
mod tls;

use std::path::Path;

use klamm_config::translation::is_security;
use klamm_config::{BrokerConfig, ConfigError, SecurityProtocol};
use klamm_security::zookeeper_access;

use self::accounts::Account;
pub(super) use self::config_dir::{CONFIG_DIR, mounted_dir};
pub(super) use self::precedence::select;
use self::script_keys::is_no;
pub(super) use self::script_keys::{has_file_form, is_script_key};
use super::image::Image;
use super::settings::{Settings, hidden};
use super::variables::Variables;

const ALLOW_PLAINTEXT: &str = "ALLOW_PLAINTEXT_LISTENER";

pub(super) fn recognize(variables: &Variables, file: Option<&Path>) -> Option<Image> {
    if file == Some(&mounted_dir(variables).join("server.properties")) {
        return Some(Image::BitnamiWithFile);
    }
    let is_bitnamis = |name: &str| name.starts_with("KAFKA_CFG_") || name == ALLOW_PLAINTEXT;
    variables.names().any(is_bitnamis).then_some(Image::Bitnami)
}

/// Adds the stores and the login modules. Returns the users who need SCRAM credentials.
pub(super) fn add_security(
    script: &mut Settings,
    settings: &mut Settings,
    listening: &BrokerConfig,
    variables: &Variables,
    image: Image,
) -> Result<Vec<Account>, ConfigError> {
    tls::add_stores(script, settings, listening, variables)?;
    if image.is_bitnami() {
        accounts::find_jaas_file(settings, variables);
    }
    accounts::add(script, settings, listening, image)
}

/// Refuses the variables that ask for more protection than `config` has. `script` holds the keys
/// that nothing has acted on.
pub(super) fn check(
    mut script: Settings,
    settings: &Settings,
    config: &BrokerConfig,
    variables: &Variables,
) -> Result<(), ConfigError> {
    tls::check_client_auth(settings, config)?;
    check_zookeeper(&mut script, config)?;
    let open = config.listeners.iter().find(|it| it.protocol == SecurityProtocol::Plaintext);
    if let Some(allowed) = variables.get(ALLOW_PLAINTEXT)
        && let Some(open) = open
        && is_no(&allowed.text)
    {
        let reason =
            format!("{} is PLAINTEXT: give it SSL or SASL, or set this to yes", open.listener);
        return Err(allowed.refuse(reason));
    }
    for unknown in script.iter().filter(|entry| !is_no(&entry.text)) {
        const CAUSE: &str = "Bitnami's image has no such variable";
        if is_security(&unknown.name) || unknown.name.starts_with("zookeeper.tls.") {
            return Err(hidden(unknown).refuse(format!("{CAUSE}: correct its name, or remove it")));
        }
        tracing::warn!("Ignoring {}: {CAUSE}", unknown.origin);
    }
    Ok(())
}

/// The broker would otherwise reach ZooKeeper with less protection than was asked for.
fn check_zookeeper(script: &mut Settings, config: &BrokerConfig) -> Result<(), ConfigError> {
    let protocol = script.take("zookeeper.protocol");
    let account = [script.take("zookeeper.user"), script.take("zookeeper.password")];
    let mut wants_login = account.iter().flatten().next().map(hidden);
    if let Some(protocol) = protocol {
        let (wants_sasl, wants_tls) = match protocol.text.to_uppercase().as_str() {
            "PLAINTEXT" => (false, false),
            "SASL" => (true, false),
            "SSL" => (false, true),
            "SASL_SSL" => (true, true),
            _ => return Err(protocol.refuse("It must be PLAINTEXT, SASL, SSL or SASL_SSL")),
        };
        if wants_tls && !config.authentication().zookeeper_ssl_client_enable {
            return Err(protocol.refuse("Set KAFKA_CFG_ZOOKEEPER_SSL_CLIENT_ENABLE=true as well"));
        }
        if wants_sasl {
            wants_login = Some(protocol);
        }
    }
    match wants_login {
        Some(entry) if zookeeper_access(config)?.sasl.is_none() => Err(entry.refuse(
            "The broker does not log in to ZooKeeper: mount a JAAS file with a Client section, \
             and name it in KAFKA_OPTS",
        )),
        _ => Ok(()),
    }
}
