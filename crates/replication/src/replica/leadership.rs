//! A partition of an internal topic, as its coordinator uses it during one leader epoch.

use std::sync::Arc;

use bytes::Bytes;
use klamm_log::{AppendOrigin, ReadLimit};
use klamm_protocol::records::{InvalidBatch, ValidBatch};
use klamm_protocol::{LeaderEpoch, Offset, TopicPartition};

use super::{Append, Replica, TxnCheck};
use crate::{Acks, Records, ReplicaError};

const READ_LIMIT: ReadLimit = ReadLimit { max_bytes: 1 << 20, at_least_one_batch: true };

/// Everything fallible fails with `NotLeaderOrFollower` once the epoch is over.
pub struct Leadership {
    replica: Arc<Replica>,
    epoch: LeaderEpoch,
}

impl Leadership {
    pub(crate) fn new(replica: Arc<Replica>, epoch: LeaderEpoch) -> Self {
        Self { replica, epoch }
    }

    pub fn partition(&self) -> &TopicPartition {
        self.replica.partition()
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    /// The log end offset. For a replica that is gone it is past any, so that a wait for it fails.
    pub fn end_offset(&self) -> Offset {
        self.replica.lock().map_or(Offset(i64::MAX), |state| state.log.end_offset())
    }

    pub fn max_batch_size(&self) -> usize {
        self.replica.lock().map_or(usize::MAX, |state| state.log.config().max_message_bytes)
    }

    /// Returns the offset after the batch. On an error, the batch is not in the log.
    pub fn append(&self, batch: ValidBatch) -> Result<Offset, ReplicaError> {
        let (size, max) = (batch.header().size(), self.max_batch_size());
        if size > max {
            return Err(InvalidBatch::TooLarge { size, max }.into());
        }
        let (origin, now) = (AppendOrigin::Coordinator, self.replica.host.clock.now());
        let (acks, check) = (Acks::All, TxnCheck::None);
        let terms = Append { origin, acks, check, epoch: Some(self.epoch), now };
        Ok(self.replica.append(batch, &terms).map_err(end_of_epoch)?.next_offset)
    }

    /// Waits for the high watermark to reach `offset`, and for the flush that the topic asks for.
    pub async fn committed(&self, offset: Offset) -> Result<(), ReplicaError> {
        let (commit, must_flush) = {
            let mut state = self.replica.lock()?;
            let commit = state.commit(Some(self.epoch), offset).map_err(end_of_epoch)?;
            (commit, state.log.flush_due(self.replica.host.clock.now()))
        };
        if must_flush {
            self.replica.flush_everything().await?;
        }
        match commit {
            Some(commit) => commit.wait().await,
            None => Ok(()),
        }
    }

    /// Batches from `from` or the log's start, committed or not. The last may be cut short.
    pub async fn read(&self, from: Offset) -> Result<Bytes, ReplicaError> {
        let pending = {
            let mut state = self.replica.lock()?;
            let (log, _) = state.leading(Some(self.epoch)).map_err(end_of_epoch)?;
            let pending = log.read(from.max(log.start_offset()), log.end_offset(), READ_LIMIT);
            self.replica.checked(log.dir(), pending)?
        };
        Records::copy(&self.replica.locate(pending).await?, &self.replica).await
    }
}

fn end_of_epoch(error: ReplicaError) -> ReplicaError {
    match error {
        ReplicaError::FencedLeaderEpoch => ReplicaError::NotLeaderOrFollower,
        other => other,
    }
}
