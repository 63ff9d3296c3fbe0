//! Turns `ssl.*` settings into the parts of a TLS configuration, naming the key at fault.

use std::sync::Arc;

use klamm_config::{AuthConfig, ConfigError, Secret};
use rustls::crypto::{CryptoProvider, ring};
use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ConfigBuilder, ConfigSide, SupportedCipherSuite, WantsVerifier, WantsVersions};

use super::store::{self, Identity, Store};
use super::verify::Trust;

/// A builder that allows the configured versions and cipher suites.
pub(super) fn negotiable<Side: ConfigSide>(
    config: &AuthConfig,
    builder: fn(Arc<CryptoProvider>) -> ConfigBuilder<Side, WantsVersions>,
) -> Result<ConfigBuilder<Side, WantsVerifier>, ConfigError> {
    let allows = |listed: &[String], name: &str| {
        listed.is_empty() || listed.iter().any(|item| item.eq_ignore_ascii_case(name))
    };
    let versions: Vec<_> = [("TLSv1.2", &TLS12), ("TLSv1.3", &TLS13)]
        .into_iter()
        .filter_map(|(name, version)| {
            allows(&config.ssl_enabled_protocols, name).then_some(version)
        })
        .collect();
    if versions.is_empty() {
        return Err(config.refuse("ssl.enabled.protocols", "Klamm has only TLSv1.2 and TLSv1.3"));
    }
    let mut provider = super::provider();
    provider.cipher_suites.retain(|suite| allows(&config.ssl_cipher_suites, &iana_name(suite)));
    builder(Arc::new(provider)).with_protocol_versions(&versions).map_err(|_| {
        let names: Vec<_> = ring::ALL_CIPHER_SUITES.iter().map(iana_name).collect();
        let reason = format!("For the enabled protocols, list one of {}", names.join(", "));
        config.refuse("ssl.cipher.suites", reason)
    })
}

fn iana_name(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

/// The broker's key and certificate chain.
pub(super) fn identity(config: &AuthConfig) -> Result<Arc<SingleCertAndKey>, ConfigError> {
    const LOCATION: &str = "ssl.keystore.location";
    let key_password = config.ssl_key_password.as_ref().map(Secret::expose);
    let (key, identity) = match (&config.ssl_keystore_location, &config.ssl_keystore_key) {
        (Some(path), None) => {
            let password = config.ssl_keystore_password.as_ref().map(Secret::expose);
            let store = Store { path, is_pem: config.ssl_keystore_type == "PEM", password };
            (LOCATION, store.identity(key_password))
        }
        (None, Some(key)) => {
            let chain = config.ssl_keystore_certificate_chain.as_ref().map_or("", Secret::expose);
            ("ssl.keystore.key", Identity::from_pem(key.expose(), chain, key_password))
        }
        (None, None) => (LOCATION, Err("A TLS listener needs a key store".into())),
        (Some(_), Some(_)) => (LOCATION, Err("Set only one of this and ssl.keystore.key".into())),
    };
    let certified = identity.and_then(Identity::certified);
    Ok(Arc::new(certified.map_err(|reason| config.refuse(key, reason))?.into()))
}

/// The certificates that vouch for the other side.
pub(super) fn trust(config: &AuthConfig) -> Result<Trust, ConfigError> {
    const LOCATION: &str = "ssl.truststore.location";
    const INLINE: &str = "ssl.truststore.certificates";
    let store = config.ssl_truststore_location.as_deref().map(|path| {
        let password = config.ssl_truststore_password.as_ref().map(Secret::expose);
        Store { path, is_pem: config.ssl_truststore_type == "PEM", password }
    });
    let (key, trusted) = match (store, &config.ssl_truststore_certificates) {
        (store, None) => (LOCATION, store::trusted(store)),
        (None, Some(text)) => (INLINE, store::pem_certificates(text.expose())),
        (Some(_), Some(_)) => (LOCATION, Err(format!("Set only one of this and {INLINE}"))),
    };
    trusted.and_then(Trust::new).map_err(|reason| config.refuse(key, reason))
}
