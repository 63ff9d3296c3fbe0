//! The listeners and the settings of TLS and SASL that are stored for one broker.

use std::sync::Arc;

use crate::error::HIDDEN;
use crate::key::{as_variable, identity};
use crate::layers::Layers;
use crate::listener_key::ListenerKey;
use crate::listeners::DYNAMIC_KEYS;
use crate::setting::{Kind, Setting, UpdateMode};
use crate::table::{AuthValues, BROKER};
use crate::{BrokerConfig, ConfigError, Origin, Properties, Secret};

/// Whether a value is stored encrypted. Kafka goes by the key's ending.
pub fn is_stored_password(key: &str) -> bool {
    let key = as_variable(key);
    let is_password = |setting: &&Setting| {
        setting.kind == Kind::Password && setting.update_mode != UpdateMode::ReadOnly
    };
    BROKER.iter().filter(is_password).any(|setting| key.ends_with(setting.name))
}

/// The setting of TLS or SASL that a key changes when it is stored for one broker. Klamm's own
/// settings, and those that allow something, limit the others, so only the operator sets them.
pub(crate) fn security_setting(key: &str) -> Option<&'static Setting> {
    let setting = match ListenerKey::parse(key) {
        Some(key) => key.setting()?,
        None => BROKER.get(key).filter(|setting| setting.is_dynamic())?,
    };
    let is_the_operators = ["klamm.", "zookeeper.", "ssl.allow.", "sasl.oauthbearer.allow."]
        .iter()
        .any(|start| setting.name.starts_with(start));
    (AuthValues::declares(setting.name) && !is_the_operators).then_some(setting)
}

/// Whether a stored key changes what the broker listens on, or what its listeners ask of clients.
pub(crate) fn concerns_listeners(key: &str) -> bool {
    DYNAMIC_KEYS.contains(&key) || security_setting(key).is_some()
}

impl BrokerConfig {
    /// Whether the same listeners, and the same settings of TLS and SASL, are stored for both.
    pub fn listens_as(&self, other: &Self) -> bool {
        let concerns = |(key, _): &(&String, &String)| concerns_listeners(key);
        self.layers.own.iter().filter(concerns).eq(other.layers.own.iter().filter(concerns))
    }

    /// These settings, with the stored ones of TLS and SASL in force: [`Self::authentication`] has
    /// them only in the result, which is for nothing else. `decrypt` opens a stored password.
    pub fn with_stored_security(
        &self,
        decrypt: impl Fn(&str) -> Result<Secret, String>,
    ) -> Result<Self, ConfigError> {
        let origin = Origin::stored_for(self.broker_id);
        let mut fixed = Properties::clone(&self.layers.fixed);
        let mut origins = Arc::unwrap_or_clone(self.layers.origins.clone());
        for (key, text) in self.layers.own.iter() {
            let Some(setting) = security_setting(key) else { continue };
            if self.layers.ignores_stored(key) {
                continue;
            }
            let check = || {
                let text = match setting.kind {
                    Kind::Password => decrypt(text)
                        .map_err(|reason| ConfigError::invalid(key, HIDDEN, reason))?
                        .expose()
                        .into(),
                    _ => setting.tidy(text),
                };
                self.check_names_no_provider(key, &text)?;
                setting.parse(&text).map_err(|error| error.of_key(key))?;
                Ok(text)
            };
            let text = check().map_err(|error: ConfigError| error.with_origin(Some(&origin)))?;
            let spelled = identity(key);
            fixed.retain(|given, _| identity(given) != spelled);
            fixed.insert(key.clone(), text);
            origins.insert(key.clone(), origin.clone());
        }
        let mut config = self.clone();
        config.layers =
            Layers { fixed: Arc::new(fixed), origins: Arc::new(origins), ..Layers::default() };
        Ok(config)
    }
}
