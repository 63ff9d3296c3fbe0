//! Why a broker cannot start or go on. Each is one line for the operator.

use std::io;

use klamm_config::{ConfigError, Endpoint};
use klamm_kraft::KraftError;
use klamm_log::LogError;
use klamm_metadata::MetadataError;
use klamm_node::TaskFailure;

#[derive(Debug, thiserror::Error)]
pub enum BrokerError {
    #[error("cannot listen on {0}: {1}. Check `listeners`")]
    Bind(Endpoint, io::Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Kraft(#[from] KraftError),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
    #[error(transparent)]
    Task(#[from] TaskFailure),
}
