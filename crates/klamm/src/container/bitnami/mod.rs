//! Bitnami's image.

mod accounts;
mod config_dir;
mod precedence;
mod script_keys;
mod tls;
mod zookeeper;

use klamm_config::translation::is_security;
use klamm_config::{BrokerConfig, ConfigError, Preset, SecurityProtocol};

pub(super) use self::accounts::add_controller_login;
pub(super) use self::config_dir::{CONFIG_DIR, mounted_dir};
pub(super) use self::precedence::{as_setting, select};
use self::script_keys::is_no;
pub(super) use self::script_keys::{has_file_form, is_own_key, is_script_key};
pub(super) use self::tls::add_stores;
use super::settings::{Settings, hidden};
use super::variables::Variables;

pub(super) const ALLOW_PLAINTEXT: &str = "ALLOW_PLAINTEXT_LISTENER";

/// What decides which of Bitnami's logins apply.
pub(super) struct Container<'a> {
    pub(super) variables: &'a Variables,
    pub(super) has_mounted_file: bool,
    pub(super) names_zookeeper: bool,
}

/// Adds the accounts of the listeners, and the way to ZooKeeper.
pub(super) fn add_logins(
    container: &Container<'_>,
    script: &mut Settings,
    settings: &mut Settings,
    listening: &BrokerConfig,
    preset: &mut Preset,
) -> Result<(), ConfigError> {
    let Container { variables, has_mounted_file, names_zookeeper } = *container;
    accounts::find_jaas_file(settings, variables);
    preset.users = accounts::add(script, settings, listening, has_mounted_file)?;
    preset.zookeeper_account = zookeeper::apply(script, settings, variables, names_zookeeper)?;
    Ok(())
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
    zookeeper::check_login(&mut script, config)?;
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
