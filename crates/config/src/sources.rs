//! Gathers a broker's settings from its file, its environment and its command line.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::Arc;

use crate::data_dir::earlier_data;
use crate::entry::Entry;
use crate::error::HIDDEN;
use crate::ignored::{Ignored, UnknownKey};
use crate::layers::Layers;
use crate::properties_file::read_lines;
use crate::providers::{Providers, is_provider_key};
use crate::setting::Setting;
use crate::table::BROKER;
use crate::unknown::is_known;
use crate::{BrokerConfig, ConfigError, Origin, Properties, http, jvm, key};

/// Stands in for a file.
const BUILT_IN: [(&str, &str); 2] =
    [("listeners", "PLAINTEXT://localhost:9092"), (http::LISTENER, "127.0.0.1:8048")];

/// Everything that the operator gave. A later field wins over an earlier one.
#[derive(Default)]
pub struct Sources {
    /// A `server.properties`. Without one, the broker is reachable only from this machine.
    pub file: Option<PathBuf>,
    /// The whole environment, for the `KAFKA_*` variables, the JVM's options and config providers.
    pub variables: BTreeMap<String, String>,
    pub overrides: Vec<(String, String)>,
}

impl Sources {
    /// Calls `warn` once for each unknown key, even if it then fails: a misspelling may be why.
    pub fn load(&self, warn: impl FnMut(UnknownKey)) -> Result<BrokerConfig, ConfigError> {
        let mut entries = self.entries(&BUILT_IN)?;
        let config = resolve(entries.iter(), &self.variables, warn)?;
        let names_a_dir =
            entries.iter().any(|entry| matches!(&*entry.name, "log.dirs" | "log.dir"));
        if self.file.is_none() || names_a_dir {
            return Ok(config);
        }
        let Some(dir) = earlier_data(config.broker_id, &config.log_dirs[0])? else {
            return Ok(config);
        };
        let text = dir.display().to_string();
        entries.push(Entry { name: "log.dir".into(), text, origin: Origin::BuiltIn });
        resolve(entries.iter(), &self.variables, |_| ())
    }

    /// In the order of their sources, the one that wins last. `built_in` stands in for a missing file.
    pub fn entries(&self, built_in: &[(&str, &str)]) -> Result<Vec<Entry>, ConfigError> {
        let entry = |name: &str, text: &str, origin| Entry {
            name: name.trim().into(),
            text: text.into(),
            origin,
        };
        let mut entries = jvm::entries(&self.variables)?;
        entries.extend(match &self.file {
            Some(path) => (read_lines(path)?.iter())
                .map(|line| {
                    let origin = Origin::File { path: path.clone(), line: line.number };
                    entry(&line.name, &line.text, origin)
                })
                .collect::<Vec<_>>(),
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

/// The last entry of each key counts, however it is spelled. `variables` are for config providers.
pub fn resolve<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    variables: &BTreeMap<String, String>,
    mut warn: impl FnMut(UnknownKey),
) -> Result<BrokerConfig, ConfigError> {
    let mut winners: BTreeMap<String, &Entry> = BTreeMap::new();
    for entry in entries {
        if let Some(earlier) = winners.insert(key::identity(&entry.name), entry) {
            check_spellings_agree(earlier, entry)?;
            check_not_emptied(earlier, entry)?;
        }
    }
    let winners = provide(&winners, variables)?;
    let properties: Properties =
        winners.values().map(|entry| (entry.name.clone(), entry.text.clone())).collect();
    let layers = Layers::given(&properties);
    for entry in winners.values() {
        if let Some(ignored) = Ignored::find(&layers, &entry.name, &entry.text)
            && !ignored.protects
        {
            warn(ignored.warning(entry));
        }
    }
    let mut config = BrokerConfig::from_properties(&properties).map_err(|error| {
        let entry = error.key().and_then(|key| winners.get(&key::identity(key)));
        error.with_origin(entry.map(|entry| &entry.origin))
    })?;
    let origins = winners.values().map(|entry| (entry.name.clone(), entry.origin.clone()));
    config.layers.origins = Arc::new(origins.collect());
    if let Some(http) = &mut config.http {
        http.is_built_in = winners[http::LISTENER].origin == Origin::BuiltIn;
    }
    Ok(config)
}

/// Replaces the references to config providers, in the keys that are a broker's.
fn provide(
    entries: &BTreeMap<String, &Entry>,
    variables: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, Entry>, ConfigError> {
    let providers = Providers::new(entries, variables)?;
    let provide = |(key, entry): (&String, &&Entry)| {
        let is_resolved = key::plain_forms(key).any(is_known) && !is_provider_key(key);
        let entry = if is_resolved { providers.substitute(entry)? } else { (*entry).clone() };
        Ok((key.clone(), entry))
    };
    entries.iter().map(provide).collect()
}

/// Within one source, no order says which of two spellings of a key the operator meant.
pub fn check_spellings_agree(earlier: &Entry, later: &Entry) -> Result<(), ConfigError> {
    let is_same_source = discriminant(&earlier.origin) == discriminant(&later.origin);
    if !is_same_source || earlier.name == later.name || earlier.text.trim() == later.text.trim() {
        return Ok(());
    }
    let hidden = Entry { text: HIDDEN.into(), ..later.clone() };
    Err(hidden.refuse(format!("It has another value in {}: keep one of the two", earlier.origin)))
}

/// An unset `${NAME}` in a script or a compose file gives an empty variable, which must not switch a
/// protection off.
pub fn check_not_emptied(earlier: &Entry, later: &Entry) -> Result<(), ConfigError> {
    let is_emptied = matches!(later.origin, Origin::Variable(_))
        && later.text.trim().is_empty()
        && !earlier.text.trim().is_empty()
        && earlier.origin != Origin::BuiltIn;
    let key = key::identity(&later.name);
    // Emptying this key is Kafka's way to turn the check of host names off.
    let protects = !key.ends_with("endpoint.identification.algorithm")
        && key::plain_forms(&key).any(|name| BROKER.get(name).is_some_and(Setting::is_protective));
    if !is_emptied || !protects {
        return Ok(());
    }
    Err(later.refuse(format!(
        "It is empty, and would undo {}: give it a value, or remove one of the two",
        earlier.origin
    )))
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
