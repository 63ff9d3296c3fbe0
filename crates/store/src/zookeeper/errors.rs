//! What the ZooKeeper client's errors mean to a store's caller.

use zookeeper_client::{self as zk, MultiWriteError};

use crate::{Refusal, StoreError};

pub(super) fn connection_lost() -> StoreError {
    StoreError::Unavailable("the connection to ZooKeeper was lost".to_owned())
}

pub(super) fn failure(error: zk::Error) -> StoreError {
    match error {
        zk::Error::NoAuth | zk::Error::InvalidAcl | zk::Error::BadArguments(_) => {
            StoreError::Unusable(format!("ZooKeeper refused a request: {error}"))
        }
        zk::Error::Unimplemented => {
            StoreError::Unusable("ZooKeeper is older than it was: restart this broker".to_owned())
        }
        _ => StoreError::Unavailable(error.to_string()),
    }
}

pub(super) fn write_failure(error: MultiWriteError) -> StoreError {
    let MultiWriteError::OperationFailed { index, source } = error else {
        return failure(error.into());
    };
    let reason = match source {
        zk::Error::NoNode => Refusal::NoNode,
        zk::Error::NodeExists => Refusal::NodeExists,
        zk::Error::BadVersion => Refusal::BadVersion,
        zk::Error::NotEmpty => Refusal::NotEmpty,
        zk::Error::NoAuth | zk::Error::NoChildrenForEphemerals | zk::Error::QuotaExceeded => {
            Refusal::Forbidden
        }
        _ => return failure(source),
    };
    StoreError::Refused { op: index, reason }
}
