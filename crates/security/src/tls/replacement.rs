//! Kafka's checks of the stores that a client gives to a running listener.

use klamm_config::{AuthConfig, ConfigError};
use rustls::pki_types::UnixTime;
use webpki::KeyUsage;
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;

use super::options;
use super::store::Certificates;
use super::subject::distinguished_name;
use super::verify::Trust;

const KEY_STORE: &str = "ssl.keystore.location";
const TRUST_STORE: &str = "ssl.truststore.location";

/// Blocks. Refuses a certificate that would make the broker another user, or lose it a host name.
pub(crate) fn check_same_identity(old: &AuthConfig, new: &AuthConfig) -> Result<(), ConfigError> {
    // A store that can no longer be read may be why it is replaced.
    let Ok(old_chain) = options::chain(old) else { return Ok(()) };
    let new_chain = options::chain(new)?;
    let subject = |chain: &Certificates| distinguished_name(&chain[0]).map(|it| it.to_lowercase());
    if !new.ssl_allow_dn_changes && subject(&old_chain) != subject(&new_chain) {
        let reason = "Its certificate has another subject: keep it, or set ssl.allow.dn.changes";
        return Err(new.refuse(KEY_STORE, reason));
    }
    let new_names = other_names(&new_chain[0]);
    let has_all = other_names(&old_chain[0]).iter().all(|name| new_names.contains(name));
    if !new.ssl_allow_san_changes && !has_all {
        let reason = "Its certificate lacks one of the present SubjectAltNames: keep them, or set \
                      ssl.allow.san.changes";
        return Err(new.refuse(KEY_STORE, reason));
    }
    Ok(())
}

/// Blocks. Brokers change their stores one at a time, so each must trust those that have not.
pub(crate) fn check_mutual_trust(old: &AuthConfig, new: &AuthConfig) -> Result<(), ConfigError> {
    // Then the other brokers' stores are not like this one's, and nothing can be told of them.
    if !trusts(old, old) {
        return Ok(());
    }
    if !trusts(new, old) {
        let reason = "It does not trust the brokers' present certificate: keep that one's \
                      authority until every broker has another";
        return Err(new.refuse(TRUST_STORE, reason));
    }
    if !trusts(old, new) {
        let reason = "The brokers' present trust store does not trust it: add its authority to \
                      every broker's first";
        return Err(new.refuse(KEY_STORE, reason));
    }
    Ok(())
}

fn trusts(judge: &AuthConfig, other: &AuthConfig) -> bool {
    let (Ok(trusted), Ok(chain)) = (options::trusted(judge), options::chain(other)) else {
        return false;
    };
    let usage = KeyUsage::server_auth();
    Trust::new(trusted).check(&chain[0], &chain[1..], UnixTime::now(), usage).is_ok()
}

fn other_names(certificate: &[u8]) -> Vec<GeneralName<'_>> {
    let Ok((_, certificate)) = parse_x509_certificate(certificate) else { return Vec::new() };
    match certificate.subject_alternative_name() {
        Ok(Some(extension)) => extension.value.general_names.clone(),
        _ => Vec::new(),
    }
}
