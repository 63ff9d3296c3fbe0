//! Why a replica refuses a request.

use klamm_log::LogError;
use klamm_partition::Refusal;
use klamm_protocol::records::InvalidBatch;
use klamm_protocol::{ApiError, ErrorCode};

use crate::bounds::Bounds;

#[derive(Debug, thiserror::Error)]
pub enum ReplicaError {
    #[error("there is no such topic or partition")]
    UnknownPartition,
    #[error("there is no topic with that id")]
    UnknownTopicId,
    #[error("this broker does not have the role that the request assumes")]
    NotLeaderOrFollower,
    #[error("the request's leader epoch is over")]
    FencedLeaderEpoch,
    #[error("this broker has not seen the request's leader epoch yet")]
    UnknownLeaderEpoch,
    #[error("the replica is damaged, or its log directory is offline")]
    Offline,
    #[error("the log cannot be written or synced at present")]
    Unwritable,
    #[error("the disk has not ended an earlier read")]
    SlowRead,
    #[error("an earlier batch with acks=0 has failed, which ends the connection")]
    AfterFailure,
    #[error("the offset is outside the log")]
    OffsetOutOfRange(Bounds),
    #[error("the new leader's high watermark may still be behind the old one's")]
    OffsetNotAvailable,
    #[error("message.downconversion.enable is off, and the client needs an old message format")]
    ConversionDisabled,
    #[error("acks must be 0, 1 or -1")]
    InvalidAcks,
    #[error("only brokers write to an internal topic")]
    InternalTopic,
    #[error("records cannot be deleted from a topic whose cleanup.policy lacks \"delete\"")]
    DeletionForbidden,
    #[error("fewer replicas than min.insync.replicas are in sync")]
    NotEnoughReplicas,
    #[error("fewer replicas than min.insync.replicas have stayed in sync")]
    NotEnoughReplicasAfterAppend,
    #[error("the client lacks the right")]
    Denied(ErrorCode),
    #[error("the replicas did not follow in time")]
    TimedOut,
    #[error("a transactional batch needs a transactional id")]
    NoTransactionalId,
    #[error("the marker is a late copy: the producer's next transaction has begun")]
    LateMarker,
    /// The transaction coordinator did not confirm that the partition is in the transaction.
    #[error(transparent)]
    Unconfirmed(ApiError),
    #[error(transparent)]
    Batch(#[from] InvalidBatch),
    #[error(transparent)]
    Log(#[from] LogError),
}

impl ReplicaError {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::UnknownPartition => ErrorCode::UnknownTopicOrPartition,
            Self::UnknownTopicId => ErrorCode::UnknownTopicId,
            Self::NotLeaderOrFollower => ErrorCode::NotLeaderOrFollower,
            Self::FencedLeaderEpoch => ErrorCode::FencedLeaderEpoch,
            Self::UnknownLeaderEpoch => ErrorCode::UnknownLeaderEpoch,
            Self::Offline | Self::Unwritable | Self::SlowRead => ErrorCode::KafkaStorageError,
            Self::AfterFailure => ErrorCode::OperationNotAttempted,
            Self::OffsetOutOfRange(_) => ErrorCode::OffsetOutOfRange,
            Self::OffsetNotAvailable => ErrorCode::OffsetNotAvailable,
            Self::ConversionDisabled => ErrorCode::UnsupportedVersion,
            Self::InvalidAcks => ErrorCode::InvalidRequiredAcks,
            Self::InternalTopic => ErrorCode::InvalidTopicException,
            Self::DeletionForbidden => ErrorCode::PolicyViolation,
            Self::NotEnoughReplicas => ErrorCode::NotEnoughReplicas,
            Self::NotEnoughReplicasAfterAppend => ErrorCode::NotEnoughReplicasAfterAppend,
            Self::Denied(code) => *code,
            Self::TimedOut => ErrorCode::RequestTimedOut,
            Self::NoTransactionalId => ErrorCode::TransactionalIdAuthorizationFailed,
            Self::LateMarker => ErrorCode::InvalidProducerEpoch,
            Self::Unconfirmed(error) => error.code,
            Self::Batch(error) => error.code(),
            Self::Log(error) => error.code(),
        }
    }

    /// Whether the cluster has no such partition, which Kafka reports before any other fault.
    pub fn is_unknown_partition(&self) -> bool {
        matches!(self, Self::UnknownPartition | Self::UnknownTopicId)
    }
}

impl From<Refusal> for ReplicaError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotLeaderOrFollower => Self::NotLeaderOrFollower,
            Refusal::FencedLeaderEpoch => Self::FencedLeaderEpoch,
            Refusal::UnknownLeaderEpoch => Self::UnknownLeaderEpoch,
            Refusal::NotEnoughReplicas => Self::NotEnoughReplicas,
            Refusal::NotEnoughReplicasAfterAppend => Self::NotEnoughReplicasAfterAppend,
            Refusal::SyncFailed => Self::Unwritable,
        }
    }
}
