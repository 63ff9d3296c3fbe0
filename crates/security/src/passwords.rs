//! Encrypts the passwords that are stored for a broker, in Kafka 3.9's format: a list of
//! `name:value` with the ciphertext and all that is needed to open it, except the secret.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use aes::{Aes128, Aes192, Aes256};
use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_config::{BrokerConfig, Properties, Secret, is_stored_password};
use ring::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::pbkdf2;
use ring::rand::{SecureRandom, SystemRandom};

const SALT_BYTES: usize = 256;
const GCM_TAG_BITS: usize = 128;
const NO_SECRET: &str = "Password encoder secret not configured: set password.encoder.secret in \
                         the broker's settings file";

/// Every method blocks, to derive keys. An error is a reason, and holds no secret.
pub struct PasswordEncoder<'a> {
    config: &'a BrokerConfig,
}

impl<'a> PasswordEncoder<'a> {
    pub fn new(config: &'a BrokerConfig) -> Self {
        Self { config }
    }

    pub fn encrypt(&self, password: &str) -> Result<String, String> {
        let config = self.config;
        let secret = config.password_encoder_secret.as_ref().ok_or(NO_SECRET)?;
        let key_factory = config.password_encoder_keyfactory_algorithm.as_deref();
        let cipher = Cipher::parse(&config.password_encoder_cipher_algorithm)?;
        let parameters = Parameters {
            key_factory: key_factory.unwrap_or("PBKDF2WithHmacSHA512"),
            key_bits: config.password_encoder_key_length,
            iterations: config.password_encoder_iterations,
            salt: random(SALT_BYTES),
        };
        let vector = random(cipher.vector_bytes());
        let encrypted = cipher.encrypt(&parameters.key(secret)?, &vector, password.as_bytes());
        let encrypted = encrypted.ok_or("The cipher has no key of password.encoder.key.length")?;
        let mut fields = vec![
            ("keyFactoryAlgorithm", parameters.key_factory.to_owned()),
            ("cipherAlgorithm", cipher.name().into()),
            ("keyLength", parameters.key_bits.to_string()),
            ("iterations", parameters.iterations.to_string()),
            ("salt", BASE64_STANDARD.encode(&parameters.salt)),
            ("initializationVector", BASE64_STANDARD.encode(vector)),
            ("encryptedPassword", BASE64_STANDARD.encode(encrypted)),
            ("passwordLength", java_length(password).to_string()),
        ];
        if cipher == Cipher::Gcm {
            fields.push(("authenticationTagLength", GCM_TAG_BITS.to_string()));
        }
        Ok(Vec::from_iter(fields.iter().map(|(name, text)| format!("{name}:{text}"))).join(","))
    }

    /// Tries the present secret, and then the old one.
    pub fn decrypt(&self, stored: &str) -> Result<Secret, String> {
        let secret = self.config.password_encoder_secret.as_ref().ok_or(NO_SECRET)?;
        match (decrypt(secret, stored), &self.config.password_encoder_old_secret) {
            (Err(_), Some(old)) => decrypt(old, stored),
            (outcome, _) => outcome,
        }
    }

    /// The passwords in `stored` that only the old secret opens, encrypted with the present one.
    pub fn encrypted_anew(&self, stored: &Properties) -> Result<Properties, String> {
        let mut renewed = Properties::new();
        let (Some(secret), Some(old)) =
            (&self.config.password_encoder_secret, &self.config.password_encoder_old_secret)
        else {
            return Ok(renewed);
        };
        for (key, text) in stored.iter().filter(|(key, _)| is_stored_password(key)) {
            if decrypt(secret, text).is_err()
                && let Ok(password) = decrypt(old, text)
            {
                renewed.insert(key.clone(), self.encrypt(password.expose())?);
            }
        }
        Ok(renewed)
    }
}

fn decrypt(secret: &Secret, stored: &str) -> Result<Secret, String> {
    const MALFORMED: &str = "It is not a password that a broker has encrypted";
    let fields: BTreeMap<&str, &str> =
        stored.split(',').filter_map(|field| field.trim().rsplit_once(':')).collect();
    let text = |name| fields.get(name).copied().ok_or(MALFORMED);
    let number = |name| text(name)?.parse::<u32>().map_err(|_| MALFORMED);
    let bytes = |name| BASE64_STANDARD.decode(text(name)?).map_err(|_| MALFORMED);
    let parameters = Parameters {
        key_factory: text("keyFactoryAlgorithm")?,
        key_bits: number("keyLength")? as usize,
        iterations: number("iterations")?,
        salt: bytes("salt")?,
    };
    let (key, length) = (parameters.key(secret)?, number("passwordLength")? as usize);
    let cipher = Cipher::parse(text("cipherAlgorithm")?)?;
    let plain = cipher.decrypt(&key, &bytes("initializationVector")?, bytes("encryptedPassword")?);
    // CBC has no checksum, so the length is what tells a wrong secret.
    match plain.and_then(|plain| String::from_utf8(plain).ok()) {
        Some(password) if java_length(&password) == length => Ok(Secret::new(password)),
        _ => Err("password.encoder.secret does not open it: give the secret that it was stored \
                  with as password.encoder.old.secret"
            .into()),
    }
}

/// How a key comes from the secret.
struct Parameters<'a> {
    key_factory: &'a str,
    key_bits: usize,
    iterations: u32,
    salt: Vec<u8>,
}

impl Parameters<'_> {
    fn key(&self, secret: &Secret) -> Result<Vec<u8>, String> {
        let algorithm = match self.key_factory.to_uppercase().strip_prefix("PBKDF2WITHHMAC") {
            Some("SHA1") => pbkdf2::PBKDF2_HMAC_SHA1,
            Some("SHA256") => pbkdf2::PBKDF2_HMAC_SHA256,
            Some("SHA384") => pbkdf2::PBKDF2_HMAC_SHA384,
            Some("SHA512") => pbkdf2::PBKDF2_HMAC_SHA512,
            _ => return Err("Klamm lacks that password.encoder.keyfactory.algorithm".into()),
        };
        if ![128, 192, 256].contains(&self.key_bits) {
            return Err("password.encoder.key.length must be 128, 192 or 256".into());
        }
        let iterations = NonZeroU32::new(self.iterations).ok_or("It has no iterations")?;
        let mut key = vec![0; self.key_bits / 8];
        pbkdf2::derive(algorithm, iterations, &self.salt, secret.expose().as_bytes(), &mut key);
        Ok(key)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Cipher {
    Cbc,
    Gcm,
}

impl Cipher {
    fn parse(name: &str) -> Result<Self, String> {
        let known = [Self::Cbc, Self::Gcm];
        known.into_iter().find(|cipher| cipher.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let (cbc, gcm) = (Self::Cbc.name(), Self::Gcm.name());
            format!("password.encoder.cipher.algorithm must be {cbc} or {gcm}")
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cbc => "AES/CBC/PKCS5Padding",
            Self::Gcm => "AES/GCM/NoPadding",
        }
    }

    fn vector_bytes(self) -> usize {
        match self {
            Self::Cbc => 16,
            Self::Gcm => aead::NONCE_LEN,
        }
    }

    fn encrypt(self, key: &[u8], vector: &[u8], plain: &[u8]) -> Option<Vec<u8>> {
        fn cbc<C: KeyIvInit + BlockModeEncrypt>(
            key: &[u8],
            vector: &[u8],
            plain: &[u8],
        ) -> Option<Vec<u8>> {
            Some(C::new_from_slices(key, vector).ok()?.encrypt_padded_vec::<Pkcs7>(plain))
        }
        match (self, key.len()) {
            (Self::Cbc, 16) => cbc::<cbc::Encryptor<Aes128>>(key, vector, plain),
            (Self::Cbc, 24) => cbc::<cbc::Encryptor<Aes192>>(key, vector, plain),
            (Self::Cbc, _) => cbc::<cbc::Encryptor<Aes256>>(key, vector, plain),
            (Self::Gcm, _) => {
                let ((key, nonce), mut bytes) = (gcm(key, vector)?, plain.to_vec());
                key.seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes).ok()?;
                Some(bytes)
            }
        }
    }

    fn decrypt(self, key: &[u8], vector: &[u8], mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        fn cbc<C: KeyIvInit + BlockModeDecrypt>(
            key: &[u8],
            vector: &[u8],
            bytes: &[u8],
        ) -> Option<Vec<u8>> {
            C::new_from_slices(key, vector).ok()?.decrypt_padded_vec::<Pkcs7>(bytes).ok()
        }
        match (self, key.len()) {
            (Self::Cbc, 16) => cbc::<cbc::Decryptor<Aes128>>(key, vector, &bytes),
            (Self::Cbc, 24) => cbc::<cbc::Decryptor<Aes192>>(key, vector, &bytes),
            (Self::Cbc, _) => cbc::<cbc::Decryptor<Aes256>>(key, vector, &bytes),
            (Self::Gcm, _) => {
                let (key, nonce) = gcm(key, vector)?;
                Some(key.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?.to_vec())
            }
        }
    }
}

fn gcm(key: &[u8], vector: &[u8]) -> Option<(LessSafeKey, Nonce)> {
    let algorithm = if key.len() == 16 { &aead::AES_128_GCM } else { &aead::AES_256_GCM };
    let key = LessSafeKey::new(UnboundKey::new(algorithm, key).ok()?);
    Some((key, Nonce::try_assume_unique_for_key(vector).ok()?))
}

fn random(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    SystemRandom::new().fill(&mut bytes).expect("the kernel has random numbers");
    bytes
}

fn java_length(text: &str) -> usize {
    text.encode_utf16().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWORD: &str = "pässword 🔑";

    fn config(settings: &str) -> BrokerConfig {
        let pairs = settings.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let pairs = pairs.map(|(key, text)| (format!("password.encoder.{key}"), text.into()));
        BrokerConfig::from_properties(&pairs.collect()).unwrap()
    }

    fn encrypt(settings: &str) -> Result<String, String> {
        PasswordEncoder::new(&config(settings)).encrypt(PASSWORD)
    }

    #[test]
    fn a_password_opens_with_its_secret_whatever_the_other_settings_are_by_then() {
        for settings in [
            "",
            "key.length=192 keyfactory.algorithm=PBKDF2WithHmacSHA1",
            "key.length=256 iterations=1024",
            "cipher.algorithm=AES/GCM/NoPadding",
        ] {
            let stored = encrypt(&format!("secret=a {settings}")).unwrap();
            let open = |settings| PasswordEncoder::new(&config(settings)).decrypt(&stored);
            assert_eq!(open("secret=a").unwrap().expose(), PASSWORD);
            assert_eq!(open("secret=b old.secret=a").unwrap().expose(), PASSWORD);
            assert!(open("secret=b").unwrap_err().contains("does not open"));
        }
    }

    #[test]
    fn a_setting_that_cannot_encrypt_is_named() {
        for (settings, key) in [
            ("", "password.encoder.secret"),
            ("secret=a cipher.algorithm=DES/CBC/PKCS5Padding", "cipher.algorithm"),
            ("secret=a keyfactory.algorithm=other", "keyfactory.algorithm"),
            ("secret=a key.length=64", "key.length"),
            ("secret=a key.length=192 cipher.algorithm=AES/GCM/NoPadding", "key.length"),
        ] {
            assert!(encrypt(settings).unwrap_err().contains(key), "{settings}");
        }
    }

    #[test]
    fn a_damaged_password_is_an_error() {
        let (stored, config) = (encrypt("secret=a").unwrap(), config("secret=a"));
        for end in (0..stored.len()).step_by(37) {
            assert!(PasswordEncoder::new(&config).decrypt(&stored[..end]).is_err());
        }
    }
}
