//! Fetched records, on their way from a file to a socket.

use bytes::Bytes;
use klamm_blocking::blocking;
use klamm_log::{FileRange, LogError, PendingRead};

use crate::error::ReplicaError;
use crate::replica::Replica;

/// Up to this size, copying records into the reply costs less than two more writes to the socket.
const COPY_LIMIT: usize = 16 * 1024;

pub enum Records {
    InFile(FileRange),
    Copied(Bytes),
}

impl Records {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::InFile(range) => range.len(),
            Self::Copied(bytes) => bytes.len(),
        }
    }

    /// Copies a small range if there is `room`, and brings any other into the page cache.
    pub(super) async fn load(
        &mut self,
        replica: &Replica,
        room: &mut usize,
    ) -> Result<(), ReplicaError> {
        let Self::InFile(range) = self else { return Ok(()) };
        if range.len() <= COPY_LIMIT.min(*room) || range.fd().is_none() {
            *room = room.saturating_sub(range.len());
            *self = Self::Copied(Self::copy(range, replica).await?);
        } else if !range.is_cached() {
            let cold = range.clone();
            blocking(move || cold.prefetch())
                .await
                .map_err(|cause| read_failed(replica, range, cause))?;
        }
        Ok(())
    }

    pub(crate) async fn copy(range: &FileRange, replica: &Replica) -> Result<Bytes, ReplicaError> {
        let copied = if range.is_cached() {
            range.read()
        } else {
            let cold = range.clone();
            blocking(move || cold.read()).await
        };
        copied.map_err(|cause| read_failed(replica, range, cause))
    }
}

/// Finds where in its file a read starts and ends, off the reactor if that needs the disk.
pub(crate) async fn locate(
    replica: &Replica,
    read: PendingRead,
) -> Result<FileRange, ReplicaError> {
    let located = match read.try_cached() {
        Some(located) => located,
        None => blocking(move || read.run()).await,
    };
    located.map_err(|error| replica.note_error(error))
}

fn read_failed(replica: &Replica, range: &FileRange, cause: std::io::Error) -> ReplicaError {
    if !range.is_intact() {
        // The log was truncated, so its disk is not at fault.
        return ReplicaError::NotLeaderOrFollower;
    }
    let dir = replica.directories().log_dirs().path(replica.dir());
    let path = dir.join(replica.name().to_string());
    replica.note_error(LogError::Io { action: "read", path, cause })
}
