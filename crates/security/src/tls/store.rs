//! Keys and certificates in Java's stores and in PEM. An error is a reason for the operator.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use pkcs8::der::asn1::{AnyRef, BitStringRef};
use pkcs8::der::{Decode, Encode, Tag, TagNumber};
use pkcs8::{EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::parse_x509_certificate;

pub(crate) type Certificates = Vec<CertificateDer<'static>>;

const JKS_MAGIC: &[u8] = &[0xFE, 0xED, 0xFE, 0xED];
const ASN1_SEQUENCE: u8 = 0x30;
const MAX_STORE_BYTES: u64 = 16 << 20;
const NO_KEY: &str = "It holds no private key";

/// A key store or a trust store.
pub(crate) struct Store<'a> {
    pub(crate) path: &'a Path,
    pub(crate) is_pem: bool,
    pub(crate) password: Option<&'a str>,
}

enum Content {
    Pem(String),
    Jks(jks::KeyStore),
    Pkcs12(p12_keystore::KeyStore),
}

impl Store<'_> {
    fn open(&self) -> Result<Content, String> {
        // A client may have named it, and reading a pipe or a device might never end.
        let file = fs::metadata(self.path).map_err(|error| error.to_string())?;
        if !file.is_file() || !(1..=MAX_STORE_BYTES).contains(&file.len()) {
            return Err(format!("It must be a regular file of 1 to {MAX_STORE_BYTES} bytes"));
        }
        let bytes = fs::read(self.path).map_err(|error| error.to_string())?;
        let password = self.password.unwrap_or_default();
        if self.is_pem {
            return Ok(Content::Pem(String::from_utf8_lossy(&bytes).into()));
        }
        // Java reads either format under either type, and `keytool` writes PKCS#12 to `.jks` files.
        if !bytes.starts_with(JKS_MAGIC) {
            // The library's error would quote the start of a file that is no store at all.
            if !bytes.starts_with(&[ASN1_SEQUENCE]) {
                return Err(
                    "Its type is wrong, or it is damaged: it is neither JKS nor PKCS12".into()
                );
            }
            let store =
                p12_keystore::KeyStore::from_pkcs12(&bytes, password, Pkcs12ImportPolicy::Strict);
            return store.map(Content::Pkcs12).map_err(|error| {
                format!("Its password or type is wrong, or it is damaged (as PKCS12: {error})")
            });
        }
        let options = jks::KeyStoreOptions { ordered_aliases: true, ..Default::default() };
        let mut store = jks::KeyStore::with_options(options);
        match store.load(bytes.as_slice(), password.as_bytes()) {
            // The password only guards the file's checksum, and is optional.
            Err(jks::KeyStoreError::InvalidDigest) if self.password.is_none() => {}
            loaded => loaded.map_err(|error| {
                format!("Its password is wrong, or it is damaged (as JKS: {error})")
            })?,
        }
        Ok(Content::Jks(store))
    }

    /// The first private key, with its chain.
    pub(crate) fn identity(&self, key_password: Option<&str>) -> Result<Identity, String> {
        let key_password = key_password.or(self.password);
        match self.open()? {
            Content::Pem(text) => Identity::from_pem(&text, &text, key_password),
            Content::Jks(store) => {
                let alias = store.aliases().into_iter().find(|it| store.is_private_key_entry(it));
                let password = key_password.unwrap_or_default().as_bytes();
                let entry = (store.get_private_key_entry(&alias.ok_or(NO_KEY)?, password))
                    .map_err(|_| "ssl.key.password does not open its private key")?;
                let chain = entry.certificate_chain.into_iter().map(|it| it.content.into());
                Identity::new(entry.private_key, chain.collect())
            }
            Content::Pkcs12(store) => {
                let (_, entry) = store.private_key_chain().ok_or(NO_KEY)?;
                let chain = entry.certs().iter().map(|it| it.as_der().to_vec().into());
                Identity::new(entry.key().as_der().to_vec(), chain.collect())
            }
        }
    }

    /// What Java trusts in a store: its lone certificates, and those of its own keys.
    pub(crate) fn certificates(&self) -> Result<Certificates, String> {
        Ok(match self.open()? {
            Content::Pem(text) => pem_certificates(&text)?,
            Content::Jks(store) => {
                let of = |alias: &String| match store.get_trusted_certificate_entry(alias) {
                    Ok(entry) => Some(entry.certificate),
                    Err(_) => store
                        .get_private_key_entry_certificate_chain(alias)
                        .ok()?
                        .into_iter()
                        .next(),
                };
                store.aliases().iter().filter_map(of).map(|it| it.content.into()).collect()
            }
            Content::Pkcs12(store) => {
                let certificates = store.entries().filter_map(|(_, entry)| match entry {
                    KeyStoreEntry::Certificate(certificate) => Some(certificate),
                    KeyStoreEntry::PrivateKeyChain(chain) => chain.certs().first(),
                    KeyStoreEntry::Secret(_) => None,
                });
                certificates.map(|it| it.as_der().to_vec().into()).collect()
            }
        })
    }
}

/// Refuses a trust store with which every handshake would fail.
pub(crate) fn usable(certificates: Certificates) -> Result<Certificates, String> {
    if certificates.iter().all(|it| webpki::anchor_from_trusted_cert(it).is_err()) {
        return Err("There is no certificate to trust".into());
    }
    Ok(certificates)
}

/// A private key, and the chain whose first certificate is its own.
pub(crate) struct Identity {
    key: PrivateKeyDer<'static>,
    chain: Certificates,
    public_key_info: Vec<u8>,
}

impl Identity {
    pub(super) fn from_pem(key: &str, chain: &str, password: Option<&str>) -> Result<Self, String> {
        let (label, body) =
            pem_blocks(key).find(|(label, _)| label.ends_with("PRIVATE KEY")).ok_or(NO_KEY)?;
        let mut key = pem_content(body)?;
        if label.starts_with("ENCRYPTED") {
            let encrypted = EncryptedPrivateKeyInfoRef::from_der(&key).map_err(
                |_| "Its private key must be encrypted with PBES2 (`openssl pkcs8 -v2 aes256`)",
            )?;
            let plain = (encrypted.decrypt(password.unwrap_or_default()))
                .map_err(|_| "ssl.key.password does not open its private key")?;
            key = plain.as_bytes().to_vec();
        }
        Self::new(key, pem_certificates(chain)?)
    }

    fn new(key: Vec<u8>, chain: Certificates) -> Result<Self, String> {
        let own = chain.first().ok_or("Its private key has no certificate")?;
        let (_, own) = parse_x509_certificate(own).map_err(|_| "Its certificate is malformed")?;
        let mut key = PrivateKeyDer::try_from(key).map_err(|_| "Its private key is malformed")?;
        if any_supported_type(&key).is_err()
            && let Ok(whole) =
                with_public_point(key.secret_der(), &own.public_key().subject_public_key.data)
        {
            key = PrivateKeyDer::Sec1(whole.into());
        }
        let public_key_info = own.public_key().raw.to_vec();
        Ok(Self { key, chain, public_key_info })
    }

    /// This does not judge the certificate, so one of X.509 version 1 can still be shown.
    pub(super) fn certified(self) -> Result<CertifiedKey, String> {
        let key = any_supported_type(&self.key)
            .map_err(|_| "Its key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")?;
        if key.public_key().is_some_and(|public| *public != *self.public_key_info) {
            return Err("Its first certificate is not that of its private key".into());
        }
        Ok(CertifiedKey::new(self.chain, key))
    }

    pub(crate) fn to_pem(&self) -> String {
        let label = match self.key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        pem_block(label, self.key.secret_der()) + &certificates_as_pem(&self.chain)
    }
}

/// Java stores an elliptic-curve key without its public half, which ring insists on.
fn with_public_point(pkcs8: &[u8], point: &[u8]) -> pkcs8::der::Result<Vec<u8>> {
    let fields = AnyRef::from_der(PrivateKeyInfoRef::from_der(pkcs8)?.private_key.as_bytes())?;
    let tag = Tag::ContextSpecific { constructed: true, number: TagNumber(1) };
    let public = AnyRef::new(tag, &BitStringRef::from_bytes(point)?.to_der()?)?.to_der()?;
    AnyRef::new(Tag::Sequence, &[fields.value(), &public].concat())?.to_der()
}

/// Each block's label and body. In a setting the lines are run together, which PEM parsers refuse.
fn pem_blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        Some((label, rest.split_once("-----END ")?.0))
    })
}

fn pem_content(body: &str) -> Result<Vec<u8>, String> {
    let text: String = body.replace("\\n", "").split_whitespace().collect();
    BASE64_STANDARD.decode(text).map_err(|_| "A PEM block is not Base64".into())
}

pub(super) fn pem_certificates(text: &str) -> Result<Certificates, String> {
    let blocks = pem_blocks(text).filter(|(label, _)| *label == "CERTIFICATE");
    blocks.map(|(_, body)| pem_content(body).map(CertificateDer::from)).collect()
}

fn pem_block(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
}

pub(crate) fn certificates_as_pem(certificates: &Certificates) -> String {
    certificates.iter().map(|certificate| pem_block("CERTIFICATE", certificate)).collect()
}
