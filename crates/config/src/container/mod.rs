//! Translates what the Confluent, Apache, Bitnami, wurstmeister and Debezium images take into
//! Kafka's own settings. Nothing outside this module knows of those images' variables and paths.

mod data;
mod listeners;
mod preset;
mod security;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use preset::{Preset, PresetTopic};

use crate::setting::Kind;
use crate::sources::{Entry, key_of, resolve};
use crate::table::BROKER;
use crate::{BrokerConfig, ConfigError, Origin, Sources, UnknownKey};

/// Where a settings file may be mounted, and the keys that its image overwrites at every start.
const FILES: [(&str, &[&str]); 5] = [
    ("/mnt/shared/config/server.properties", &[]),
    ("/bitnami/kafka/config/server.properties", &[]),
    ("/opt/bitnami/kafka/config/server.properties", &[]),
    ("/opt/kafka/config/server.properties", &["log.dirs", "broker.id"]),
    ("/kafka/config/server.properties", &["log.dirs", "listeners", "advertised.listeners"]),
];

/// Variables without a prefix, and the keys that they fill in.
const UNPREFIXED: [(&str, &str); 5] = [
    ("ZOOKEEPER_CONNECT", "zookeeper.connect"),
    ("ADVERTISED_HOST_NAME", "advertised.host.name"),
    ("ADVERTISED_PORT", "advertised.port"),
    ("CREATE_TOPICS", "create.topics"),
    ("CLUSTER_ID", "cluster.id"),
];

/// wurstmeister's shell commands, and the keys that their output fills in.
const COMMANDS: [(&str, &str); 4] = [
    ("HOSTNAME_COMMAND", "advertised.host.name"),
    ("PORT_COMMAND", "advertised.port"),
    ("BROKER_ID_COMMAND", "broker.id"),
    ("RACK_COMMAND", "broker.rack"),
];

/// The starts of keys that steer an image's scripts. Once translated, they are no settings.
const FOR_THE_SCRIPTS: &[&str] = &[
    "certificate.password",
    "client.listener.name",
    "client.passwords",
    "client.sasl.",
    "client.users",
    "controller.password",
    "controller.user",
    "enable.kraft",
    "inter.broker.password",
    "inter.broker.user",
    "skip.kraft.",
    "ssl.key.credentials",
    "ssl.keystore.credentials",
    "ssl.keystore.filename",
    "ssl.truststore.credentials",
    "ssl.truststore.filename",
    "tls.",
    "zookeeper.password",
    "zookeeper.protocol",
    "zookeeper.tls.",
    "zookeeper.user",
];

/// The images whose defaults differ, as their variables give them away.
#[derive(Clone, Copy, PartialEq)]
enum Image {
    Bitnami,
    Debezium,
    Other,
}

/// The settings so far, each with the variable or file that an error should name.
struct Translation {
    image: Image,
    variables: BTreeMap<String, String>,
    entries: BTreeMap<String, Entry>,
}

impl Sources {
    /// As [`Self::load`], for a container that was set up for one of Kafka's images.
    pub fn load_in_container(
        self,
        mut warn: impl FnMut(UnknownKey),
    ) -> Result<BrokerConfig, ConfigError> {
        let mut translation = Translation::of(self)?;
        translation.run_commands()?;
        translation.fill_in_unprefixed();
        let mut preset = Preset::take_from(&mut translation)?;
        listeners::complete(&mut translation);
        data::choose(&mut translation)?;
        // What the images do for TLS and SASL depends on the listeners, so those come first.
        let listening = translation.resolve(&mut warn)?;
        preset.users = security::complete(&mut translation, &listening)?;
        Ok(BrokerConfig { preset, ..translation.resolve(|_| ())? })
    }
}

impl Translation {
    fn of(sources: Sources) -> Result<Self, ConfigError> {
        let Sources { file, variables, overrides } = sources;
        let mounted = FILES.iter().find(|(path, _)| file.is_none() && Path::new(path).is_file());
        let file = file.or(mounted.map(|(path, _)| PathBuf::from(path)));
        let variables = variables.into_iter().map(|(name, text)| (name.trim().into(), text));
        let sources = Sources { file, variables: variables.collect(), overrides };

        let is_overwritten = |entry: &Entry| {
            matches!(entry.origin, Origin::File { .. })
                && mounted.is_some_and(|(_, keys)| keys.contains(&entry.name.as_str()))
        };
        let mut entries = sources.entries(&[])?;
        entries.retain(|entry| !is_overwritten(entry));
        entries
            .sort_by_key(|entry| (entry.origin == Origin::Override, bitnami_key(entry).is_some()));
        let is_bitnami = entries.iter().any(|entry| bitnami_key(entry).is_some())
            || sources.variables.contains_key("ALLOW_PLAINTEXT_LISTENER");
        let entries = (entries.into_iter())
            .map(|entry| Entry { name: bitnami_key(&entry).unwrap_or(entry.name), ..entry })
            .filter(|entry| !is_left_blank(entry))
            .map(|entry| (entry.name.clone(), entry));
        let image = if is_bitnami { Image::Bitnami } else { Image::Other };
        Ok(Self { image, entries: entries.collect(), variables: sources.variables })
    }

    /// A command's output also replaces `_{NAME}` in any value.
    fn run_commands(&mut self) -> Result<(), ConfigError> {
        for (variable, key) in COMMANDS {
            let Some(command) = self.variable(variable) else { continue };
            let mark = format!("_{{{variable}}}");
            if self.has(key) && !self.entries.values().any(|entry| entry.text.contains(&mark)) {
                continue;
            }
            let output = output_of(&command.text).map_err(|reason| command.refuse(reason))?;
            for entry in self.entries.values_mut() {
                entry.text = entry.text.replace(&mark, &output);
            }
            self.fill_in(key, output, command.origin);
        }
        Ok(())
    }

    fn fill_in_unprefixed(&mut self) {
        let from_variable = |entry: &Entry| !matches!(entry.origin, Origin::File { .. });
        let is_prefixed = self.get("zookeeper.connect").is_some_and(from_variable);
        let role = self.variable("NODE_ROLE");
        if role.is_some() || (self.variable("ZOOKEEPER_CONNECT").is_some() && !is_prefixed) {
            self.image = Image::Debezium;
            // That image overwrites these, so its data belongs to the id that it chose.
            let is_overwritten =
                |key: &str| matches!(key, "broker.id" | "node.id" | "zookeeper.connect");
            self.entries.retain(|key, it| it.origin == Origin::Override || !is_overwritten(key));
            self.fill_in_from([("HOST_NAME", "host.name"), ("PORT", "port")]);
        }
        self.fill_in_from(UNPREFIXED);
        if let Some(role) = role.filter(|role| !role.text.eq_ignore_ascii_case("combined")) {
            self.fill_in("process.roles", role.text, role.origin);
        }
        if !self.has("node.id") {
            self.fill_in_from([("NODE_ID", "broker.id"), ("BROKER_ID", "broker.id")]);
            if self.image == Image::Debezium {
                self.fill_in("broker.id", "1", Origin::BuiltIn);
            }
        }
    }

    fn resolve(&self, warn: impl FnMut(UnknownKey)) -> Result<BrokerConfig, ConfigError> {
        let is_setting = |it: &&Entry| !FOR_THE_SCRIPTS.iter().any(|key| it.name.starts_with(key));
        resolve(self.entries.values().filter(is_setting), warn)
    }

    fn variable(&self, name: &str) -> Option<Entry> {
        let text = self.variables.get(name).map(|text| text.trim()).filter(|it| !it.is_empty())?;
        Some(Entry { name: name.into(), text: text.into(), origin: Origin::Variable(name.into()) })
    }

    fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key).filter(|entry| !entry.text.trim().is_empty())
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(|entry| entry.text.trim())
    }

    fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    fn take(&mut self, key: &str) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        Some(Entry { text: entry.text.trim().into(), ..entry }).filter(|it| !it.text.is_empty())
    }

    fn set(&mut self, key: &str, text: impl Into<String>, origin: Origin) {
        self.entries.insert(key.into(), Entry { name: key.into(), text: text.into(), origin });
    }

    fn fill_in(&mut self, key: &str, text: impl Into<String>, origin: Origin) {
        if !self.has(key) {
            self.set(key, text, origin);
        }
    }

    fn fill_in_from<const N: usize>(&mut self, variables: [(&str, &str); N]) {
        for (name, key) in variables {
            if let Some(variable) = self.variable(name) {
                self.fill_in(key, variable.text, variable.origin);
            }
        }
    }
}

/// The key that a `KAFKA_CFG_` variable sets.
fn bitnami_key(entry: &Entry) -> Option<String> {
    let Origin::Variable(variable) = &entry.origin else { return None };
    key_of(&format!("KAFKA_{}", variable.strip_prefix("KAFKA_CFG_")?))
}

/// Compose turns an unset `${NAME}` into an empty value, which only some settings can mean.
fn is_left_blank(entry: &Entry) -> bool {
    const PLACES: [&str; 4] = ["log.dir", "log.dirs", "listeners", "advertised.listeners"];
    let can_be_empty = BROKER.get(&entry.name).is_none_or(|setting| {
        let is_text = matches!(setting.kind, Kind::String | Kind::List);
        is_text && setting.parse("").is_ok() && !PLACES.contains(&setting.name)
    });
    entry.text.trim().is_empty() && !can_be_empty
}

fn output_of(command: &str) -> Result<String, String> {
    let ran = Command::new("bash").args(["-c", command]).stderr(Stdio::inherit()).output();
    let ran = ran.map_err(|error| format!("Cannot run bash: {error}"))?;
    let output = String::from_utf8_lossy(&ran.stdout).trim().to_owned();
    if !ran.status.success() || output.is_empty() {
        return Err("The command failed or printed nothing: give the value itself".into());
    }
    Ok(output)
}
