//! Refuses a demand for client certificates that no listener would make.

use klamm_config::{BrokerConfig, ConfigError, Origin, SecurityProtocol};

const KEY: &str = "ssl.client.auth";

/// As in Kafka, only SSL listeners heed the plain `ssl.client.auth`. Files rely on that where an
/// SSL listener stands beside a SASL_SSL one. Without an SSL listener it would do nothing at all.
pub(crate) fn check_client_auth_takes_effect(config: &BrokerConfig) -> Result<(), ConfigError> {
    let plain = config.authentication();
    // Bitnami's image supplies `required` by itself.
    let is_from_operator = plain.origin(KEY) != Some(&Origin::BuiltIn);
    let takes_effect = config.listeners.iter().any(|it| it.protocol == SecurityProtocol::Ssl);
    if plain.ssl_client_auth != "required" || !is_from_operator || takes_effect {
        return Ok(());
    }
    let sasl_ssl: Vec<_> = config.listeners.iter().filter(|it| it.protocol.has_tls()).collect();
    if sasl_ssl.is_empty() {
        return Err(plain.refuse(KEY, "No listener has TLS: make one SSL, or remove this"));
    }
    for endpoint in sasl_ssl {
        let own = plain.of_listener(&endpoint.listener)?;
        if !own.is_own(KEY) {
            let reason = format!(
                "As in Kafka, a SASL_SSL listener does not heed it: set {} to required, or to \
                 none if its clients have no certificates",
                own.own_key(KEY)
            );
            return Err(plain.refuse(KEY, reason));
        }
    }
    Ok(())
}
