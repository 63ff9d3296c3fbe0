//! TLS from Kafka's `ssl.*` settings, for a listener and for connections to other brokers.

mod client_auth;
pub(crate) mod crypto;
pub(crate) mod options;
pub(crate) mod replacement;
pub(crate) mod store;
mod subject;
mod verify;
mod version_1;

use std::path::PathBuf;
use std::sync::Arc;

use klamm_config::{AuthConfig, ConfigError, SecurityProtocol};
use rustls::pki_types::CertificateDer;
use rustls::server::NoServerSessionStorage;
use rustls::{ClientConfig, ServerConfig};

pub(crate) use self::client_auth::check_client_auth_takes_effect;
use self::subject::MappingRules;
use self::verify::{ClientVerifier, ServerVerifier, Trust};
use crate::Principal;
use crate::reload::Reloading;

/// A listener's certificate, and its demands on those of its clients.
#[derive(Clone)]
pub struct ServerTls {
    config: Arc<Reloading<ServerConfig>>,
    rules: Arc<MappingRules>,
}

impl ServerTls {
    pub(crate) fn load(
        config: &AuthConfig,
        protocol: SecurityProtocol,
    ) -> Result<Self, ConfigError> {
        let rules = MappingRules::parse(&config.ssl_principal_mapping_rules)
            .map_err(|reason| config.refuse("ssl.principal.mapping.rules", reason))?;
        let mut config = config.clone();
        if protocol.has_sasl()
            && !config.is_own("ssl.client.auth")
            && config.ssl_client_auth != "none"
        {
            let key = config.own_key("ssl.client.auth");
            tracing::info!(
                "As in Kafka, a SASL_SSL listener asks for certificates only with {key}"
            );
            config.ssl_client_auth = "none".into();
        }
        let config = Reloading::new(files(&config), move || server(&config))?;
        Ok(Self { config: Arc::new(config), rules: Arc::new(rules) })
    }

    /// Blocks, to read any store that has changed.
    pub fn config(&self) -> Arc<ServerConfig> {
        self.config.get()
    }

    /// The user whom a verified certificate stands for.
    pub fn principal(&self, certificate: Option<&CertificateDer<'_>>) -> Result<Principal, String> {
        let Some(certificate) = certificate else { return Ok(Principal::ANONYMOUS) };
        let subject = subject::distinguished_name(certificate).ok_or("its subject is malformed")?;
        let name = self.rules.apply(&subject);
        let name =
            name.ok_or_else(|| format!("no ssl.principal.mapping.rules match {subject:?}"))?;
        Ok(Principal::user(&name))
    }
}

/// What a caller trusts of brokers, and any certificate that it shows them.
#[derive(Clone)]
pub struct ClientTls(Arc<Reloading<ClientConfig>>);

impl ClientTls {
    pub(crate) fn load(config: &AuthConfig) -> Result<Self, ConfigError> {
        let config = config.clone();
        Reloading::new(files(&config), move || client(&config)).map(Arc::new).map(Self)
    }

    /// Blocks, to read any store that has changed.
    pub fn config(&self) -> Arc<ClientConfig> {
        self.0.get()
    }
}

fn files(config: &AuthConfig) -> Vec<PathBuf> {
    let default = config.klamm_default_truststore_location.as_ref();
    let trust_store = config.ssl_truststore_location.as_ref().or(default);
    config.ssl_keystore_location.iter().chain(trust_store).cloned().collect()
}

fn server(config: &AuthConfig) -> Result<ServerConfig, ConfigError> {
    let builder = options::negotiable(config, ServerConfig::builder_with_provider)?;
    let builder = match config.ssl_client_auth.as_str() {
        "none" => builder.with_no_client_auth(),
        _ if !options::has_trust_store(config) => {
            let reason = "Any certificate from a public authority would log in: set \
                          ssl.truststore.location to the authorities of your clients";
            return Err(config.refuse("ssl.client.auth", reason));
        }
        demand => {
            let trust = Trust::new(options::trusted(config)?);
            let verifier = ClientVerifier::new(trust, demand == "required");
            builder.with_client_cert_verifier(Arc::new(verifier))
        }
    };
    let mut server = builder.with_cert_resolver(options::identity(config)?);
    // A resumed session would skip the check of a certificate that has since expired.
    server.session_storage = Arc::new(NoServerSessionStorage {});
    server.send_tls13_tickets = 0;
    Ok(server)
}

fn client(config: &AuthConfig) -> Result<ClientConfig, ConfigError> {
    let checks_host = config.ssl_endpoint_identification_algorithm.is_some();
    let verifier = ServerVerifier { trust: Trust::new(options::trusted(config)?), checks_host };
    let builder = options::negotiable(config, ClientConfig::builder_with_provider)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    if config.ssl_keystore_location.is_none() && config.ssl_keystore_key.is_none() {
        return Ok(builder.with_no_client_auth());
    }
    Ok(builder.with_client_cert_resolver(options::identity(config)?))
}
