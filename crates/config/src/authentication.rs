//! Finds the form of a TLS or SASL key that applies: a mechanism's, a listener's, or the plain one.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::error::HIDDEN;
use crate::key::{HTTP_PREFIX, LISTENER_PREFIX, as_variable};
use crate::layers::Layers;
use crate::setting::{Kind, Setting};
use crate::table::{AuthValues, BROKER};
use crate::{BrokerConfig, ConfigError, ListenerName, Origin, Properties, jvm};

/// The settings of TLS and SASL, as they apply to one listener or one of its mechanisms. The fields
/// of [`AuthValues`] are read through it.
#[derive(Clone, Debug)]
pub struct AuthConfig {
    forms: KeyForms,
    values: AuthValues,
}

impl Deref for AuthConfig {
    type Target = AuthValues;

    fn deref(&self) -> &AuthValues {
        &self.values
    }
}

impl DerefMut for AuthConfig {
    fn deref_mut(&mut self) -> &mut AuthValues {
        &mut self.values
    }
}

/// The keys that were given, and which forms of them count for one listener or mechanism.
#[derive(Clone)]
struct KeyForms {
    given: Arc<Properties>,
    origins: Arc<BTreeMap<String, Origin>>,
    /// The starts of the keys that count, the one that wins first.
    prefixes: Vec<String>,
}

/// Shows no value, since one may be a secret.
impl std::fmt::Debug for KeyForms {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.prefixes.fmt(formatter)
    }
}

impl KeyForms {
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
    /// The settings of TLS and SASL, without any listener's own. Stored ones count only after
    /// [`Self::with_stored_security`].
    pub fn authentication(&self) -> AuthConfig {
        AuthConfig::of_layers(&self.layers)
    }
}

impl AuthConfig {
    fn of_layers(layers: &Layers) -> Self {
        let (given, origins) = (Arc::clone(&layers.fixed), Arc::clone(&layers.origins));
        let forms = KeyForms { given, origins, prefixes: Vec::new() };
        let given = Layers { own: Arc::default(), ..layers.clone() };
        Self { forms, values: AuthValues::read(|setting| given.value(setting)) }
    }

    /// The settings of TLS and SASL among a client's, over those that JVM options stand for.
    pub fn of_client(
        properties: &Properties,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self, ConfigError> {
        let (mut fixed, mut origins) = (Properties::new(), BTreeMap::new());
        for entry in jvm::entries(variables)? {
            origins.insert(entry.name.clone(), entry.origin);
            fixed.insert(entry.name, entry.text);
        }
        fixed.extend(properties.clone());
        Self::of_properties(fixed, Arc::new(origins))
    }

    /// The settings for reaching an OAuth endpoint. As in Kafka, they are the `ssl.*` options of
    /// a login module, and of the settings here only the default trust store counts.
    pub fn of_login_module(&self, options: &Properties) -> Result<Self, ConfigError> {
        let mut fixed = options.clone();
        fixed.retain(|name, _| name.starts_with("ssl."));
        let mut origins = BTreeMap::new();
        let names = AuthValues::settings().into_iter().map(|setting| setting.name);
        for name in names.filter(|name| name.starts_with("klamm.default.truststore.")) {
            fixed.extend(self.forms.find(name).map(|(_, text)| (name.into(), text.clone())));
            origins.extend(self.origin(name).map(|origin| (name.into(), origin.clone())));
        }
        Self::of_properties(fixed, Arc::new(origins))
    }

    fn of_properties(
        mut fixed: Properties,
        origins: Arc<BTreeMap<String, Origin>>,
    ) -> Result<Self, ConfigError> {
        for setting in AuthValues::settings() {
            if let Some(text) = fixed.get_mut(setting.name) {
                *text = setting.tidy(text);
                let origin = origins.get(setting.name);
                setting.parse(text).map_err(|error| error.with_origin(origin))?;
            }
        }
        Ok(Self::of_layers(&Layers { fixed: Arc::new(fixed), origins, ..Layers::default() }))
    }

    /// These settings under those that start with `listener.name.LISTENER.`.
    pub fn of_listener(&self, listener: &ListenerName) -> Result<Self, ConfigError> {
        self.under(format!("{LISTENER_PREFIX}{}.", listener.as_str().to_lowercase()))
    }

    /// A listener's settings under those that start with `listener.name.LISTENER.MECHANISM.`.
    pub fn of_mechanism(&self, mechanism: &str) -> Result<Self, ConfigError> {
        let listener = self.forms.prefixes.first().map_or("", String::as_str);
        self.under(format!("{listener}{}.", mechanism.to_lowercase()))
    }

    /// These settings under those that start with `klamm.http.`.
    pub fn of_http(&self) -> Result<Self, ConfigError> {
        self.under(HTTP_PREFIX.into())
    }

    fn under(&self, prefix: String) -> Result<Self, ConfigError> {
        let value = |setting: &Setting| {
            let (key, text) = self.forms.form(&prefix, setting.name)?;
            let blame =
                |error: ConfigError| error.of_key(key).with_origin(self.forms.origins.get(key));
            Some(setting.parse(&setting.tidy(text)).map_err(blame))
        };
        AuthValues::settings().iter().filter_map(value).try_for_each(|parsed| parsed.map(drop))?;
        let mut narrowed = self.clone();
        narrowed.values.update(|setting| value(setting)?.ok());
        narrowed.forms.prefixes.insert(0, prefix);
        Ok(narrowed)
    }

    /// Whether the setting was given for this very listener or mechanism.
    pub fn is_own(&self, name: &str) -> bool {
        self.forms.prefixes.first().is_some_and(|prefix| self.forms.form(prefix, name).is_some())
    }

    /// 0 if the plain form of a setting applies here, 1 for a listener's and 2 for a mechanism's.
    /// `None` if no form is given.
    pub fn specificity(&self, name: &str) -> Option<usize> {
        let mut prefixes = self.forms.prefixes.iter().rev();
        let scoped = prefixes.rposition(|prefix| self.forms.form(prefix, name).is_some());
        scoped.map(|index| index + 1).or(self.forms.given.contains_key(name).then_some(0))
    }

    /// Where the form of a setting that applies here was given.
    pub fn origin(&self, name: &str) -> Option<&Origin> {
        self.forms.origins.get(self.forms.find(name)?.0)
    }

    /// The key that sets `name` for this very listener or mechanism.
    pub fn own_key(&self, name: &str) -> String {
        format!("{}{name}", self.forms.prefixes.first().map_or("", String::as_str))
    }

    /// Refuses the value that a setting has here, naming the key as the operator wrote it.
    pub fn refuse(&self, name: &str, reason: impl ToString) -> ConfigError {
        let (setting, given) = (BROKER.get(name), self.forms.find(name));
        let text = given.map(|(_, text)| text).or_else(|| setting?.default.as_ref());
        let shown = match text {
            Some(_) if setting.is_none_or(|setting| setting.kind == Kind::Password) => HIDDEN,
            Some(url) if name.ends_with(".url") && url.contains('@') => HIDDEN,
            Some(text) => text.trim(),
            None => "null",
        };
        let key = given.map_or(name, |(key, _)| key);
        ConfigError::invalid(key, shown, reason.to_string()).with_origin(self.origin(name))
    }
}
