//! The keys given at start-up that take no effect, and which of them stop it.

use std::fmt;

use crate::entry::Entry;
use crate::error::{HIDDEN, excerpt};
use crate::key::{HTTP_PREFIX, LISTENER_PREFIX, identity};
use crate::layers::Layers;
use crate::listener_key::ListenerKey;
use crate::listeners::{Listeners, controller_listeners};
use crate::unknown::{Unknown, is_known};
use crate::{ConfigError, Origin};

/// A key that takes no effect, and is not on the lists of Kafka's keys that have none.
pub(crate) struct Ignored {
    remedy: Remedy,
    /// The value was to protect access or data.
    pub protects: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Remedy {
    None,
    /// Write this key in its place.
    Spelling(&'static str),
    Other(String),
}

impl Ignored {
    /// `None` if the key takes effect, or is known to be harmless.
    pub(crate) fn find(layers: &Layers, key: &str, text: &str) -> Option<Self> {
        if let Some(listener_key) = ListenerKey::parse(key) {
            return Self::of_listener(layers, &listener_key, text);
        }
        let spelled = identity(key);
        let of_http = spelled.strip_prefix(HTTP_PREFIX).filter(|name| name.starts_with("ssl."));
        if is_known(of_http.unwrap_or(key)) {
            return None;
        }
        if key == "host.name" && !layers.fixed.contains_key("listeners") {
            // Kafka 2 bound only this host, and the default listener binds every interface.
            let remedy = Remedy::Other("write the host in listeners".into());
            return Some(Self { remedy, protects: !matches!(text.trim(), "" | "0.0.0.0") });
        }
        if let Some(meant) = Self::lacking_a_prefix(layers, key, text) {
            return Some(meant);
        }
        // A line copied from a shell script or a compose file has the key `export` or `-`.
        let (key, text) = match text.split_once('=') {
            Some((name, text)) if !key.contains('.') && name.contains("KAFKA_") => {
                (name.trim(), text)
            }
            _ => (key, text),
        };
        let unknown = Unknown::new(key);
        let remedy = unknown.nearest.map_or(Remedy::None, Remedy::Spelling);
        Some(Self { remedy, protects: unknown.protects(layers, key, text) })
    }

    /// A key such as `outside.ssl.client.auth`, which starts with the name of a listener.
    fn lacking_a_prefix(layers: &Layers, key: &str, text: &str) -> Option<Self> {
        let prefixed = format!("{LISTENER_PREFIX}{key}");
        let listener_key = ListenerKey::parse(&prefixed)?;
        listener_key.setting()?;
        let listeners = Listeners::resolve(layers).ok()?.bound;
        // Clients' keys are often put under this word, which is also a common name for a listener.
        let is_a_clients = key.starts_with("client.") && !key.ends_with("client.auth");
        let is_meant = listener_key.fault(&listeners, text).is_none() && !is_a_clients;
        let remedy = Remedy::Other(format!("write {}", excerpt(&prefixed)));
        is_meant.then(|| Self { remedy, protects: listener_key.restricts(text) })
    }

    fn of_listener(layers: &Layers, key: &ListenerKey, text: &str) -> Option<Self> {
        // Listeners that cannot be read stop start-up with a message of their own.
        let listeners = Listeners::resolve(layers).ok()?.bound;
        let fault = key.fault(&listeners, text)?;
        // Only a container opens a KRaft controller's listener, and it checks these keys itself.
        let is_closed = controller_listeners(layers).iter().any(|name| key.after(name).is_some());
        (!is_closed).then(|| Self { remedy: Remedy::Other(fault), protects: key.restricts(text) })
    }

    /// The value is left out, since it may be a secret.
    pub(crate) fn refusal(&self, key: &str) -> ConfigError {
        let remedy = match &self.remedy {
            Remedy::None => "correct the key".into(),
            Remedy::Spelling(nearest) => format!("write {nearest} if that was meant"),
            Remedy::Other(remedy) => remedy.clone(),
        };
        let reason = format!(
            "It looks as if it were to protect access or data, and would have no effect: \
             {remedy}, or remove it"
        );
        ConfigError::invalid(key, HIDDEN, reason)
    }

    pub(crate) fn warning(self, entry: &Entry) -> UnknownKey {
        // A lone word on a line may be the rest of a password or of a private key.
        let is_lone_word =
            !entry.name.contains('.') && entry.text.trim_matches(['=', ' ']).is_empty();
        let is_hidden = is_lone_word && matches!(entry.origin, Origin::File { .. });
        let name = if is_hidden { HIDDEN } else { &entry.name };
        UnknownKey { name: name.into(), origin: entry.origin.clone(), remedy: self.remedy }
    }
}

/// Refuses the first key that was to protect access or data, and takes no effect.
pub(crate) fn check(layers: &Layers) -> Result<(), ConfigError> {
    for (key, text) in layers.fixed.iter() {
        if let Some(ignored) = Ignored::find(layers, key, text)
            && ignored.protects
        {
            return Err(ignored.refusal(key));
        }
    }
    Ok(())
}

/// A harmless key that Kafka does not have either. Its value is left out, since it may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownKey {
    name: String,
    origin: Origin,
    remedy: Remedy,
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Ignoring the unknown setting {:?} (from {})", self.name, self.origin)?;
        match &self.remedy {
            Remedy::None => Ok(()),
            Remedy::Spelling(nearest) => write!(formatter, ": did you mean {nearest}?"),
            Remedy::Other(remedy) => write!(formatter, ": {remedy}"),
        }
    }
}
