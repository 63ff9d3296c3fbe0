//! All that a broker's listeners ask of clients and that it shows to its peers, from the settings
//! that it was given and those that are stored for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_config::{BrokerConfig, ConfigError, ListenerName, Origin, SecurityProtocol};

use crate::http::check_console_asks_no_less;
use crate::listener::{ListenerSecurity, PeerSecurity};
use crate::passwords::PasswordEncoder;
use crate::tls::check_client_auth_takes_effect;
use crate::tls::replacement::{check_mutual_trust, check_same_identity};

pub struct BrokerSecurity {
    /// Those that are not PLAINTEXT.
    pub listeners: BTreeMap<ListenerName, Arc<ListenerSecurity>>,
    pub peers: PeerSecurity,
}

impl BrokerSecurity {
    /// Blocks, to decrypt passwords, read stores and fetch keys.
    pub fn load(config: &BrokerConfig) -> Result<Self, ConfigError> {
        let (given, live) = (config.without_stored(), in_force(config)?);
        if let Err(error) = check_client_auth_takes_effect(&live) {
            // The file's demand may have been for a listener that has since been removed.
            if matches!(live.authentication().origin("ssl.client.auth"), Some(Origin::Stored(_))) {
                return Err(error);
            }
            check_client_auth_takes_effect(&given)?;
        }
        if !config.listens_as(&given) {
            check_console_asks_no_less(&given, &live)?;
        }
        let mut listeners = BTreeMap::new();
        for endpoint in &live.listeners {
            if endpoint.protocol != SecurityProtocol::Plaintext {
                let security = ListenerSecurity::load(&live, endpoint)?;
                listeners.insert(endpoint.listener.clone(), Arc::new(security));
            }
        }
        Ok(Self { listeners, peers: PeerSecurity::load(&live)? })
    }

    /// Blocks. Checks that a broker which runs with `old` can go on with `new`.
    pub fn check_change(old: &BrokerConfig, new: &BrokerConfig) -> Result<(), ConfigError> {
        Self::load(new)?;
        let Ok(old) = in_force(old) else { return Ok(()) };
        let new = in_force(new)?;
        for endpoint in new.listeners.iter().filter(|endpoint| endpoint.protocol.has_tls()) {
            let listener = &endpoint.listener;
            if !old.listeners.iter().any(|running| running.listener == *listener) {
                continue;
            }
            let before = old.authentication().of_listener(listener)?;
            let after = new.authentication().of_listener(listener)?;
            check_same_identity(&before, &after)?;
            if *listener == new.inter_broker_listener && new.zookeeper_connect.is_some() {
                check_mutual_trust(&before, &after)?;
            }
        }
        Ok(())
    }
}

fn in_force(config: &BrokerConfig) -> Result<BrokerConfig, ConfigError> {
    config.with_stored_security(|stored| PasswordEncoder::new(config).decrypt(stored))
}
