//! The accounts that Bitnami's variables give, as login modules and SCRAM users.

use std::path::Path;

use klamm_config::translation::Entry;
use klamm_config::{BrokerConfig, ConfigError, ListenerName, Origin, Secret};

use super::config_dir::config_file;
use crate::container::protocols::uses_sasl;
use crate::container::settings::{Settings, hidden};
use crate::container::variables::Variables;

const JAAS_FILE: &str = "klamm.jaas.file";
const MECHANISMS: &str = "sasl.enabled.mechanisms";
const CONTROLLER_ACCOUNT: [&str; 2] = ["controller.user", "controller.password"];

/// A name and its password.
pub(super) type Account = (String, Secret);

/// Files name Bitnami's own JAAS file even when none is mounted, since the image would write it.
pub(super) fn find_jaas_file(settings: &mut Settings, variables: &Variables) {
    let is_bitnamis = |path: &str| path.starts_with("/opt/bitnami/") && !Path::new(path).exists();
    let named = settings.text(JAAS_FILE);
    if named.is_none_or(is_bitnamis) {
        let name = named.and_then(|path| path.rsplit('/').next()).unwrap_or("kafka_jaas.conf");
        match config_file(variables, name) {
            Some(path) => settings.set(JAAS_FILE, path.to_string_lossy(), Origin::BuiltIn),
            None if name == "kafka_jaas.conf" => drop(settings.remove(JAAS_FILE)),
            None => {}
        }
    }
}

/// Returns the users who need SCRAM credentials.
pub(super) fn add(
    script: &mut Settings,
    settings: &mut Settings,
    listening: &BrokerConfig,
    has_mounted_file: bool,
) -> Result<Vec<Account>, ConfigError> {
    script.retain(|entry| !CONTROLLER_ACCOUNT.contains(&entry.name.as_str()));
    let given = ["client.users", "client.passwords", "inter.broker.user", "inter.broker.password"]
        .map(|key| script.take(key));
    if !uses_sasl(listening) {
        let reason = "No listener asks for a login: give one SASL_PLAINTEXT or SASL_SSL in \
                      listener.security.protocol.map, or remove the variable";
        return given
            .iter()
            .flatten()
            .next()
            .map_or(Ok(Vec::new()), |it| Err(hidden(it).refuse(reason)));
    }
    if has_mounted_file {
        // Accounts only let more clients in, so leaving them out opens nothing.
        for entry in given.iter().flatten() {
            tracing::warn!(
                "Ignoring {}: Bitnami's mounted server.properties turns the accounts off",
                entry.origin
            );
        }
        return Ok(Vec::new());
    }
    let [users, passwords, peer_user, peer_password] = given;
    let is_separator = |c: char| ",;".contains(c) || c.is_whitespace();
    let mut clients = accounts(users, passwords, is_separator, "KAFKA_CLIENT_PASSWORDS")?;
    let peer = accounts(peer_user, peer_password, |_| false, "KAFKA_INTER_BROKER_PASSWORD")?.pop();

    settings.fill_in(MECHANISMS, "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", Origin::BuiltIn);
    if !settings.has(JAAS_FILE) {
        for endpoint in listening.listeners.iter().filter(|it| it.protocol.has_sasl()) {
            let is_for_peers = endpoint.listener == listening.inter_broker_listener;
            let peer = if is_for_peers { peer.as_ref() } else { None };
            add_login_modules(settings, &endpoint.listener, &clients, peer);
        }
    }
    let is_scram = |key| settings.text(key).is_some_and(|it| it.to_uppercase().contains("SCRAM"));
    if is_scram("sasl.mechanism.inter.broker.protocol") {
        clients.extend(peer);
    }
    Ok(if is_scram(MECHANISMS) { clients } else { Vec::new() })
}

/// Adds the account with which nodes log in to the controller's listener, which is the only one of
/// `listening`.
pub(in crate::container) fn add_controller_login(
    script: &mut Settings,
    settings: &mut Settings,
    listening: &BrokerConfig,
    variables: &Variables,
) -> Result<(), ConfigError> {
    find_jaas_file(settings, variables);
    let [user, password] = CONTROLLER_ACCOUNT.map(|key| script.take(key));
    if !uses_sasl(listening)
        || settings.has(JAAS_FILE)
        || user.as_ref().or(password.as_ref()).is_none()
    {
        return Ok(());
    }
    let is_named = user.is_some();
    let mut account = accounts(user, password, |_| false, "KAFKA_CONTROLLER_PASSWORD")?.pop();
    if let Some((name, _)) = account.as_mut().filter(|_| !is_named) {
        *name = "controller_user".into();
    }
    add_login_modules(settings, &listening.inter_broker_listener, &[], account.as_ref());
    Ok(())
}

/// Bitnami's default name is kept. Its default password, which anyone knows, is not.
fn accounts(
    names: Option<Entry>,
    passwords: Option<Entry>,
    is_separator: fn(char) -> bool,
    passwords_variable: &str,
) -> Result<Vec<Account>, ConfigError> {
    let Some(blamed) = names.as_ref().or(passwords.as_ref()) else { return Ok(Vec::new()) };
    let split = |text: &str| -> Vec<String> {
        text.split(is_separator).filter(|item| !item.is_empty()).map(String::from).collect()
    };
    let users = split(names.as_ref().map_or("user", |names| &names.text));
    let secrets = split(passwords.as_ref().map_or("", |passwords| &passwords.text));
    if users.len() != secrets.len() {
        let reason = format!("{passwords_variable} must give one password for each user");
        return Err(hidden(blamed).refuse(reason));
    }
    Ok(users.into_iter().zip(secrets.iter().map(|it| Secret::new(it.as_str()))).collect())
}

/// `peer` is the account of the brokers, if they reach each other on this listener.
fn add_login_modules(
    settings: &mut Settings,
    listener: &ListenerName,
    clients: &[Account],
    peer: Option<&Account>,
) {
    let option = |name: &str, value: &str| format!(" {}={}", quoted(name), quoted(value));
    let login = peer.map(|(name, it)| option("username", name) + &option("password", it.expose()));
    let login = login.unwrap_or_default();
    let users = clients.iter().chain(peer);
    let users: String =
        users.map(|(name, it)| option(&format!("user_{name}"), it.expose())).collect();
    for (mechanism, class, options) in [
        ("plain", "plain.PlainLoginModule", format!("{login}{users}")),
        ("scram-sha-256", "scram.ScramLoginModule", login.clone()),
        ("scram-sha-512", "scram.ScramLoginModule", login.clone()),
    ] {
        if !options.is_empty() {
            let listener = listener.as_str().to_lowercase();
            let key = format!("listener.name.{listener}.{mechanism}.sasl.jaas.config");
            let module = format!("org.apache.kafka.common.security.{class} required{options};");
            settings.fill_in(&key, module, Origin::BuiltIn);
        }
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
