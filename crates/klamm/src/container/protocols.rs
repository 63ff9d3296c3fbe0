//! Whether a broker's listeners use TLS or SASL.

use klamm_config::BrokerConfig;

/// Whether a listener or the console needs the key store.
pub(super) fn uses_tls(config: &BrokerConfig) -> bool {
    let console = config.http().map(|http| &http.endpoint);
    config.listeners.iter().chain(console).any(|endpoint| endpoint.protocol.has_tls())
}

pub(super) fn uses_sasl(config: &BrokerConfig) -> bool {
    config.listeners.iter().any(|endpoint| endpoint.protocol.has_sasl())
}
