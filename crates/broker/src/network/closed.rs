//! Why a connection ended.

use std::io;

use klamm_protocol::FrameError;
use klamm_protocol::messages::api_name;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Closed {
    #[error("the client hung up")]
    HungUp,
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("it is not authenticated: {0}")]
    Unauthenticated(String),
    #[error("the client {client_id:?} sent version {version} of API {}, which is not served", api_name(*key))]
    NotServed { client_id: String, key: i16, version: i16 },
    #[error("it was too slow with memory that other clients were waiting for")]
    HeldMemory,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("a produce with acks=0 failed, and there is no other way to tell the client")]
    UnacknowledgedProduceFailed,
}
