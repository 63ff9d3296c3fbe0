//! Stops start-up on a stored setting that protects access or data and cannot take effect.

use klamm_protocol::BrokerId;

use crate::error::excerpt;
use crate::ignored::Ignored;
use crate::key::identity;
use crate::layers::IGNORED_KEYS;
use crate::listener_key::ListenerKey;
use crate::protection::would_protect_more;
use crate::setting::{Kind, Setting, list_items};
use crate::table::{BROKER, Refused, TOPIC, is_live_tuning};
use crate::{BrokerConfig, ConfigError, Origin, Properties};

impl BrokerConfig {
    /// Checks what is stored for one broker, or with `None` for all.
    pub fn check_stored_for_broker(
        &self,
        id: Option<BrokerId>,
        stored: &Properties,
    ) -> Result<(), ConfigError> {
        let name = id.map_or("<default>".into(), |id| id.to_string());
        self.check_each(stored, format!("/config/brokers/{name}"), |key, text| {
            // A limit for every broker may name a listener that only others have.
            let is_limit = ListenerKey::parse(key).is_some_and(|key| key.limit().is_some());
            if is_limit && id.is_none() { Ok(()) } else { self.check_broker_key(key, text) }
        })
    }

    pub fn check_stored_for_topic(
        &self,
        topic: &str,
        stored: &Properties,
    ) -> Result<(), ConfigError> {
        self.check_each(stored, format!("/config/topics/{topic}"), |key, text| {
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
        znode: String,
        check: impl Fn(&str, &str) -> Result<(), ConfigError>,
    ) -> Result<(), ConfigError> {
        for (key, text) in stored.iter().filter(|(key, _)| !self.layers.ignores_stored(key)) {
            if let Err(mut error) = check(key, text) {
                if let ConfigError::Invalid { origin, reason, .. } = &mut error {
                    *origin = Some(Origin::Stored(znode));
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
        if setting.is_some_and(|setting| setting.kind == Kind::Password) {
            let reason = "Klamm cannot decrypt it: write it in the settings file";
            return Err(ConfigError::invalid(key, "[hidden]", reason));
        }
        if let Some(ignored) = Ignored::find(&self.layers, key, text) {
            return if ignored.protects { Err(ignored.refusal(key)) } else { Ok(()) };
        }
        // A listener that is not advertised is closed to clients that follow the metadata.
        let is_advertised = key == "advertised.listeners";
        let Some(setting) = setting.filter(|setting| setting.is_protective() || is_advertised)
        else {
            return Ok(());
        };
        if setting.dynamic {
            return setting.parse(text).map(drop).map_err(|error| error.of_key(key));
        }
        let is_needed = listener_key.is_some()
            || is_advertised
            || would_protect_more(&self.layers, setting, text);
        if !is_needed || self.is_given_too(key, setting, text) {
            Ok(())
        } else {
            let line = format!("{}={}", excerpt(key), excerpt(text.trim()));
            let reason =
                format!("Klamm does not read it there: write {line:?} in the settings file");
            Err(ConfigError::invalid(key, text.trim(), reason))
        }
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
