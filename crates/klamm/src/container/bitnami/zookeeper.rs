//! `KAFKA_ZOOKEEPER_PROTOCOL`, and the account and the stores that go with it.

use klamm_config::translation::Entry;
use klamm_config::{BrokerConfig, ConfigError, Origin, Secret, SecurityProtocol};
use klamm_security::zookeeper_access;

use super::accounts::Account;
use super::config_dir::config_file;
use crate::container::settings::{Settings, hidden};
use crate::container::variables::Variables;

const PROTOCOL: &str = "zookeeper.protocol";
const USER: &str = "zookeeper.user";
const PASSWORD: &str = "zookeeper.password";
const TLS: &str = "zookeeper.ssl.client.enable";
const KEY_STORE: &str = "zookeeper.ssl.keystore.location";
const TRUST_STORE: &str = "zookeeper.ssl.truststore.location";

/// Returns the account to log in with. `names_zookeeper` is false in KRaft, where the image does not
/// look at these keys.
pub(super) fn apply(
    script: &mut Settings,
    settings: &mut Settings,
    variables: &Variables,
    names_zookeeper: bool,
) -> Result<Option<Account>, ConfigError> {
    if !names_zookeeper {
        script.retain(|entry| ![PROTOCOL, USER, PASSWORD].contains(&entry.name.as_str()));
        return Ok(None);
    }
    let is_tls_on = |settings: &Settings| {
        settings.text(TLS).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    };
    if let Some(given) = script.get(PROTOCOL)
        && protocol_of(given)?.has_tls()
    {
        settings.fill_in(TLS, "true", given.origin.clone());
        if !is_tls_on(settings) {
            return Err(given.refuse("Set KAFKA_CFG_ZOOKEEPER_SSL_CLIENT_ENABLE=true as well"));
        }
    }
    if is_tls_on(settings) {
        add_stores(settings, variables)?;
    }
    let account = script.text(USER).zip(script.text(PASSWORD));
    Ok(account.map(|(user, password)| (user.into(), Secret::new(password))))
}

/// The broker would otherwise reach ZooKeeper with less protection than was asked for.
pub(super) fn check_login(script: &mut Settings, config: &BrokerConfig) -> Result<(), ConfigError> {
    let [protocol, user, password] = [PROTOCOL, USER, PASSWORD].map(|key| script.take(key));
    let protocol = protocol.filter(|given| protocol_of(given).is_ok_and(|it| it.has_sasl()));
    match protocol.or(user.or(password).as_ref().map(hidden)) {
        Some(demand) if zookeeper_access(config)?.sasl.is_none() => Err(demand.refuse(
            "The broker does not log in to ZooKeeper: set both KAFKA_ZOOKEEPER_USER and \
             KAFKA_ZOOKEEPER_PASSWORD, or mount a JAAS file with a Client section",
        )),
        _ => Ok(()),
    }
}

fn protocol_of(given: &Entry) -> Result<SecurityProtocol, ConfigError> {
    let name =
        if given.text.trim().eq_ignore_ascii_case("SASL") { "SASL_PLAINTEXT" } else { &given.text };
    let protocol = SecurityProtocol::parse(name);
    protocol.ok_or_else(|| given.refuse("It must be PLAINTEXT, SASL, SSL or SASL_SSL"))
}

/// Without its trust store, ZooKeeper would be taken at the word of any public authority.
fn add_stores(settings: &mut Settings, variables: &Variables) -> Result<(), ConfigError> {
    for (key, name) in [
        (KEY_STORE, "certs/zookeeper.keystore.jks"),
        (TRUST_STORE, "certs/zookeeper.truststore.jks"),
        (TRUST_STORE, "certs/zookeeper.truststore.pem"),
    ] {
        if let Some(path) = config_file(variables, name) {
            settings.fill_in(key, path.to_string_lossy(), Origin::BuiltIn);
        }
    }
    match (config_file(variables, "certs/zookeeper.keystore.key"), settings.get(TLS)) {
        (Some(key), Some(tls)) if !settings.has(KEY_STORE) => Err(tls.refuse(format!(
            "Put {key:?} and its certificate in one file, and name that in \
             KAFKA_CFG_ZOOKEEPER_SSL_KEYSTORE_LOCATION"
        ))),
        _ => Ok(()),
    }
}
