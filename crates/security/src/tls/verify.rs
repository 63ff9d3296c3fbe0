//! Judges the other side's certificate. Beyond the Web's rules this accepts, as Java does, a
//! certificate that is itself in the trust store or of version 1, and a host named only by the
//! subject's CN.

use std::collections::HashSet;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
};
use webpki::{EndEntityCert, KeyUsage};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;
use x509_parser::x509::X509Version;

use super::store::Certificates;
use super::version_1::Version1;

#[derive(Debug)]
pub(super) struct Trust {
    /// Those of the listed certificates that may vouch for others.
    roots: RootCertStore,
    subjects: Vec<DistinguishedName>,
    listed: HashSet<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    pub(super) fn new(certificates: Certificates) -> Self {
        let mut usable = RootCertStore::empty();
        usable.add_parsable_certificates(certificates.iter().cloned());
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().filter(|it| is_authority(it)).cloned());
        let subjects = usable.subjects();
        let algorithms = super::crypto::provider().signature_verification_algorithms;
        Self { roots, subjects, listed: certificates.into_iter().collect(), algorithms }
    }

    pub(super) fn check(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
        usage: KeyUsage,
    ) -> Result<(), Error> {
        if self.listed.contains(&own.clone().into_owned()) && is_current(own, now) {
            return Ok(());
        }
        if let Some(old) = Version1::parse(own) {
            let mut authorities = self.listed.iter().filter(|it| is_authority(it));
            if !authorities.any(|authority| old.is_signed_by(authority, &self.algorithms)) {
                return Err(CertificateError::UnknownIssuer.into());
            }
            return if is_current(own, now) {
                Ok(())
            } else {
                Err(CertificateError::Expired.into())
            };
        }
        let (algorithms, roots) = (self.algorithms.all, &self.roots.roots);
        let own = EndEntityCert::try_from(own).map_err(refusal)?;
        let path = own.verify_for_usage(algorithms, roots, intermediates, now, usage, None, None);
        path.map(drop).map_err(refusal)
    }
}

/// The kind of refusal decides which alert the other side is sent.
fn refusal(error: webpki::Error) -> Error {
    Error::InvalidCertificate(match error {
        webpki::Error::UnknownIssuer => CertificateError::UnknownIssuer,
        webpki::Error::CertExpired { .. } => CertificateError::Expired,
        other => CertificateError::Other(rustls::OtherError(std::sync::Arc::new(other))),
    })
}

/// webpki lets any root sign, and then a user in the trust store could make itself any other.
/// Version 1 has no way to say that it is an authority, so one that issued itself is taken for one.
fn is_authority(certificate: &[u8]) -> bool {
    parse_x509_certificate(certificate).is_ok_and(|(_, certificate)| {
        let usage = certificate.key_usage();
        let may_sign = usage.is_ok_and(|usage| usage.is_none_or(|it| it.value.key_cert_sign()));
        let is_own_issuer = certificate.subject().as_raw() == certificate.issuer().as_raw();
        (certificate.version() == X509Version::V1 && is_own_issuer)
            || (certificate.is_ca() && may_sign)
    })
}

fn is_current(certificate: &[u8], now: UnixTime) -> bool {
    parse_x509_certificate(certificate).is_ok_and(|(_, certificate)| {
        let validity = certificate.validity();
        let period = validity.not_before.timestamp()..=validity.not_after.timestamp();
        period.contains(&now.as_secs().cast_signed())
    })
}

/// Whether a certificate has no DNS name, and has `host` as its common name.
fn has_common_name(certificate: &[u8], host: &ServerName<'_>) -> bool {
    let (ServerName::DnsName(host), Ok((_, certificate))) =
        (host, parse_x509_certificate(certificate))
    else {
        return false;
    };
    let Ok(others) = certificate.subject_alternative_name() else { return false };
    let mut others = others.iter().flat_map(|extension| &extension.value.general_names);
    let name = certificate.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
    !others.any(|name| matches!(name, GeneralName::DNSName(_)))
        && name.is_some_and(|name| name.eq_ignore_ascii_case(host.as_ref()))
}

/// The methods that both of rustls's verifier traits have.
macro_rules! handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &self.trust.algorithms;
            let Some(old) = Version1::parse(certificate) else {
                return crypto::verify_tls12_signature(message, certificate, signature, algorithms);
            };
            old.check_tls12_signature(message, signature, algorithms)?;
            Ok(HandshakeSignatureValid::assertion())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &self.trust.algorithms;
            let Some(old) = Version1::parse(certificate) else {
                return crypto::verify_tls13_signature(message, certificate, signature, algorithms);
            };
            let key = old.public_key();
            crypto::verify_tls13_signature_with_raw_key(message, &key, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.trust.algorithms.supported_schemes()
        }
    };
}

#[derive(Debug)]
pub(super) struct ClientVerifier {
    trust: Trust,
    is_required: bool,
}

impl ClientVerifier {
    pub(super) fn new(trust: Trust, is_required: bool) -> Self {
        Self { trust, is_required }
    }
}

impl ClientCertVerifier for ClientVerifier {
    fn client_auth_mandatory(&self) -> bool {
        self.is_required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.trust.subjects
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.trust.check(own, intermediates, now, KeyUsage::client_auth())?;
        Ok(ClientCertVerified::assertion())
    }

    handshake_signatures!();
}

#[derive(Debug)]
pub(super) struct ServerVerifier {
    pub(super) trust: Trust,
    pub(super) checks_host: bool,
}

impl ServerCertVerifier for ServerVerifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.trust.check(own, intermediates, now, KeyUsage::server_auth())?;
        if self.checks_host && !has_common_name(own, host) {
            verify_server_name(&ParsedCertificate::try_from(own)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    handshake_signatures!();
}
