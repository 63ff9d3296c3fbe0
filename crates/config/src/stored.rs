//! Stops start-up on a stored setting that protects access or data and cannot take effect.

use klamm_protocol::BrokerId;

use crate::error::{HIDDEN, excerpt};
use crate::ignored::Ignored;
use crate::key::{identity, plain_forms};
use crate::layers::IGNORED_KEYS;
use crate::listener_key::ListenerKey;
use crate::listeners::{DYNAMIC_KEYS, Listeners};
use crate::protection::would_protect_more;
use crate::providers::{PROVIDERS, is_provider_key, references};
use crate::setting::{Kind, Setting, list_items};
use crate::stored_security::{concerns_listeners, security_setting};
use crate::table::{BROKER, Refused, TOPIC, is_live_tuning};
use crate::{BrokerConfig, ConfigError, Origin, Properties};

const ALLOWED_URLS: &str = "klamm.oauthbearer.allowed.urls";

impl BrokerConfig {
    /// Whether the operator asked to run without what is stored under this key.
    pub fn ignores_stored(&self, key: &str) -> bool {
        self.layers.ignores_stored(key)
    }

    /// Checks what is stored for one broker, or with `None` for all.
    pub fn check_stored_for_broker(
        &self,
        id: Option<BrokerId>,
        stored: &Properties,
    ) -> Result<(), ConfigError> {
        let config = match id {
            Some(_) => &self.with_dynamic(&self.layers.cluster, stored),
            None => self,
        };
        self.check_each(stored, Origin::stored_for(id), |key, text| {
            // Only other brokers may have that listener, or it has been removed.
            if ListenerKey::parse(key).is_some_and(|key| !key.is_for_any_of(&config.listeners)) {
                return Ok(());
            }
            self.check_names_no_provider(key, text)?;
            if id.is_none() && concerns_listeners(key) {
                let reason = "It counts only when it is stored for one broker";
                return Err(ConfigError::invalid(key, HIDDEN, reason));
            }
            if DYNAMIC_KEYS.contains(&key) {
                let refuse =
                    |error: ConfigError| ConfigError::invalid(key, text, error.to_string());
                Listeners::resolve(&config.layers).map_err(refuse)?;
            }
            config.check_url_is_allowed(key, text)?;
            config.check_broker_key(key, text)
        })
    }

    pub fn check_stored_for_topic(
        &self,
        topic: &str,
        stored: &Properties,
    ) -> Result<(), ConfigError> {
        self.check_each(stored, Origin::Stored(format!("/config/topics/{topic}")), |key, text| {
            match (TOPIC.get(key), Refused::of(key)) {
                (Some(setting), _) if setting.is_protective() => {
                    setting.parse(&setting.tidy(text)).map(drop)
                }
                (_, Some(refused)) => refused.check(key, text),
                _ => Ok(()),
            }
        })
    }

    fn check_each(
        &self,
        stored: &Properties,
        znode: Origin,
        check: impl Fn(&str, &str) -> Result<(), ConfigError>,
    ) -> Result<(), ConfigError> {
        for (key, text) in stored.iter().filter(|(key, _)| !self.layers.ignores_stored(key)) {
            if let Err(mut error) = check(key, text) {
                if let ConfigError::Invalid { origin, reason, .. } = &mut error {
                    *origin = Some(znode);
                    reason.push_str(&format!(
                        ". To start without the stored value, add its key to {IGNORED_KEYS}"
                    ));
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// Checks a key that is stored for a broker, or is about to be.
    pub(crate) fn check_broker_key(&self, key: &str, text: &str) -> Result<(), ConfigError> {
        if let Some(refused) = Refused::of(key) {
            return refused.check(key, text);
        }
        if is_live_tuning(key) {
            return Ok(());
        }
        let listener_key = ListenerKey::parse(key);
        let setting = listener_key.as_ref().map_or(BROKER.get(key), ListenerKey::setting);
        let takes_effect = security_setting(key).is_some();
        let is_password = setting.is_some_and(|setting| setting.kind == Kind::Password);
        if is_provider_key(key) || (is_password && !takes_effect) {
            let reason = "Klamm does not read it there: write it in the settings file";
            return Err(ConfigError::invalid(key, HIDDEN, reason));
        }
        if let Some(ignored) = Ignored::find(&self.layers, key, text) {
            return if ignored.protects { Err(ignored.refusal(key)) } else { Ok(()) };
        }
        let Some(setting) = setting.filter(|setting| setting.is_protective()) else {
            return Ok(());
        };
        if takes_effect || setting.is_dynamic() {
            return setting.parse(text).map(drop).map_err(|error| error.of_key(key));
        }
        let is_needed = listener_key.is_some() || would_protect_more(&self.layers, setting, text);
        if !is_needed || self.is_given_too(key, setting, text) {
            Ok(())
        } else {
            let line = format!("{}={}", excerpt(key), excerpt(text.trim()));
            let reason =
                format!("Klamm does not read it there: write {line:?} in the settings file");
            Err(ConfigError::invalid(key, text.trim(), reason))
        }
    }

    /// A stored reference is never resolved, and taken as text it would be a password that anyone
    /// can guess.
    pub(crate) fn check_names_no_provider(&self, key: &str, text: &str) -> Result<(), ConfigError> {
        let providers = self.layers.get(PROVIDERS);
        let is_listed = |name: &str| providers.items().iter().any(|listed| listed == name);
        if references(text).any(|reference| is_listed(reference.provider)) {
            let reason = "Config providers work only in the settings file: store the value itself";
            return Err(ConfigError::invalid(key, HIDDEN, reason));
        }
        Ok(())
    }

    /// The broker reads such a URL and sends on what it finds, so the operator must have named it.
    pub(crate) fn check_url_is_allowed(&self, key: &str, text: &str) -> Result<(), ConfigError> {
        let Some(setting) = security_setting(key).filter(|it| it.name.ends_with(".url")) else {
            return Ok(());
        };
        let url = text.trim();
        let is_given = self.layers.fixed.iter().any(|(given, text)| {
            plain_forms(&identity(given)).any(|name| name == setting.name) && text.trim() == url
        });
        let is_listed = self.layers.get(ALLOWED_URLS).items().iter().any(|listed| listed == url);
        if url.is_empty() || is_given || is_listed {
            return Ok(());
        }
        let reason = format!("A stored URL must be among the {ALLOWED_URLS} of the settings file");
        Err(ConfigError::invalid(key, HIDDEN, reason))
    }

    /// Whether the broker was started with the same value, in any order of its items.
    fn is_given_too(&self, key: &str, setting: &Setting, stored: &str) -> bool {
        let items = |text: &str| {
            let mut items: Vec<_> = list_items(&setting.tidy(text)).map(String::from).collect();
            items.sort();
            items
        };
        let mut given = self.layers.fixed.iter();
        given.any(|(name, text)| identity(name) == identity(key) && items(text) == items(stored))
    }
}
