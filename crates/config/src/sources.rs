//! Gathers a broker's settings from its file, its environment and its command line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use crate::error::excerpt;
use crate::table::{BROKER, REFUSED, TOPIC, is_known};
use crate::{BrokerConfig, ConfigError, Origin, http, jvm, key};

/// Stands in for a file. It sets `log.dir`, so that either that key or `log.dirs` replaces it.
const BUILT_IN: [(&str, &str); 3] = [
    ("listeners", "PLAINTEXT://localhost:9092"),
    ("log.dir", "./klamm-data"),
    (http::LISTENER, "127.0.0.1:8048"),
];

const JVM_OPTIONS: &str = "KAFKA_OPTS";

/// Everything that the operator gave. A later field wins over an earlier one.
#[derive(Default)]
pub struct Sources {
    /// A `server.properties`. Without one, the broker is reachable only from this machine.
    pub file: Option<PathBuf>,
    /// The whole environment, of which the `KAFKA_*` variables count.
    pub variables: BTreeMap<String, String>,
    pub overrides: Vec<(String, String)>,
}

/// One key as one source gives it.
#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub text: String,
    pub origin: Origin,
}

impl Entry {
    /// Quotes the text, so it is not for a secret.
    pub fn refuse(&self, reason: impl Into<String>) -> ConfigError {
        let (key, value) = (excerpt(&self.name), excerpt(self.text.trim()));
        ConfigError::Invalid {
            key,
            value,
            origin: Some(self.origin.clone()),
            reason: reason.into(),
        }
    }
}

impl Sources {
    /// Calls `warn` once for each unknown key, even if it then fails: a misspelling may be why.
    pub fn load(&self, warn: impl FnMut(UnknownKey)) -> Result<BrokerConfig, ConfigError> {
        resolve(self.entries(&BUILT_IN)?.iter(), warn)
    }

    /// In the order of their sources, the one that wins last. `built_in` stands in for a missing file.
    pub fn entries(&self, built_in: &[(&str, &str)]) -> Result<Vec<Entry>, ConfigError> {
        let entry = |name: &str, text: &str, origin| Entry {
            name: name.trim().into(),
            text: text.into(),
            origin,
        };
        let options = self.variables.get(JVM_OPTIONS).map_or("", String::as_str);
        let mut entries: Vec<_> = (jvm::settings(options).iter())
            .map(|(name, text)| entry(name, text, Origin::Variable(JVM_OPTIONS.into())))
            .collect();
        entries.extend(match &self.file {
            Some(path) => read_file(path)
                .map_err(|reason| ConfigError::UnreadableFile { path: path.clone(), reason })?,
            None => {
                built_in.iter().map(|(name, text)| entry(name, text, Origin::BuiltIn)).collect()
            }
        });
        entries.extend(self.variables.iter().filter_map(|(variable, text)| {
            Some(entry(&key_of(variable)?, text, Origin::Variable(variable.clone())))
        }));
        entries
            .extend(self.overrides.iter().map(|(name, text)| entry(name, text, Origin::Override)));
        Ok(entries)
    }
}

/// A client's settings file, read by the same rules as a broker's.
pub fn read_properties(path: &Path) -> Result<crate::Properties, ConfigError> {
    let unreadable = |reason| ConfigError::UnreadableFile { path: path.into(), reason };
    let entries = read_file(path).map_err(unreadable)?;
    Ok(entries.into_iter().map(|entry| (entry.name, entry.text)).collect())
}

/// The last entry of each key counts, however it is spelled.
pub fn resolve<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    mut warn: impl FnMut(UnknownKey),
) -> Result<BrokerConfig, ConfigError> {
    let winners: BTreeMap<String, &Entry> =
        entries.map(|entry| (key::identity(&entry.name), entry)).collect();
    for entry in winners.values().filter(|entry| !is_known(&entry.name)) {
        let Entry { name, origin, .. } = entry;
        warn(UnknownKey { name: name.clone(), origin: origin.clone(), nearest: nearest(name) });
    }
    let properties = winners.values().map(|entry| (entry.name.clone(), entry.text.clone()));
    let mut config =
        BrokerConfig::from_properties(&properties.collect()).map_err(|mut error| {
            if let ConfigError::Invalid { key, origin, .. } = &mut error {
                *origin = winners.get(&key::identity(key)).map(|entry| entry.origin.clone());
            }
            error
        })?;
    if let Some(http) = &mut config.http {
        http.is_built_in = winners[http::LISTENER].origin == Origin::BuiltIn;
    }
    Ok(config)
}

fn read_file(path: &Path) -> Result<Vec<Entry>, String> {
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    // Decoded first, because the parser panics on input that ends inside a character.
    let (text, ..) = UTF_8.decode(&bytes);
    let mut entries = Vec::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        let line = line.map_err(|error| error.to_string())?;
        let number = line.line_number();
        if let LineContent::KVPair(name, text) = line.consume_content() {
            if [&name, &text].iter().any(|part| part.contains([char::REPLACEMENT_CHARACTER, '\0']))
            {
                return Err(format!("line {number} is not UTF-8 text"));
            }
            let origin = Origin::File { path: path.into(), line: number };
            entries.push(Entry { name: name.trim().into(), text, origin });
        }
    }
    Ok(entries)
}

/// The key that a variable sets, by the rules of Confluent's and Apache's images.
pub fn key_of(variable: &str) -> Option<String> {
    let name = variable.strip_prefix("KAFKA_")?;
    let is_for_the_jvm = ["OPTS", "HOME", "VERSION", "DEBUG", "LOG"].contains(&name)
        || name.ends_with("_OPTS")
        || ["JMX_", "JVM_", "LOG4J_", "TOOLS_"].iter().any(|start| name.starts_with(start));
    if is_for_the_jvm {
        return None;
    }
    let key = name.to_lowercase().replace('_', ".").replace("...", "-").replace("..", "_");
    let spelled = BROKER.iter().find(|setting| setting.name.eq_ignore_ascii_case(&key));
    Some(spelled.map_or(key, |setting| setting.name.into()))
}

/// The broker form of a topic key, or else the most similar key if any is close.
fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    if let Some(form) = TOPIC.get(&name).and_then(|setting| setting.synonyms.first()) {
        return Some(form);
    }
    (BROKER.iter().map(|setting| setting.name))
        .chain(REFUSED.iter().map(|refused| refused.name))
        .map(|known| (strsim::normalized_damerau_levenshtein(&name, known), known))
        .filter(|(similarity, _)| *similarity >= 0.6)
        .max_by(|(left, _), (right, _)| left.total_cmp(right))
        .map(|(_, known)| known)
}

/// A key that Kafka does not have either. Its value is left out, since it may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownKey {
    name: String,
    origin: Origin,
    nearest: Option<&'static str>,
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Ignoring the unknown setting {:?} (from {})", self.name, self.origin)?;
        self.nearest.map_or(Ok(()), |nearest| write!(formatter, ": did you mean {nearest}?"))
    }
}
