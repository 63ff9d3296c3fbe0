//! A tool's settings, from a file and from flags.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use klamm_config::translation::is_known;
use klamm_config::{Properties, read_properties};

use super::java::joined;
use crate::result::CliResult;

/// A key is taken out when it is read, so that those left over can be named.
pub(super) struct ToolSettings(Properties);

impl ToolSettings {
    /// Each of `pairs` is `key=value`, and wins over the file.
    pub(super) fn load(file: Option<&Path>, pairs: &[String]) -> CliResult<Self> {
        let mut properties = file.map(read_properties).transpose()?.unwrap_or_default();
        for pair in pairs {
            let (key, text) = pair.split_once('=').ok_or("A property has to be key=value.")?;
            properties.insert(key.trim().into(), text.into());
        }
        Ok(Self(properties))
    }

    /// Gives a key the value of its own flag, if that was given.
    pub(super) fn set(&mut self, key: &str, value: Option<impl ToString>) {
        self.0.extend(value.map(|value| (key.into(), value.to_string())));
    }

    /// The text as it was given, spaces included.
    pub(super) fn text(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// A number, a boolean or a word, in whatever case it was typed.
    pub(super) fn parsed<T: FromStr>(&mut self, key: &str) -> CliResult<Option<T>> {
        let parse =
            |text: String| text.trim().to_lowercase().parse().map_err(|_| invalid(key, &text));
        self.text(key).map(parse).transpose()
    }

    pub(super) fn millis(&mut self, key: &str, default: u32) -> CliResult<Duration> {
        let millis = self.parsed(key)?.unwrap_or(u64::from(default));
        Ok(Duration::from_millis(millis.min(u32::MAX.into())))
    }

    /// What the key's word stands for. The first choice is the default.
    pub(super) fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> CliResult<T> {
        let Some(word) = self.parsed::<String>(key)? else { return Ok(choices[0].1) };
        let chosen = choices.iter().find(|(name, _)| *name == word).ok_or_else(|| {
            let names = joined(choices.iter().map(|(name, _)| name), ", ");
            format!("{}: choose from {names}", invalid(key, &word))
        });
        Ok(chosen?.1)
    }

    /// Kafka's keys of TLS and SASL. With `has_tls`, any other key of TLS is an error, since a
    /// mistyped trust store would leave the system's authorities trusted.
    pub(super) fn take_security(&mut self, has_tls: bool) -> CliResult<Properties> {
        let is_security = |key: &str| key.starts_with("ssl.") || key.starts_with("sasl.");
        let is_kafkas = |key: &str| is_known(key) || key == "sasl.mechanism";
        let taken = self.0.extract_if(.., |key, _| is_security(key) && is_kafkas(key)).collect();
        match self.0.keys().find(|key| key.starts_with("ssl.")) {
            Some(key) if has_tls => {
                Err(format!("Kafka's Java client has no setting {key:?}: correct or remove it")
                    .into())
            }
            _ => Ok(taken),
        }
    }

    /// Names the keys that nothing has read.
    pub(super) fn finish(self) {
        self.0.keys().for_each(|key| eprintln!("Warning: {key:?} has no effect here."));
    }
}

pub(super) fn invalid(key: &str, text: &str) -> Box<dyn std::error::Error> {
    format!("Invalid value {text:?} for configuration {key}").into()
}
