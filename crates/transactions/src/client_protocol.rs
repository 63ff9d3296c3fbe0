//! Which protocol a transactional write speaks, and which errors its client understands.

use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ApiError, ErrorCode};

/// What the version of a Produce or a TxnOffsetCommit says of its client.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientProtocol {
    /// Classic, and does not know `TransactionAbortable`.
    ClassicWithoutAbortable,
    Classic,
    V2,
}

impl ClientProtocol {
    /// Both requests gained `TransactionAbortable` in the version before their first of v2.
    pub fn of(version: i16, first_v2: i16, cluster_has_v2: bool) -> Self {
        match version - first_v2 {
            0.. if cluster_has_v2 => Self::V2,
            -1.. => Self::Classic,
            _ => Self::ClassicWithoutAbortable,
        }
    }

    pub(crate) fn txn_protocol(self) -> TxnProtocol {
        if self == Self::V2 { TxnProtocol::V2 } else { TxnProtocol::Classic }
    }

    /// A coordinator's refusal, as this client understands it in the reply to a write.
    pub(crate) fn translate(self, code: ErrorCode) -> ErrorCode {
        match code {
            ErrorCode::ProducerFenced => ErrorCode::InvalidProducerEpoch,
            ErrorCode::TransactionAbortable if self == Self::ClassicWithoutAbortable => {
                ErrorCode::InvalidTxnState
            }
            // This broker was just seen to lead the partition, so the coordinator's image lags.
            ErrorCode::UnknownTopicOrPartition | ErrorCode::OperationNotAttempted => {
                ErrorCode::CoordinatorNotAvailable
            }
            other => other,
        }
    }

    /// Older producers retry few errors. This one does not make them refresh their metadata.
    pub(crate) fn for_produce(self, code: ErrorCode) -> ApiError {
        let is_busy = code == ErrorCode::ConcurrentTransactions && self != Self::V2;
        if is_busy || is_unavailable(code) {
            let message = format!("The transaction could not be verified: {code}");
            ApiError::new(ErrorCode::NotEnoughReplicas, message)
        } else if code == ErrorCode::InvalidTxnState {
            ApiError::new(code, "Partition was not added to the transaction")
        } else {
            code.into()
        }
    }

    /// The group's coordinator has not moved, so the client need not look for it.
    pub(crate) fn for_offsets(code: ErrorCode) -> ErrorCode {
        if is_unavailable(code) { ErrorCode::CoordinatorLoadInProgress } else { code }
    }
}

fn is_unavailable(code: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(
        code,
        NetworkException | NotCoordinator | CoordinatorNotAvailable | CoordinatorLoadInProgress
    )
}
