//! One key as one source gives it.

use crate::error::excerpt;
use crate::{ConfigError, Origin};

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub text: String,
    pub origin: Origin,
}

impl Entry {
    /// Quotes the text, so it is not for a secret.
    pub fn refuse(&self, reason: impl Into<String>) -> ConfigError {
        let (key, value) = (excerpt(&self.name), excerpt(self.text.trim()));
        ConfigError::Invalid {
            key,
            value,
            origin: Some(self.origin.clone()),
            reason: reason.into(),
        }
    }
}
