//! Why a setting was refused.

use std::fmt;
use std::path::PathBuf;

use klamm_protocol::{ApiError, BrokerId, ErrorCode};

/// What an error shows in place of a secret.
pub(crate) const HIDDEN: &str = "[hidden]";

/// A refusal, in one line. Keys and values are escaped, since they may come from a client.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// Worded as Kafka words it, since tools and their users match on the text.
    #[error(
        "Invalid value {} for configuration {}{}: {reason}",
        value.escape_debug(),
        key.escape_debug(),
        origin.as_ref().map(|origin| format!(" (from {origin})")).unwrap_or_default()
    )]
    Invalid { key: String, value: String, origin: Option<Origin>, reason: String },
    #[error("Unknown topic config name: {}", .0.escape_debug())]
    UnknownTopicKey(String),
    #[error("Cannot read the settings file {path:?}: {reason}")]
    UnreadableFile { path: PathBuf, reason: String },
}

impl ConfigError {
    pub(crate) fn invalid(key: &str, value: &str, reason: impl Into<String>) -> Self {
        Self::Invalid {
            key: excerpt(key),
            value: excerpt(value),
            origin: None,
            reason: reason.into(),
        }
    }

    /// The same refusal, of another form of its key.
    pub(crate) fn of_key(mut self, form: &str) -> Self {
        if let Self::Invalid { key, .. } = &mut self {
            *key = excerpt(form);
        }
        self
    }

    /// The same refusal, naming where its key was given. It shows nothing of a provided value.
    pub(crate) fn with_origin(mut self, source: Option<&Origin>) -> Self {
        if let Self::Invalid { origin, value, reason, .. } = &mut self {
            *origin = source.cloned();
            if matches!(source, Some(Origin::Provided(_))) && value != HIDDEN {
                if words(value).any(|secret| words(reason).any(|word| word == secret)) {
                    *reason = "The reason would show the value: write it here to see it".into();
                }
                *value = HIDDEN.into();
            }
        }
        self
    }

    /// The key that is refused.
    pub(crate) fn key(&self) -> Option<&str> {
        if let Self::Invalid { key, .. } = self { Some(key) } else { None }
    }

    pub fn code(&self) -> ErrorCode {
        ErrorCode::InvalidConfig
    }
}

impl From<ConfigError> for ApiError {
    fn from(error: ConfigError) -> Self {
        Self::new(error.code(), error.to_string())
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// The start of a client's text, short enough for an error message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(250) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// Where the operator set a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    BuiltIn,
    File {
        path: PathBuf,
        line: usize,
    },
    Variable(String),
    Override,
    /// The path of a znode.
    Stored(String),
    /// Where the reference stood that a config provider has replaced.
    Provided(Box<Origin>),
}

impl Origin {
    /// The znode of one broker's settings, or with `None` of those for all.
    pub(crate) fn stored_for(broker: Option<BrokerId>) -> Self {
        let name = broker.map_or("<default>".into(), |id| id.to_string());
        Self::Stored(format!("/config/brokers/{name}"))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => formatter.write_str("the built-in settings"),
            Self::File { path, line } => write!(formatter, "line {line} of {path:?}"),
            Self::Variable(name) => write!(formatter, "the variable {}", name.escape_debug()),
            Self::Override => formatter.write_str("--override"),
            Self::Stored(znode) => write!(formatter, "the znode {}", znode.escape_debug()),
            Self::Provided(origin) => write!(formatter, "a config provider, through {origin}"),
        }
    }
}
