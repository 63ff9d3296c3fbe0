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
        let listener = login_listener(config, http)?;
        let settings = config.authentication().of_listener(&listener.listener)?;
        let listener_needs_certificate = needs_certificate(&settings, listener.protocol);
        let mut settings = settings.of_http()?;
        let has_tls = http.endpoint.protocol.has_tls();
        if !has_tls && let Some(name) = own_tls_setting(&settings) {
            let reason = "The HTTP listener has no TLS: start klamm.http.listener with https://";
            return Err(settings.refuse(name, reason));
        }
        // Its own form of the key can ask for more than the listener does, and never for less.
        let is_own = settings.is_own("ssl.client.auth");
        let own_demand = if is_own { settings.ssl_client_auth.as_str() } else { "none" };
        let needs_certificate = listener_needs_certificate || own_demand == "required";
        let asks = needs_certificate || own_demand == "requested";
        settings.ssl_client_auth = if asks { "requested" } else { "none" }.into();
        let tls = has_tls.then(|| ServerTls::load(&settings, SecurityProtocol::Ssl)).transpose()?;
        Ok(Self { listener, tls, needs_certificate })
    }

    pub fn needs_login(&self) -> bool {
        self.needs_certificate || self.listener.protocol.has_sasl()
    }
}

/// The HTTP listener starts before the store is open, and keeps what the settings file asks. So no
/// stored setting may remove the listener that it stands for, or change whose certificates count.
pub(crate) fn check_console_asks_no_less(
    given: &BrokerConfig,
    live: &BrokerConfig,
) -> Result<(), ConfigError> {
    const REMEDY: &str = "make this change in the settings file, or there set \
                          klamm.http.login.listener to another listener";
    let Some(http) = given.http() else { return Ok(()) };
    let Endpoint { listener, protocol, .. } = login_listener(given, http)?;
    if !live.listeners.iter().any(|it| it.listener == listener && it.protocol == protocol) {
        let reason = format!("The console admits whom {listener} admits: {REMEDY}");
        return Err(live.refuse_listeners(reason));
    }
    let before = given.authentication().of_listener(&listener)?;
    let after = live.authentication().of_listener(&listener)?;
    if !needs_certificate(&after, protocol) {
        return Ok(());
    }
    let reason = format!("The console takes the certificates that {listener} takes: {REMEDY}");
    if !needs_certificate(&before, protocol) {
        return Err(after.refuse("ssl.client.auth", reason));
    }
    let (before, after) = (before.of_http()?, after.of_http()?);
    let trust = |settings: &AuthConfig| {
        let inline = settings.ssl_truststore_certificates.as_ref();
        let inline = inline.map(|text| text.expose().to_owned());
        (
            settings.ssl_truststore_location.clone(),
            inline,
            settings.ssl_principal_mapping_rules.clone(),
        )
    };
    if http.endpoint.protocol.has_tls() && trust(&before) != trust(&after) {
        return Err(after.refuse("ssl.truststore.location", reason));
    }
    Ok(())
}

fn login_listener(config: &BrokerConfig, http: &HttpConfig) -> Result<Endpoint, ConfigError> {
    http.login_listener.clone().map_or_else(|| default_listener(config), Ok)
}

/// A setting of the HTTP listener's own that makes sense only with TLS.
fn own_tls_setting(settings: &AuthConfig) -> Option<&'static str> {
    let asks_for_tls = [
        ("ssl.client.auth", settings.ssl_client_auth != "none"),
        ("ssl.keystore.location", settings.ssl_keystore_location.is_some()),
        ("ssl.keystore.key", settings.ssl_keystore_key.is_some()),
        ("ssl.truststore.location", settings.ssl_truststore_location.is_some()),
        ("ssl.truststore.certificates", settings.ssl_truststore_certificates.is_some()),
    ];
    let own = asks_for_tls.into_iter().find(|(name, asks)| *asks && settings.is_own(name));
    own.map(|(name, _)| name)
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
