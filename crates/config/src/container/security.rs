//! Turns the images' ways of giving certificates and passwords into Kafka's.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Image, Translation};
use crate::key::as_variable;
use crate::sources::Entry;
use crate::{BrokerConfig, ConfigError, ListenerName, Origin, Secret};

const CONFLUENT_SECRETS: &str = "/etc/kafka/secrets";
/// Bitnami copies the first over the second.
const BITNAMI_CONFIG: [&str; 2] = ["/bitnami/kafka/config", "/opt/bitnami/kafka/config"];
const JAAS_FILE: &str = "klamm.jaas.file";
const MECHANISMS: &str = "sasl.enabled.mechanisms";

/// A name and its password.
type Account = (String, Secret);

/// Returns the users who need SCRAM credentials.
pub(super) fn complete(
    translation: &mut Translation,
    listening: &BrokerConfig,
) -> Result<Vec<Account>, ConfigError> {
    if listening.listeners.iter().any(|endpoint| endpoint.protocol.has_tls()) {
        confluent_stores(translation)?;
        bitnami_stores(translation)?;
    }
    if translation.image != Image::Bitnami {
        return Ok(Vec::new());
    }
    bitnami_jaas_file(translation);
    check_zookeeper_protocol(translation)?;
    if !listening.listeners.iter().any(|endpoint| endpoint.protocol.has_sasl()) {
        return Ok(Vec::new());
    }
    bitnami_users(translation, listening)
}

fn confluent_stores(translation: &mut Translation) -> Result<(), ConfigError> {
    for (theirs, key) in [
        ("ssl.keystore.filename", "ssl.keystore.location"),
        ("ssl.truststore.filename", "ssl.truststore.location"),
        ("ssl.keystore.credentials", "ssl.keystore.password"),
        ("ssl.truststore.credentials", "ssl.truststore.password"),
        ("ssl.key.credentials", "ssl.key.password"),
    ] {
        let Some(file) = translation.take(theirs) else { continue };
        let path = format!("{CONFLUENT_SECRETS}/{}", file.text);
        if Path::new(&path).exists() || !translation.has(key) {
            let text = if key.ends_with("password") { read(&file, &path)? } else { path };
            translation.set(key, text, file.origin);
        }
    }
    Ok(())
}

fn bitnami_stores(translation: &mut Translation) -> Result<(), ConfigError> {
    let is_pem = translation.text("tls.type").is_some_and(|it| it.eq_ignore_ascii_case("PEM"));
    let ending = if is_pem { "pem" } else { "jks" };
    let Some(keys) = bitnami_file(&format!("certs/kafka.keystore.{ending}")) else { return Ok(()) };
    let trusted = translation.text("tls.truststore.file").map(PathBuf::from);
    let trusted = trusted.or_else(|| bitnami_file(&format!("certs/kafka.truststore.{ending}")));
    let trusted = trusted.unwrap_or(keys.with_file_name(format!("kafka.truststore.{ending}")));
    let mut settings = vec![("ssl.truststore.location", trusted.to_string_lossy().into_owned())];
    let mut protected =
        &["ssl.key.password", "ssl.keystore.password", "ssl.truststore.password"][..];
    if let Some(kind) = translation.get("tls.type").filter(|_| is_pem) {
        protected = &protected[..1];
        settings.extend([
            ("ssl.keystore.type", "PEM".into()),
            ("ssl.truststore.type", "PEM".into()),
            ("ssl.keystore.certificate.chain", read(kind, &keys)?),
            ("ssl.keystore.key", read(kind, keys.with_extension("key"))?),
        ]);
    } else {
        settings.push(("ssl.keystore.location", keys.to_string_lossy().into_owned()));
    }
    if let Some(password) = bitnami_secret(translation, "certificate.password")? {
        settings.extend(protected.iter().map(|key| (*key, password.text.clone())));
    }
    settings.push(("ssl.client.auth", "required".into()));
    for (key, text) in settings {
        translation.fill_in(key, text, Origin::BuiltIn);
    }
    if let Some(demand) = translation.take("tls.client.auth") {
        translation.set("ssl.client.auth", demand.text, demand.origin);
    }
    Ok(())
}

/// Files name Bitnami's own JAAS file even when none is mounted, since the image would write it.
fn bitnami_jaas_file(translation: &mut Translation) {
    let is_bitnamis = |path: &str| path.starts_with("/opt/bitnami/") && !Path::new(path).exists();
    let named = translation.text(JAAS_FILE);
    if named.is_none_or(is_bitnamis) {
        let name = named.and_then(|path| path.rsplit('/').next()).unwrap_or("kafka_jaas.conf");
        match bitnami_file(name) {
            Some(path) => translation.set(JAAS_FILE, path.to_string_lossy(), Origin::BuiltIn),
            None if name == "kafka_jaas.conf" => drop(translation.take(JAAS_FILE)),
            None => {}
        }
    }
}

/// The broker would otherwise reach ZooKeeper with less protection than was asked for.
fn check_zookeeper_protocol(translation: &Translation) -> Result<(), ConfigError> {
    let Some(protocol) = translation.get("zookeeper.protocol") else { return Ok(()) };
    let lacks = |part, key| protocol.text.to_uppercase().contains(part) && !translation.has(key);
    if lacks("SASL", JAAS_FILE) {
        Err(protocol.refuse("Mount a JAAS file with a Client section, and name it in KAFKA_OPTS"))
    } else if lacks("SSL", "zookeeper.ssl.client.enable") {
        Err(protocol.refuse("Set zookeeper.ssl.client.enable and the zookeeper.ssl stores"))
    } else {
        Ok(())
    }
}

fn bitnami_users(
    translation: &mut Translation,
    listening: &BrokerConfig,
) -> Result<Vec<Account>, ConfigError> {
    translation.fill_in(MECHANISMS, "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", Origin::BuiltIn);
    let mut clients = accounts(translation, "client.users", "client.passwords")?;
    let peer = accounts(translation, "inter.broker.user", "inter.broker.password")?.pop();
    if !translation.has(JAAS_FILE) {
        for endpoint in listening.listeners.iter().filter(|it| it.protocol.has_sasl()) {
            let peer =
                peer.as_ref().filter(|_| endpoint.listener == listening.inter_broker_listener);
            add_login_modules(translation, &endpoint.listener, &clients, peer);
        }
    }
    let is_scram =
        |key| translation.text(key).is_some_and(|it| it.to_uppercase().contains("SCRAM"));
    clients.extend(peer.filter(|_| is_scram("sasl.mechanism.inter.broker.protocol")));
    Ok(if is_scram(MECHANISMS) { clients } else { Vec::new() })
}

/// Bitnami's default name is kept. Its default password, which anyone knows, is not.
fn accounts(
    translation: &Translation,
    names_key: &str,
    passwords_key: &str,
) -> Result<Vec<Account>, ConfigError> {
    let names = bitnami_secret(translation, names_key)?;
    let passwords = bitnami_secret(translation, passwords_key)?;
    let Some(blamed) = names.as_ref().or(passwords.as_ref()) else { return Ok(Vec::new()) };
    let split = |text: &str| -> Vec<String> {
        let is_separator =
            |c: char| names_key.ends_with('s') && (",;".contains(c) || c.is_whitespace());
        text.split(is_separator).filter(|item| !item.is_empty()).map(String::from).collect()
    };
    let users = split(names.as_ref().map_or("user", |names| &names.text));
    let secrets = split(passwords.as_ref().map_or("", |passwords| &passwords.text));
    if users.len() != secrets.len() {
        let variable = format!("KAFKA_{}", passwords_key.to_uppercase().replace('.', "_"));
        let hidden = Entry { text: "[hidden]".into(), ..blamed.clone() };
        return Err(hidden.refuse(format!("{variable} must give one password for each user")));
    }
    Ok(users.into_iter().zip(secrets.iter().map(|it| Secret::new(it.as_str()))).collect())
}

/// `peer` is the account of the brokers, if they reach each other on this listener.
fn add_login_modules(
    translation: &mut Translation,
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
        let listener = listener.as_str().to_lowercase();
        let key = format!("listener.name.{listener}.{mechanism}.sasl.jaas.config");
        let is_given = translation.entries.keys().any(|it| as_variable(it) == as_variable(&key));
        if !is_given && !options.is_empty() {
            let module = format!("org.apache.kafka.common.security.{class} required{options};");
            translation.set(&key, module, Origin::BuiltIn);
        }
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn bitnami_file(name: &str) -> Option<PathBuf> {
    BITNAMI_CONFIG.iter().map(|dir| Path::new(dir).join(name)).find(|path| path.exists())
}

/// A variable of Bitnami's, or the content of the file that its `_FILE` form names.
fn bitnami_secret(translation: &Translation, key: &str) -> Result<Option<Entry>, ConfigError> {
    match translation.get(&format!("{key}.file")) {
        Some(file) => Ok(Some(Entry { text: read(file, file.text.trim())?, ..file.clone() })),
        None => {
            Ok(translation.get(key).map(|it| Entry { text: it.text.trim().into(), ..it.clone() }))
        }
    }
}

fn read(blamed: &Entry, path: impl AsRef<Path>) -> Result<String, ConfigError> {
    let path = path.as_ref();
    let text = fs::read_to_string(path);
    let text = text.map_err(|error| blamed.refuse(format!("Cannot read {path:?}: {error}")))?;
    Ok(text.trim().into())
}
