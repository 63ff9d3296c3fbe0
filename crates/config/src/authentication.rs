//! Finds the form of a TLS or SASL key that applies: a mechanism's, a listener's, or the plain one.

use std::sync::Arc;

use crate::key::{HTTP_PREFIX, LISTENER_PREFIX, as_variable};
use crate::layers::Layers;
use crate::setting::{Kind, Setting};
use crate::table::{AuthConfig, BROKER};
use crate::{BrokerConfig, ConfigError, ListenerName, Properties, jvm};

/// Which listener and mechanism some settings are for.
#[derive(Clone)]
pub(crate) struct Scope {
    given: Arc<Properties>,
    /// The starts of the keys that count, the one that wins first.
    prefixes: Vec<String>,
}

/// Shows no value, since one may be a secret.
impl std::fmt::Debug for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.prefixes.fmt(formatter)
    }
}

impl Scope {
    /// The key and text of the most specific form of `name`.
    fn find(&self, name: &str) -> Option<(&String, &String)> {
        let form = |prefix: &String| self.form(prefix, name);
        self.prefixes.iter().find_map(form).or_else(|| self.given.get_key_value(name))
    }

    fn form(&self, prefix: &str, name: &str) -> Option<(&String, &String)> {
        let wanted = as_variable(&format!("{prefix}{name}"));
        self.given.iter().find(|(key, _)| as_variable(key) == wanted)
    }
}

impl BrokerConfig {
    /// The settings of TLS and SASL, without any listener's own.
    pub fn authentication(&self) -> AuthConfig {
        let scope = Scope { given: Arc::clone(&self.layers.fixed), prefixes: Vec::new() };
        AuthConfig::read(|setting| self.layers.value(setting), (scope,))
    }
}

impl AuthConfig {
    /// The settings of TLS and SASL among a client's. `jvm_options` may name its JAAS file.
    pub fn of_client(properties: &Properties, jvm_options: &str) -> Result<Self, ConfigError> {
        let mut fixed: Properties = jvm::settings(jvm_options).into_iter().collect();
        fixed.extend(properties.clone());
        for setting in Self::settings() {
            if let Some(text) = fixed.get_mut(setting.name) {
                *text = setting.tidy(text);
                setting.parse(text)?;
            }
        }
        let layers = Layers { fixed: Arc::new(fixed), ..Layers::default() };
        let scope = Scope { given: Arc::clone(&layers.fixed), prefixes: Vec::new() };
        Ok(Self::read(|setting| layers.value(setting), (scope,)))
    }

    /// These settings under those that start with `listener.name.LISTENER.`.
    pub fn of_listener(&self, listener: &ListenerName) -> Result<Self, ConfigError> {
        self.under(format!("{LISTENER_PREFIX}{}.", listener.as_str().to_lowercase()))
    }

    /// A listener's settings under those that start with `listener.name.LISTENER.MECHANISM.`.
    pub fn of_mechanism(&self, mechanism: &str) -> Result<Self, ConfigError> {
        let listener = self.scope.prefixes.first().map_or("", String::as_str);
        self.under(format!("{listener}{}.", mechanism.to_lowercase()))
    }

    /// These settings under those that start with `klamm.http.`.
    pub fn of_http(&self) -> Result<Self, ConfigError> {
        self.under(HTTP_PREFIX.into())
    }

    fn under(&self, prefix: String) -> Result<Self, ConfigError> {
        let value = |setting: &Setting| {
            let (key, text) = self.scope.form(&prefix, setting.name)?;
            Some(setting.parse(&setting.tidy(text)).map_err(|error| error.of_key(key)))
        };
        Self::settings().iter().filter_map(value).try_for_each(|parsed| parsed.map(drop))?;
        let mut narrowed = self.clone();
        narrowed.update(|setting| value(setting)?.ok());
        narrowed.scope.prefixes.insert(0, prefix);
        Ok(narrowed)
    }

    /// Whether the setting was given for this very listener or mechanism.
    pub fn is_own(&self, name: &str) -> bool {
        self.scope.prefixes.first().is_some_and(|prefix| self.scope.form(prefix, name).is_some())
    }

    /// The key that sets `name` for this very listener or mechanism.
    pub fn own_key(&self, name: &str) -> String {
        format!("{}{name}", self.scope.prefixes.first().map_or("", String::as_str))
    }

    /// Refuses the value that a setting has here, naming the key as the operator wrote it.
    pub fn refuse(&self, name: &str, reason: impl ToString) -> ConfigError {
        let (setting, given) = (BROKER.get(name), self.scope.find(name));
        let text = given.map(|(_, text)| text).or_else(|| setting?.default.as_ref());
        let shown = match text {
            Some(_) if setting.is_none_or(|setting| setting.kind == Kind::Password) => "[hidden]",
            Some(text) => text.trim(),
            None => "null",
        };
        ConfigError::invalid(given.map_or(name, |(key, _)| key), shown, reason.to_string())
    }
}
