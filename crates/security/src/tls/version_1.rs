//! Certificates of X.509 version 1, which Java accepts and webpki does not read. OpenSSL's
//! `x509 -req` made them until 3.2, as for the stores of Kafka's own examples.
//!
//! Such a certificate has no extensions, so its issuer's signature and its dates are all to check.

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use rustls::{CertificateError, DigitallySignedStruct, Error};
use webpki::RawPublicKeyEntity;
use x509_parser::certificate::X509Certificate;
use x509_parser::parse_x509_certificate;
use x509_parser::x509::X509Version;

pub(super) struct Version1<'a>(X509Certificate<'a>);

impl<'a> Version1<'a> {
    /// `None` for any other certificate.
    pub(super) fn parse(der: &'a [u8]) -> Option<Self> {
        let (rest, certificate) = parse_x509_certificate(der).ok()?;
        let is_plain = rest.is_empty() && certificate.extensions().is_empty();
        (is_plain && certificate.version() == X509Version::V1).then_some(Self(certificate))
    }

    /// Only an authority that may sign for any name counts, since its limits are not applied here.
    pub(super) fn is_signed_by(
        &self,
        authority: &[u8],
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> bool {
        let Ok((_, authority)) = parse_x509_certificate(authority) else { return false };
        let (signed, signature) = (self.0.tbs_certificate.as_ref(), &self.0.signature_value.data);
        authority.subject().as_raw() == self.0.issuer().as_raw()
            && matches!(authority.name_constraints(), Ok(None))
            && verifies(&authority, algorithms.all, signed, signature)
    }

    pub(super) fn public_key(&self) -> SubjectPublicKeyInfoDer<'_> {
        self.0.public_key().raw.into()
    }

    /// rustls checks a bare key's signature only for TLS 1.3.
    pub(super) fn check_tls12_signature(
        &self,
        message: &[u8],
        signature: &DigitallySignedStruct,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> Result<(), Error> {
        let of_scheme = algorithms.mapping.iter().find(|(scheme, _)| *scheme == signature.scheme);
        if of_scheme.is_some_and(|(_, it)| verifies(&self.0, it, message, signature.signature())) {
            return Ok(());
        }
        Err(CertificateError::BadSignature.into())
    }
}

fn verifies(
    signer: &X509Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = SubjectPublicKeyInfoDer::from(signer.public_key().raw);
    RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        algorithms.iter().any(|it| key.verify_signature(*it, message, signature).is_ok())
    })
}
