//! The keys that sign tokens: a JWKS (RFC 7517), kept up to date from a file or a URL.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use base64::Engine;
use klamm_config::{AuthConfig, ConfigError};
use parking_lot::Mutex;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;
use tokio::time::Instant;

use super::endpoint::Endpoint;
use super::{BASE64_URL, Jwt};
use crate::jaas::Module;
use crate::reload::Reloading;

const URL_KEY: &str = "sasl.oauthbearer.jwks.endpoint.url";
/// However many tokens name unknown keys, the issuer is asked at most this often.
const FETCH_INTERVAL: Duration = Duration::from_secs(10);

pub(super) enum Keys {
    File(Reloading<KeySet>),
    Fetched(Fetched),
}

impl Keys {
    pub(super) fn load(config: &AuthConfig, module: Option<&Module>) -> Result<Self, ConfigError> {
        let url = config.sasl_oauthbearer_jwks_endpoint_url.as_deref();
        let endpoint =
            Endpoint::new(url, module).map_err(|reason| config.refuse(URL_KEY, reason))?;
        let (config, max_age) = (config.clone(), config.sasl_oauthbearer_jwks_endpoint_refresh);
        let path = endpoint.path();
        let read = move || {
            let keys = endpoint.get().and_then(|text| KeySet::parse(&text));
            keys.map_err(|reason| config.refuse(URL_KEY, reason))
        };
        Ok(match path {
            Some(path) => Self::File(Reloading::new(vec![path], read)?),
            None => Self::Fetched(Fetched {
                latest: ArcSwap::from_pointee((read()?, Instant::now())),
                fetch: Box::new(read),
                max_age,
                next_fetch: Mutex::new(Instant::now()),
            }),
        })
    }

    /// Blocks, if the keys have to be read again.
    pub(super) fn vouch_for(&self, jwt: &Jwt<'_>) -> bool {
        match self {
            Self::File(keys) => keys.get().vouches_for(jwt),
            Self::Fetched(keys) => keys.get(jwt).0.vouches_for(jwt),
        }
    }
}

pub(super) struct Fetched {
    /// The keys, and when they were fetched.
    latest: ArcSwap<(KeySet, Instant)>,
    fetch: Box<dyn Fn() -> Result<KeySet, ConfigError> + Send + Sync>,
    max_age: Duration,
    /// Held during a fetch, so that a slow issuer holds up one login and not all.
    next_fetch: Mutex<Instant>,
}

impl Fetched {
    fn get(&self, jwt: &Jwt<'_>) -> Arc<(KeySet, Instant)> {
        let (keys, fetched) = &*self.latest.load_full();
        let is_stale = fetched.elapsed() >= self.max_age || keys.named_by(jwt).next().is_none();
        if is_stale
            && let Some(mut next_fetch) = self.next_fetch.try_lock()
            && *next_fetch <= Instant::now()
        {
            match (self.fetch)() {
                Ok(keys) => self.latest.store(Arc::new((keys, Instant::now()))),
                Err(error) => tracing::warn!("The keys fetched before stay in use: {error}"),
            }
            *next_fetch = Instant::now() + FETCH_INTERVAL;
        }
        self.latest.load_full()
    }
}

#[derive(Deserialize)]
pub(super) struct KeySet {
    keys: Vec<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    kid: Option<String>,
    alg: Option<String>,
    r#use: Option<String>,
    kty: String,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

impl KeySet {
    fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str(text)
            .map_err(|error| format!("It is not a JWKS (line {})", error.line()))
    }

    fn named_by(&self, jwt: &Jwt<'_>) -> impl Iterator<Item = &Key> {
        let id = jwt.header("kid");
        self.keys.iter().filter(move |key| id.is_none() || key.kid.as_deref() == id)
    }

    fn vouches_for(&self, jwt: &Jwt<'_>) -> bool {
        self.named_by(jwt).any(|key| key.verify(jwt).is_some())
    }
}

impl Key {
    /// The token chooses only among the algorithms of the key's own kind: never `none` or an HMAC.
    fn verify(&self, jwt: &Jwt<'_>) -> Option<()> {
        let algorithm = jwt.header("alg")?;
        let allows =
            |limit: &Option<String>, wanted| limit.as_deref().is_none_or(|it| it == wanted);
        if !allows(&self.alg, algorithm) || !allows(&self.r#use, "sig") {
            return None;
        }
        let bytes = |text: &str| BASE64_URL.decode(text).ok();
        let (signed, proof) = (jwt.signed.as_bytes(), jwt.signature.as_slice());
        let rsa = |padding| {
            let (n, e) = (bytes(&self.n)?, bytes(&self.e)?);
            // Java's big integers start with a zero.
            let n = n.strip_prefix(&[0]).unwrap_or(&n);
            RsaPublicKeyComponents { n, e: &e }.verify(padding, signed, proof).ok()
        };
        let curve = |curve: &'static dyn VerificationAlgorithm, form: &[u8]| {
            let point = [form, &bytes(&self.x)?, &bytes(&self.y)?].concat();
            UnparsedPublicKey::new(curve, point).verify(signed, proof).ok()
        };
        const UNCOMPRESSED: &[u8] = &[4];
        match (algorithm, self.kty.as_str(), self.crv.as_str()) {
            ("RS256", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            ("RS384", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            ("RS512", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            ("PS256", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            ("PS384", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            ("PS512", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            ("ES256", "EC", "P-256") => curve(&signature::ECDSA_P256_SHA256_FIXED, UNCOMPRESSED),
            ("ES384", "EC", "P-384") => curve(&signature::ECDSA_P384_SHA384_FIXED, UNCOMPRESSED),
            ("EdDSA", "OKP", "Ed25519") => curve(&signature::ED25519, &[]),
            _ => None,
        }
    }
}
