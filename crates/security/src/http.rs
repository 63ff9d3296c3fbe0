//! What the HTTP listener asks of its clients: whatever one of the Kafka listeners asks.

use klamm_config::{AuthConfig, BrokerConfig, ConfigError, Endpoint, HttpConfig, SecurityProtocol};

use crate::tls::ServerTls;

pub struct HttpSecurity {
    /// The Kafka listener that it stands for.
    pub listener: Endpoint,
    /// It never insists on a certificate in the handshake, since a health check has none.
    pub tls: Option<ServerTls>,
    /// With SASL as well, the certificate admits a client and SASL names it.
    pub needs_certificate: bool,
}

impl HttpSecurity {
    /// Blocks, to read stores.
    pub fn load(config: &BrokerConfig, http: &HttpConfig) -> Result<Self, ConfigError> {
        let listener = match &http.login_listener {
            Some(chosen) => chosen.clone(),
            None => default_listener(config)?,
        };
        let settings = config.authentication().of_listener(&listener.listener)?;
        let needs_certificate = needs_certificate(&settings, listener.protocol);
        let mut settings = settings.of_http()?;
        settings.ssl_client_auth = if needs_certificate { "requested" } else { "none" }.into();
        let has_tls = http.endpoint.protocol.has_tls();
        let tls = has_tls.then(|| ServerTls::load(&settings, SecurityProtocol::Ssl)).transpose()?;
        Ok(Self { listener, tls, needs_certificate })
    }
}

/// The first that tells users apart, if any does. The brokers' own comes last.
fn default_listener(config: &BrokerConfig) -> Result<Endpoint, ConfigError> {
    let mut ranked = Vec::new();
    for endpoint in &config.listeners {
        let settings = config.authentication().of_listener(&endpoint.listener)?;
        let protocol = endpoint.protocol;
        let is_open = !protocol.has_sasl() && !needs_certificate(&settings, protocol);
        ranked.push(((is_open, endpoint.listener == config.inter_broker_listener), endpoint));
    }
    let (_, best) = ranked.into_iter().min_by_key(|(rank, _)| *rank).expect("there is a listener");
    Ok(best.clone())
}

fn needs_certificate(settings: &AuthConfig, protocol: SecurityProtocol) -> bool {
    match protocol {
        SecurityProtocol::Ssl => settings.ssl_client_auth != "none",
        SecurityProtocol::SaslSsl => {
            settings.is_own("ssl.client.auth") && settings.ssl_client_auth == "required"
        }
        SecurityProtocol::Plaintext | SecurityProtocol::SaslPlaintext => false,
    }
}
