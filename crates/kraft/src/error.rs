//! Why an import stops. Each is one line for the operator, and none holds a secret.

use std::io;
use std::path::{Path, PathBuf};

use klamm_config::ConfigError;
use klamm_metadata::MetadataError;

pub(crate) type Result<T, E = KraftError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum KraftError {
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot import {path:?}: {reason}")]
    Unusable { path: PathBuf, reason: String },
    #[error(
        "cannot import {what} from KRaft: {reason}. Start Kafka again, and change or remove it"
    )]
    Unsupported { what: String, reason: String },
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
}

impl KraftError {
    pub(crate) fn unusable(path: &Path, reason: impl ToString) -> Self {
        Self::Unusable { path: path.to_owned(), reason: reason.to_string() }
    }

    /// For `map_err`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}
