//! Kafka's config providers, which replace `${NAME:PATH:KEY}` in the settings given at start-up.
//!
//! A stored value never passes through here, or a client could have the broker read any file.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::entry::Entry;
use crate::error::HIDDEN;
use crate::setting::list_items;
use crate::{ConfigError, Origin, read_properties};

pub(crate) const PROVIDERS: &str = "config.providers";
const ALLOWED_CLASSES: &str = "klamm.allowed.config.providers";
const PACKAGE: &str = "org.apache.kafka.common.config.provider.";

/// Whether this key lists the providers, or sets one up.
pub(crate) fn is_provider_key(key: &str) -> bool {
    key.strip_prefix(PROVIDERS).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// One `${PROVIDER:KEY}` or `${PROVIDER:PATH:KEY}` in a value.
pub(crate) struct Reference<'a> {
    span: Range<usize>,
    pub provider: &'a str,
    path: &'a str,
    key: &'a str,
}

pub(crate) fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    let mut searched = 0;
    let braces = std::iter::from_fn(move || {
        let start = searched + text[searched..].find("${")?;
        searched = start + text[start..].find('}')? + 1;
        Some(start..searched)
    });
    braces.filter_map(|span| {
        let (provider, rest) = text[span.start + 2..span.end - 1].split_once(':')?;
        let (path, key) = rest.split_once(':').unwrap_or(("", rest));
        Some(Reference { span, provider, path, key })
    })
}

pub(crate) struct Providers<'a> {
    by_name: BTreeMap<&'a str, Provider>,
    variables: &'a BTreeMap<String, String>,
}

enum Provider {
    File(AllowedPaths),
    Directory(AllowedPaths),
    Environment(Option<Regex>),
}

/// With links resolved. Without any, every path is allowed.
struct AllowedPaths(Vec<PathBuf>);

/// The entry that counts for each key.
type Entries<'a> = BTreeMap<String, &'a Entry>;

impl<'a> Providers<'a> {
    pub(crate) fn new(
        entries: &Entries<'a>,
        variables: &'a BTreeMap<String, String>,
    ) -> Result<Self, ConfigError> {
        let mut by_name = BTreeMap::new();
        if let Some(listing) = entries.get(PROVIDERS) {
            for name in list_items(&listing.text).filter(|name| !name.is_empty()) {
                let key = format!("{PROVIDERS}.{name}.class");
                let class =
                    entries.get(&key).ok_or_else(|| listing.refuse(format!("Also set {key}")))?;
                by_name.insert(name, Provider::new(name, class, entries)?);
            }
        }
        Ok(Self { by_name, variables })
    }

    /// The entry with each reference replaced. As in Kafka, one to an unlisted provider is plain
    /// text. One that finds nothing is an error, where Kafka would take it for the password.
    pub(crate) fn substitute(&self, entry: &Entry) -> Result<Entry, ConfigError> {
        let (mut text, mut copied) = (String::new(), 0);
        for reference in references(&entry.text) {
            let Some(provider) = self.by_name.get(reference.provider) else { continue };
            let value = provider.get(&reference, self.variables).map_err(|reason| {
                let written = &entry.text[reference.span.clone()];
                let reason = format!("Cannot resolve {}: {reason}", written.escape_debug());
                ConfigError::invalid(&entry.name, HIDDEN, reason).with_origin(Some(&entry.origin))
            })?;
            text += &entry.text[copied..reference.span.start];
            text += &value;
            copied = reference.span.end;
        }
        if copied == 0 {
            return Ok(entry.clone());
        }
        text += &entry.text[copied..];
        let origin = Origin::Provided(Box::new(entry.origin.clone()));
        Ok(Entry { name: entry.name.clone(), text, origin })
    }
}

impl Provider {
    fn new(name: &str, class: &Entry, entries: &Entries<'_>) -> Result<Self, ConfigError> {
        let class_name = class.text.trim();
        if let Some(allowed) = entries.get(ALLOWED_CLASSES)
            && !list_items(&allowed.text).any(|allowed| allowed == class_name)
        {
            return Err(class.refuse(format!("It is not among the {ALLOWED_CLASSES}")));
        }
        let paths = || AllowedPaths::new(only_parameter(name, "allowed.paths", entries)?);
        match class_name.strip_prefix(PACKAGE) {
            Some("FileConfigProvider") => paths().map(Self::File),
            Some("DirectoryConfigProvider") => paths().map(Self::Directory),
            Some("EnvVarConfigProvider") => {
                let pattern = only_parameter(name, "allowlist.pattern", entries)?;
                pattern.map(whole_names).transpose().map(Self::Environment)
            }
            _ => Err(class.refuse(format!(
                "Klamm does not support Java plug-ins: use FileConfigProvider, \
                 DirectoryConfigProvider or EnvVarConfigProvider, after {PACKAGE}"
            ))),
        }
    }

    /// The error shows nothing of what was read.
    fn get(
        &self,
        &Reference { path, key, .. }: &Reference<'_>,
        variables: &BTreeMap<String, String>,
    ) -> Result<String, String> {
        match self {
            Self::File(allowed) => {
                let file = read_properties(&allowed.admit(path)?);
                let mut properties =
                    file.map_err(|_| "it is not a readable properties file in UTF-8")?;
                properties.remove(key).ok_or_else(|| "the file lacks that key".into())
            }
            Self::Directory(allowed) => {
                let file = allowed.admit(path)?.join(key);
                if key.contains('/') || !file.is_file() {
                    return Err("the directory has no such file".into());
                }
                fs::read_to_string(file).map_err(|error| error.to_string())
            }
            Self::Environment(_) if !path.is_empty() => Err("a variable has no path".into()),
            Self::Environment(Some(pattern)) if !pattern.is_match(key) => {
                Err("allowlist.pattern does not match that name".into())
            }
            Self::Environment(_) => {
                variables.get(key).cloned().ok_or_else(|| "the variable is not set".into())
            }
        }
    }
}

/// A provider's one parameter. Any other is refused, since that restriction was probably meant.
fn only_parameter<'a>(
    provider: &str,
    parameter: &str,
    entries: &Entries<'a>,
) -> Result<Option<&'a Entry>, ConfigError> {
    let prefix = format!("{PROVIDERS}.{provider}.param.");
    let wanted = format!("{prefix}{parameter}");
    match entries.iter().find(|(key, _)| key.starts_with(&prefix) && **key != wanted) {
        Some((_, other)) => Err(other.refuse(format!("Write {wanted}, or remove it"))),
        None => Ok(entries.get(&wanted).copied()),
    }
}

fn whole_names(pattern: &Entry) -> Result<Regex, ConfigError> {
    let whole = Regex::new(&format!("^(?:{})$", pattern.text.trim()));
    whole.map_err(|error| pattern.refuse(format!("It is not a regular expression: {error}")))
}

impl AllowedPaths {
    fn new(parameter: Option<&Entry>) -> Result<Self, ConfigError> {
        let mut paths = Vec::new();
        if let Some(entry) = parameter {
            for path in list_items(&entry.text).map(Path::new) {
                if !path.is_absolute() {
                    return Err(entry.refuse(format!("The path {path:?} is not absolute")));
                }
                let real = path.canonicalize();
                paths.push(real.map_err(|error| entry.refuse(format!("{path:?}: {error}")))?);
            }
        }
        Ok(Self(paths))
    }

    fn admit(&self, path: &str) -> Result<PathBuf, String> {
        let real = fs::canonicalize(path).map_err(|error| error.to_string())?;
        if self.0.is_empty() || self.0.iter().any(|allowed| real.starts_with(allowed)) {
            Ok(real)
        } else {
            Err("the path is outside allowed.paths".into())
        }
    }
}
