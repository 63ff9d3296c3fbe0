//! Describes and changes users' credentials, by Kafka's rules.

use std::collections::BTreeMap;

use klamm_config::Properties;
use klamm_protocol::{ApiError, ErrorCode};

use super::{Credential, Hash, ITERATIONS, random_text};

/// The mechanisms that a user has a credential for, each with its iteration count.
pub fn describe(user: &Properties) -> Vec<(Hash, u32)> {
    let of = |hash| Some((hash, Credential::stored(hash, user)?.iterations));
    Hash::ALL.into_iter().filter_map(of).collect()
}

/// A credential as a client sends it: the password itself never reaches a broker.
pub struct NewCredential {
    pub salt: Vec<u8>,
    pub salted_password: Vec<u8>,
    pub iterations: u32,
}

impl NewCredential {
    pub fn from_password(hash: Hash, password: &str, iterations: u32) -> Self {
        let salt = random_text().into_bytes();
        Self { salted_password: hash.salt_password(password, &salt, iterations), salt, iterations }
    }
}

/// The changes to one user. They apply together, and one that is refused refuses them all.
#[derive(Default)]
pub struct Edits {
    /// `None` deletes.
    credentials: BTreeMap<Hash, Option<Credential>>,
    refusal: Option<ApiError>,
}

impl Edits {
    /// One password for every mechanism. It blocks, to derive the keys.
    pub fn set_password(user: &str, password: &str, iterations: u32) -> Self {
        let mut edits = Self::default();
        for hash in Hash::ALL {
            let credential = NewCredential::from_password(hash, password, iterations);
            edits.add(user, hash as i8, Some(credential));
        }
        edits
    }

    /// Sets the credential of the mechanism with this number on the wire, or with `None` deletes it.
    pub fn add(&mut self, user: &str, mechanism: i8, new: Option<NewCredential>) {
        if let Err(error) = self.try_add(user, mechanism, new) {
            self.refusal.get_or_insert(error);
        }
    }

    fn try_add(
        &mut self,
        user: &str,
        mechanism: i8,
        new: Option<NewCredential>,
    ) -> Result<(), ApiError> {
        let unacceptable = |reason| Err(ApiError::new(ErrorCode::UnacceptableCredential, reason));
        if user.is_empty() {
            return unacceptable("Username must not be empty");
        }
        let Some(hash) = Hash::ALL.into_iter().find(|hash| *hash as i8 == mechanism) else {
            return Err(ApiError::new(
                ErrorCode::UnsupportedSaslMechanism,
                "Unknown SCRAM mechanism",
            ));
        };
        let credential = match new {
            Some(new) if new.iterations < *ITERATIONS.start() => {
                return unacceptable("Too few iterations");
            }
            Some(new) if new.iterations > *ITERATIONS.end() => {
                return unacceptable("Too many iterations");
            }
            Some(new) if new.salted_password.is_empty() => {
                return unacceptable("Salted password must not be empty");
            }
            new => {
                new.map(|it| Credential::new(hash, &it.salted_password, &it.salt, it.iterations))
            }
        };
        if self.credentials.insert(hash, credential).is_some() {
            let reason = "A user credential cannot be altered twice in the same request";
            return Err(ApiError::new(ErrorCode::DuplicateResource, reason));
        }
        Ok(())
    }

    /// What is stored for the user afterwards. Its quotas are left as they are.
    pub fn apply(&self, stored: &Properties) -> Result<Properties, ApiError> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let mut edited = stored.clone();
        for (hash, credential) in &self.credentials {
            if let Some(credential) = credential {
                edited.insert(hash.mechanism().into(), credential.to_string());
            } else if edited.remove(hash.mechanism()).is_none() {
                let reason = "Attempt to delete a user credential that does not exist";
                return Err(ApiError::new(ErrorCode::ResourceNotFound, reason));
            }
        }
        Ok(edited)
    }
}
