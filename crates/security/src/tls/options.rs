//! Turns `ssl.*` settings into the parts of a TLS configuration, naming the key at fault.

use std::sync::Arc;

use klamm_config::{AuthConfig, ConfigError, Secret};
use rustls::crypto::CryptoProvider;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ALL_VERSIONS, ConfigBuilder, ConfigSide, SupportedCipherSuite, WantsVerifier, WantsVersions,
};

use super::store::{self, Certificates, Identity, Store};

/// A builder that allows the configured versions and cipher suites.
pub(super) fn negotiable<Side: ConfigSide>(
    config: &AuthConfig,
    builder: fn(Arc<CryptoProvider>) -> ConfigBuilder<Side, WantsVersions>,
) -> Result<ConfigBuilder<Side, WantsVerifier>, ConfigError> {
    let builder = builder(Arc::new(restricted_provider(config)?));
    Ok(builder.with_protocol_versions(ALL_VERSIONS).expect("the provider has a cipher suite"))
}

/// The configured cipher suites of the configured versions. rustls offers no version without one.
pub(crate) fn restricted_provider(config: &AuthConfig) -> Result<CryptoProvider, ConfigError> {
    let allows = |listed: &[String], name: &str| {
        listed.is_empty() || listed.iter().any(|item| item.eq_ignore_ascii_case(name))
    };
    let mut provider = super::crypto::provider();
    provider.cipher_suites.retain(|suite| {
        let version = if suite.tls13().is_some() { "TLSv1.3" } else { "TLSv1.2" };
        allows(&config.ssl_enabled_protocols, version)
    });
    if provider.cipher_suites.is_empty() {
        return Err(config.refuse("ssl.enabled.protocols", "Klamm has only TLSv1.2 and TLSv1.3"));
    }
    let names: Vec<_> = provider.cipher_suites.iter().map(iana_name).collect();
    provider.cipher_suites.retain(|suite| allows(&config.ssl_cipher_suites, &iana_name(suite)));
    if provider.cipher_suites.is_empty() {
        let reason = format!("For the enabled protocols, list one of {}", names.join(", "));
        return Err(config.refuse("ssl.cipher.suites", reason));
    }
    Ok(provider)
}

fn iana_name(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

/// The broker's key and certificate chain.
pub(super) fn identity(config: &AuthConfig) -> Result<Arc<SingleCertAndKey>, ConfigError> {
    Ok(Arc::new(certified_key(config)?.into()))
}

/// The broker's certificate, and then those that vouch for it.
pub(super) fn chain(config: &AuthConfig) -> Result<Certificates, ConfigError> {
    Ok(certified_key(config)?.cert)
}

fn certified_key(config: &AuthConfig) -> Result<CertifiedKey, ConfigError> {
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
    identity.and_then(Identity::certified).map_err(|reason| config.refuse(key, reason))
}

/// Whether the operator has said whom to trust, so that the system's authorities are not used.
pub(super) fn has_trust_store(config: &AuthConfig) -> bool {
    config.ssl_truststore_location.is_some()
        || config.ssl_truststore_certificates.is_some()
        || config.klamm_default_truststore_location.is_some()
}

/// The certificates that vouch for the other side.
pub(crate) fn trusted(config: &AuthConfig) -> Result<Certificates, ConfigError> {
    const LOCATION: &str = "ssl.truststore.location";
    const INLINE: &str = "ssl.truststore.certificates";
    let (key, certificates) =
        match (&config.ssl_truststore_location, &config.ssl_truststore_certificates) {
            (None, None) => return trusted_by_default(config, LOCATION),
            (Some(path), None) => {
                let password = config.ssl_truststore_password.as_ref().map(Secret::expose);
                let store = Store { path, is_pem: config.ssl_truststore_type == "PEM", password };
                (LOCATION, store.certificates())
            }
            (None, Some(text)) => (INLINE, store::pem_certificates(text.expose())),
            (Some(_), Some(_)) => (LOCATION, Err(format!("Set only one of this and {INLINE}"))),
        };
    certificates.and_then(store::usable).map_err(|reason| config.refuse(key, reason))
}

/// What is trusted where the setting `unset` names no store: the default store, or the system's.
pub(crate) fn trusted_by_default(
    config: &AuthConfig,
    unset: &str,
) -> Result<Certificates, ConfigError> {
    let (key, certificates) = match &config.klamm_default_truststore_location {
        Some(path) => {
            let password = config.klamm_default_truststore_password.as_ref().map(Secret::expose);
            let is_pem = config.klamm_default_truststore_type == "PEM";
            ("klamm.default.truststore.location", Store { path, is_pem, password }.certificates())
        }
        None => (unset, Ok(rustls_native_certs::load_native_certs().certs)),
    };
    certificates.and_then(store::usable).map_err(|reason| config.refuse(key, reason))
}
