//! The seam between a shard and its partition.

use async_trait::async_trait;
use bytes::Bytes;
use klamm_protocol::records::ValidBatch;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};

/// One partition of an internal topic during one leader epoch.
///
/// Once that epoch ends, everything fallible fails with `NotLeaderOrFollower`. A shard calls
/// `append` with its own lock held, so an implementation must never call back into a coordinator.
#[async_trait]
pub trait StateLog: Send + Sync {
    fn leader_epoch(&self) -> LeaderEpoch;

    fn end_offset(&self) -> Offset;

    /// The topic's `max.message.bytes`.
    fn max_batch_size(&self) -> usize;

    /// Takes a batch, if the ISR is large enough and the batch small enough, and returns the offset
    /// that follows it. It does not wait for the disk: the batch is written later, in order, unless
    /// the epoch ends first. An error means that the batch will never be in the log.
    fn append(&self, batch: ValidBatch) -> Result<Offset, ErrorCode>;

    /// Waits, with no timeout of its own, for the high watermark to reach `next_offset`.
    async fn committed(&self, next_offset: Offset) -> Result<(), ErrorCode>;

    /// Some whole batches, from the one that holds `from` or from the log's start if that is
    /// later. It reads past the high watermark, and is empty only at the log's end.
    async fn read(&self, from: Offset) -> Result<Bytes, ErrorCode>;
}

/// A partition's error, as a coordinator's client understands it.
pub(crate) fn for_client(code: ErrorCode) -> ErrorCode {
    match code {
        ErrorCode::UnknownTopicOrPartition
        | ErrorCode::NotEnoughReplicas
        | ErrorCode::NotEnoughReplicasAfterAppend
        | ErrorCode::RequestTimedOut => ErrorCode::CoordinatorNotAvailable,
        ErrorCode::NotLeaderOrFollower | ErrorCode::KafkaStorageError => ErrorCode::NotCoordinator,
        ErrorCode::MessageTooLarge | ErrorCode::RecordListTooLarge => ErrorCode::UnknownServerError,
        other => other,
    }
}
