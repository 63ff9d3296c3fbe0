//! Why a connection ended.

use std::io;

use klamm_protocol::FrameError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Closed {
    #[error("the client hung up")]
    HungUp,
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("it is not authenticated: {0}")]
    Unauthenticated(String),
    #[error("it was too slow with memory that other clients were waiting for")]
    HeldMemory,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("a produce with acks=0 failed, and there is no other way to tell the client")]
    UnacknowledgedProduceFailed,
}
