//! Kafka's rules for changing a broker's settings while it runs.

use klamm_protocol::ApiError;

use crate::error::{HIDDEN, excerpt};
use crate::key::{as_variable, plain_forms};
use crate::listener_key::{LISTENER_LIMITS, ListenerKey};
use crate::listeners::{Listeners, PROTOCOL_MAP, protocol_map};
use crate::providers::is_provider_key;
use crate::setting::UpdateMode;
use crate::stored_security::{is_stored_password, security_setting};
use crate::table::{BROKER, Refused, is_in_a_family, is_live_tuning};
use crate::unknown::Unknown;
use crate::{BrokerConfig, ConfigError, Properties, checks, cordon};

/// Each is compared with every known key, to find a mistyped one.
const MAX_UNDECLARED_KEYS: usize = 100;

/// One change may at most halve or double these.
const THREAD_COUNTS: [&str; 6] = [
    "background.threads",
    "log.cleaner.threads",
    "num.io.threads",
    NETWORK_THREADS,
    "num.recovery.threads.per.data.dir",
    "num.replica.fetchers",
];
const NETWORK_THREADS: &str = "num.network.threads";

const REPORTERS: &str = "metric.reporters";
const JMX_REPORTER: &str = "org.apache.kafka.common.metrics.JmxReporter";

/// Whose stored settings are altered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerScope {
    ThisBroker,
    EveryBroker,
}

impl BrokerConfig {
    /// These settings, once `stored` has replaced what was stored in that scope.
    pub fn with_stored(&self, scope: BrokerScope, stored: &Properties) -> Self {
        match scope {
            BrokerScope::ThisBroker => self.with_dynamic(&self.layers.cluster, stored),
            BrokerScope::EveryBroker => self.with_dynamic(stored, &self.layers.own),
        }
    }

    /// Checks a change after which `altered` is stored, and which has `written` some of its keys.
    pub(crate) fn check_alteration(
        &self,
        scope: BrokerScope,
        written: &[(&str, &str)],
        altered: &Properties,
    ) -> Result<(), ApiError> {
        check_update_modes(scope, written)?;
        // Kafka answers a bad broker value with INVALID_REQUEST, unlike a bad topic value.
        let checked = self.check_values(scope, written, altered);
        checked.map_err(|error| ApiError::invalid_request(error.to_string()))
    }

    fn check_values(
        &self,
        scope: BrokerScope,
        written: &[(&str, &str)],
        altered: &Properties,
    ) -> Result<(), ConfigError> {
        let next = self.with_stored(scope, altered);
        for &(key, text) in written {
            if let Some(setting) = plain_forms(key).find_map(|name| BROKER.get(name)) {
                setting.parse(text).map_err(|error| error.of_key(key))?;
            }
            self.check_names_no_provider(key, text)?;
            next.check_admits_somebody(key, text)?;
            if !next.is_for_a_later_listener(key) {
                next.check_broker_key(key, text)?;
            }
            next.check_url_is_allowed(key, text)?;
            match key {
                cordon::CORDONED => next.check_cordoned_dirs()?,
                REPORTERS => self.check_reporters(&next)?,
                _ => {}
            }
        }
        self.check_thread_counts(&next)?;
        if !next.listens_as(self) {
            self.check_listeners(&next)?;
        }
        let outcome = match scope {
            BrokerScope::ThisBroker => next,
            // Other brokers may lack this one's own settings.
            BrokerScope::EveryBroker => self.with_dynamic(altered, &Properties::new()),
        };
        checks::consistent_while_running(&outcome.layers, &outcome)
    }

    /// A listener's keys may be stored before it is added, once its name has a protocol.
    fn is_for_a_later_listener(&self, key: &str) -> bool {
        let Some(parsed) = ListenerKey::parse(key) else { return false };
        let protocols = protocol_map(&self.layers).unwrap_or_default();
        security_setting(key).is_some()
            && !parsed.is_for_any_of(&self.listeners)
            && protocols.keys().any(|listener| parsed.after(listener).is_some())
    }

    /// Nobody could undo a limit of 0, unless another listener is exempt from it.
    fn check_admits_somebody(&self, key: &str, text: &str) -> Result<(), ConfigError> {
        let is_of_a_listener = ListenerKey::parse(key).is_some_and(|key| key.limit().is_some());
        let is_of_the_only_one = LISTENER_LIMITS.contains(&key) && self.listeners.len() == 1;
        if (is_of_a_listener || is_of_the_only_one) && text.trim().parse() == Ok(0) {
            return Err(ConfigError::invalid(key, text, "Value must be at least 1"));
        }
        Ok(())
    }

    /// Kafka refuses a class that it cannot load. One that is in use has been loaded.
    fn check_reporters(&self, next: &Self) -> Result<(), ConfigError> {
        let (in_use, wanted) = (self.layers.get(REPORTERS), next.layers.get(REPORTERS));
        let is_there = |class: &String| class == JMX_REPORTER || in_use.items().contains(class);
        if wanted.items().iter().all(is_there) {
            return Ok(());
        }
        Err(next.layers.refuse(REPORTERS, "Klamm does not support Java plug-ins"))
    }

    fn check_thread_counts(&self, next: &Self) -> Result<(), ConfigError> {
        for key in THREAD_COUNTS {
            let (old, new) = (self.layers.get(key).as_integer(), next.layers.get(key).as_integer());
            let shown = if self.layers.is_provided(key) { HIDDEN.into() } else { old.to_string() };
            let reason = if new == old {
                continue;
            } else if new < 1 {
                "Value must be at least 1".into()
            } else if new < old / 2 {
                format!("Value must be at least half the current value {shown}")
            } else if new > (old * 2).max(1) {
                format!("Value must be no more than double the current value {shown}")
            } else {
                continue;
            };
            return Err(next.layers.refuse(key, reason));
        }
        Ok(())
    }

    fn check_listeners(&self, next: &Self) -> Result<(), ConfigError> {
        for new in Listeners::resolve(&next.layers)?.bound {
            let old = self.listeners.iter().find(|old| old.listener == new.listener);
            if old.is_some_and(|old| old.protocol != new.protocol) {
                let name = new.listener;
                let reason =
                    format!("Security protocol cannot be updated for existing listener {name}");
                return Err(next.layers.refuse(PROTOCOL_MAP, reason));
            }
        }
        Ok(())
    }
}

fn check_update_modes(scope: BrokerScope, written: &[(&str, &str)]) -> Result<(), ApiError> {
    if written.iter().filter(|(key, _)| BROKER.get(key).is_none()).count() > MAX_UNDECLARED_KEYS {
        let message = format!("A change may have at most {MAX_UNDECLARED_KEYS} unknown keys");
        return Err(ApiError::invalid_request(message));
    }
    let modes: Vec<_> = written.iter().map(|(key, _)| (*key, update_mode(key))).collect();
    let refuse = |mode, message: &str| {
        let keys: Vec<&str> = modes.iter().filter(|it| it.1 == mode).map(|(key, _)| *key).collect();
        if keys.is_empty() {
            return Ok(());
        }
        Err(ApiError::invalid_request(format!("{message}: [{}]", excerpt(&keys.join(", ")))))
    };
    refuse(UpdateMode::ReadOnly, "Cannot update these configs dynamically")?;
    refuse(
        UpdateMode::PerListener,
        "These security configs can be dynamically updated only per-listener using the listener prefix",
    )?;
    if scope == BrokerScope::EveryBroker {
        refuse(
            UpdateMode::PerBroker,
            "Cannot update these configs at default cluster level, broker id must be specified",
        )?;
    }
    Ok(())
}

/// Where this very key can be stored. Kafka stores any key that it does not know, for plug-ins.
/// Klamm does too, unless the key looks as if it were to protect something.
pub(crate) fn update_mode(key: &str) -> UpdateMode {
    if let Some(setting) = BROKER.get(key) {
        return setting.update_mode;
    }
    let listener_key = ListenerKey::parse(key);
    let is_shared = |name: &str| name == NETWORK_THREADS || LISTENER_LIMITS.contains(&name);
    if is_provider_key(key) || is_unencrypted_secret(key) {
        UpdateMode::ReadOnly
    } else if let Some(listener_key) = listener_key {
        match listener_key.setting() {
            Some(setting) if is_shared(setting.name) => UpdateMode::ClusterWide,
            Some(setting) if setting.acts && security_setting(key).is_none() => {
                UpdateMode::ReadOnly
            }
            _ => UpdateMode::PerBroker,
        }
    } else if let Some(refused) = Refused::of(key) {
        if refused.is_per_broker() { UpdateMode::PerBroker } else { UpdateMode::ReadOnly }
    } else if is_live_tuning(key) {
        UpdateMode::PerBroker
    } else if Unknown::new(key).may_protect() {
        UpdateMode::ReadOnly
    } else if is_stored_password(key) {
        UpdateMode::PerBroker
    } else {
        UpdateMode::ClusterWide
    }
}

/// A secret of Kafka's that its format has no way to store encrypted.
fn is_unencrypted_secret(key: &str) -> bool {
    let key = as_variable(key);
    let is_secret = [".secret", ".passphrase"].iter().any(|ending| key.ends_with(ending));
    is_secret && plain_forms(&key).any(is_in_a_family)
}
