//! A watch whose changes arrive over a channel.

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::mpsc::error::TryRecvError;

use crate::{StoreError, Watch};

pub(super) struct QueuedWatch {
    pub(super) paths: UnboundedReceiver<String>,
    /// The error that the watch returns once the sender is dropped.
    pub(super) broken: fn() -> StoreError,
}

#[async_trait]
impl Watch for QueuedWatch {
    async fn next(&mut self) -> Result<String, StoreError> {
        self.paths.recv().await.ok_or_else(self.broken)
    }

    fn try_next(&mut self) -> Result<Option<String>, StoreError> {
        match self.paths.try_recv() {
            Ok(path) => Ok(Some(path)),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err((self.broken)()),
        }
    }
}
