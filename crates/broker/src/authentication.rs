//! The listeners' demands on their clients, and the threads on which those are checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_config::{BrokerConfig, ConfigError, ListenerName, SecurityProtocol};
use klamm_protocol::Clock;
use klamm_security::ListenerSecurity;
use klamm_security::tls::check_client_auth_takes_effect;
use tokio::sync::Semaphore;

/// However many clients connect at once, only this many threads work on their handshakes.
const HANDSHAKE_THREADS: usize = 4;

pub(crate) struct Authentication {
    listeners: BTreeMap<ListenerName, Arc<ListenerSecurity>>,
    threads: Arc<Semaphore>,
    pub(crate) clock: Arc<dyn Clock>,
}

impl Authentication {
    /// Blocks, to read stores and fetch keys.
    pub(crate) fn load(config: &BrokerConfig, clock: Arc<dyn Clock>) -> Result<Self, ConfigError> {
        check_client_auth_takes_effect(config)?;
        let secured =
            config.listeners.iter().filter(|it| it.protocol != SecurityProtocol::Plaintext);
        let listeners = secured.map(|endpoint| {
            Ok((endpoint.listener.clone(), Arc::new(ListenerSecurity::load(config, endpoint)?)))
        });
        let listeners = listeners.collect::<Result<_, ConfigError>>()?;
        Ok(Self { listeners, threads: Arc::new(Semaphore::new(HANDSHAKE_THREADS)), clock })
    }

    /// `None` for a PLAINTEXT listener.
    pub(crate) fn of(&self, listener: &ListenerName) -> Option<&Arc<ListenerSecurity>> {
        self.listeners.get(listener)
    }

    /// Does cryptography for a client that may be anyone, away from the reactor.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let permit = Arc::clone(&self.threads).acquire_owned().await;
        blocking(move || (work(), permit).0).await
    }
}
