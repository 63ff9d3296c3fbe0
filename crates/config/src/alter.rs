//! The rules of AlterConfigs and IncrementalAlterConfigs, as functions of what is stored.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::{ApiError, ErrorCode};

use crate::error::excerpt;
use crate::listener_key::{LISTENER_LIMITS, ListenerKey};
use crate::setting::{Kind, list_items};
use crate::table::{BROKER, CLIENT_METRICS, Refused, TOPIC, Table, is_live_tuning};
use crate::unknown::Unknown;
use crate::{BrokerConfig, ConfigError, Properties, TopicConfig, checks};

/// The most text stored for one resource, which keeps it well inside a znode.
const MAX_STORED_BYTES: usize = 256 << 10;

/// Each is compared with every known key, to find a mistyped one.
const MAX_UNDECLARED_KEYS: usize = 50;

/// One request's change to one resource.
///
/// Only the keys that it names are checked, so a stored key that has since become invalid does not
/// block other changes.
pub struct Alteration {
    /// Whether the keys that it does not name are deleted.
    replaces: bool,
    edits: BTreeMap<String, Edit>,
}

enum Edit {
    Set(String),
    Delete,
    Append(String),
    Subtract(String),
}

/// Whose stored settings are altered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerScope {
    ThisBroker,
    EveryBroker,
}

impl Alteration {
    /// AlterConfigs: these keys and values replace all that are stored.
    pub fn replace<'a>(
        entries: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Self, ApiError> {
        let sets = entries.into_iter().map(|(name, value)| (name, 0, value));
        Ok(Self { replaces: true, ..Self::incremental(sets)? })
    }

    /// IncrementalAlterConfigs: keys, each with its operation's number and its value.
    pub fn incremental<'a>(
        entries: impl IntoIterator<Item = (&'a str, i8, Option<&'a str>)>,
    ) -> Result<Self, ApiError> {
        let mut edits = BTreeMap::new();
        for (name, operation, value) in entries {
            checks::fits_a_reply(name, value.unwrap_or_default())?;
            let edit = match (operation, value.map(String::from)) {
                (0, Some(value)) => Edit::Set(value),
                (1, _) => Edit::Delete,
                (2, Some(value)) => Edit::Append(value),
                (3, Some(value)) => Edit::Subtract(value),
                (_, None) => {
                    return Err(ApiError::invalid_request(format!(
                        "Null value not supported for : {}",
                        excerpt(name)
                    )));
                }
                _ => {
                    return Err(ApiError::invalid_request(format!(
                        "Unknown operations type {operation}"
                    )));
                }
            };
            if edits.insert(name.to_owned(), edit).is_some() {
                return Err(ApiError::invalid_request("Error due to duplicate config keys"));
            }
        }
        Ok(Self { replaces: false, edits })
    }

    /// A topic's overrides after this change.
    pub fn apply_to_topic(&self, stored: &Properties) -> Result<Properties, ApiError> {
        let altered = self.apply(stored, &TOPIC)?;
        self.written(&altered)
            .try_for_each(|(name, text)| TopicConfig::validate_one(name, text))?;
        TopicConfig::validate_together(&altered)?;
        Ok(altered)
    }

    /// A group's overrides after this change, within the bounds that `config` sets.
    pub fn apply_to_group(
        &self,
        stored: &Properties,
        config: &BrokerConfig,
    ) -> Result<Properties, ApiError> {
        // No key of a group is a list, and any that the table knows as one is refused below.
        let altered = self.apply(stored, &TOPIC)?;
        config.validate_group(self.written(&altered), &altered)?;
        Ok(altered)
    }

    /// A client metrics subscription after this change.
    pub fn apply_to_client_metrics(&self, stored: &Properties) -> Result<Properties, ApiError> {
        let altered = self.apply(stored, &CLIENT_METRICS)?;
        for (name, text) in self.written(&altered) {
            let Some(setting) = CLIENT_METRICS.get(name) else {
                let message = format!("Unknown client metrics configuration: {}", excerpt(name));
                return Err(ApiError::invalid_request(message));
            };
            setting.parse(text).map_err(|error| match text.trim().parse::<i32>() {
                // Kafka has another code for an interval that is out of range.
                Ok(_) if setting.kind == Kind::Int => ApiError::invalid_request(error.to_string()),
                _ => error.into(),
            })?;
        }
        Ok(altered)
    }

    /// A broker's stored settings, or those of every broker, after this change. `config` is what
    /// the broker that was asked runs with now.
    pub fn apply_to_broker(
        &self,
        stored: &Properties,
        scope: BrokerScope,
        config: &BrokerConfig,
    ) -> Result<Properties, ApiError> {
        let altered = self.apply(stored, &BROKER)?;
        let names = || self.written(&altered).map(|(name, _)| name);
        if names().filter(|name| BROKER.get(name).is_none()).count() > MAX_UNDECLARED_KEYS {
            let message = format!("A change may have at most {MAX_UNDECLARED_KEYS} unknown keys");
            return Err(ApiError::invalid_request(message));
        }
        refuse_any(names().filter(|name| !can_be_stored(name)), "dynamically")?;
        if scope == BrokerScope::EveryBroker {
            let single = names().filter(|name| is_live_tuning(name));
            refuse_any(single, "at default cluster level, broker id must be specified")?;
        }
        // Kafka answers a bad broker value with INVALID_REQUEST, unlike a bad topic value.
        let refuse = |error: ConfigError| ApiError::invalid_request(error.to_string());
        for (name, text) in self.written(&altered) {
            BROKER.get(name).map(|setting| setting.parse(text)).transpose().map_err(refuse)?;
            config.check_broker_key(name, text).map_err(refuse)?;
            check_admits_somebody(config, name, text).map_err(refuse)?;
        }
        let outcome = match scope {
            BrokerScope::ThisBroker => config.with_dynamic(&config.layers.cluster, &altered),
            // Other brokers may lack this one's own settings.
            BrokerScope::EveryBroker => config.with_dynamic(&altered, &Properties::new()),
        };
        checks::consistent_while_running(&outcome.layers, &outcome).map_err(refuse)?;
        Ok(altered)
    }

    fn apply(&self, stored: &Properties, table: &Table) -> Result<Properties, ApiError> {
        let mut altered = if self.replaces { Properties::new() } else { stored.clone() };
        for (name, edit) in &self.edits {
            let text = match edit {
                Edit::Set(text) => text.clone(),
                Edit::Delete => {
                    altered.remove(name);
                    continue;
                }
                Edit::Append(more) => append(list(stored, table, name, "APPEND")?, more),
                Edit::Subtract(less) => subtract(list(stored, table, name, "SUBTRACT")?, less),
            };
            checks::fits_a_reply(name, &text)?;
            altered.insert(name.clone(), text);
        }
        if altered.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>()
            > MAX_STORED_BYTES
        {
            let message =
                format!("A resource may have at most {MAX_STORED_BYTES} bytes of settings");
            return Err(ApiError::new(ErrorCode::InvalidConfig, message));
        }
        Ok(altered)
    }

    /// The keys that this change gave a value, with those values.
    fn written<'a>(&'a self, altered: &'a Properties) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.edits.keys().filter_map(|name| Some((name.as_str(), altered.get(name)?.as_str())))
    }
}

/// Kafka stores any key that it does not know, for plug-ins. Klamm does too, unless the key looks as
/// if it were to protect something.
fn can_be_stored(name: &str) -> bool {
    if let Some(setting) = BROKER.get(name) {
        setting.dynamic
    } else if is_live_tuning(name) {
        true
    } else if let Some(key) = ListenerKey::parse(name) {
        key.limit().is_some()
    } else {
        let holds_secrets = name.starts_with("password.encoder.");
        !holds_secrets && Refused::of(name).is_none() && !Unknown::new(name).may_protect()
    }
}

/// Nobody could undo a limit of 0, unless another listener is exempt from it.
fn check_admits_somebody(config: &BrokerConfig, name: &str, text: &str) -> Result<(), ConfigError> {
    let is_of_a_listener = ListenerKey::parse(name).is_some_and(|key| key.limit().is_some());
    let is_of_the_only_one = LISTENER_LIMITS.contains(&name) && config.listeners.len() == 1;
    if (is_of_a_listener || is_of_the_only_one) && text.trim().parse() == Ok(0) {
        return Err(ConfigError::invalid(name, text, "Value must be at least 1"));
    }
    Ok(())
}

fn refuse_any<'a>(names: impl Iterator<Item = &'a str>, how: &str) -> Result<(), ApiError> {
    let names: Vec<&str> = names.collect();
    if names.is_empty() {
        return Ok(());
    }
    let names = excerpt(&names.join(", "));
    Err(ApiError::invalid_request(format!("Cannot update these configs {how}: [{names}]")))
}

/// The list that an edit starts from. Without a stored one, Kafka takes the key's own default,
/// not the value that the resource inherits.
fn list<'a>(
    stored: &'a Properties,
    table: &'a Table,
    name: &str,
    operation: &str,
) -> Result<&'a str, ApiError> {
    let Some(setting) = table.get(name).filter(|setting| setting.kind == Kind::List) else {
        let name = excerpt(name);
        let message = format!("Can't {operation} to key {name} because its type is not LIST.");
        return Err(ApiError::new(ErrorCode::InvalidConfig, message));
    };
    Ok(stored.get(name).or(setting.default.as_ref()).map_or("", String::as_str))
}

fn append(list: &str, more: &str) -> String {
    let mut seen = BTreeSet::new();
    let items = list_items(list).chain(list_items(more)).filter(|item| seen.insert(*item));
    items.collect::<Vec<_>>().join(",")
}

fn subtract(list: &str, less: &str) -> String {
    let less: BTreeSet<&str> = list_items(less).collect();
    list_items(list).filter(|item| !less.contains(item)).collect::<Vec<_>>().join(",")
}
