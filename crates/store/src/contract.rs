//! The interface that every store of znodes implements.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;

/// The largest multi, by [`Op::request_bytes`]. ZooKeeper drops the connection a little above this.
pub const MAX_MULTI_BYTES: usize = 1_000_000;

/// For how many session timeouts a dead process's znodes are waited for. ZooKeeper starts the
/// timeout afresh when it restarts or elects a leader.
pub const TIMEOUTS_TO_EXPIRE: u32 = 3;

/// A tree of znodes with ZooKeeper's semantics. As text it is the store's name, for an operator.
///
/// A store replaces an expired session by itself.
#[async_trait]
pub trait Store: fmt::Display + Send + Sync {
    /// Each of these znodes, or `None` where there is none. They may be read at different moments.
    async fn read(&self, paths: &[String]) -> Result<Vec<Option<Znode>>, StoreError>;

    /// The names of each znode's children. A missing znode has none.
    async fn list(&self, paths: &[String]) -> Result<Vec<Vec<String>>, StoreError>;

    /// Applies all the operations, in order, or none.
    async fn multi(&self, ops: &[Op]) -> Result<(), StoreError>;

    /// With `zookeeper.set.acl`, gives the cluster's znodes that are open to all the ACLs that new
    /// ones get. Other stores than ZooKeeper have no ACLs.
    async fn secure_existing_znodes(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Makes later reads show, and watches report, every write that finished before this call.
    async fn sync(&self) -> Result<(), StoreError>;

    /// Starts to report changes anywhere in the tree.
    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError>;

    /// The current session, which may have expired without the store knowing yet.
    async fn session(&self) -> Result<SessionId, StoreError>;

    /// How long the ephemeral znodes of a dead process may remain.
    fn session_timeout(&self) -> Duration;

    /// Ends the session. Every later call fails with [`StoreError::Closed`].
    async fn close(&self);
}

/// The paths of znodes as they are created, set or deleted.
///
/// A change to a znode that has been read, or to a child of one that has been listed, is queued
/// here before any read shows that change or a later one. An error means that some were missed:
/// the watch is then of no further use.
#[async_trait]
pub trait Watch: Send {
    /// Waits for the next change. Dropping the future loses none.
    async fn next(&mut self) -> Result<String, StoreError>;

    /// The next change, if one is queued.
    fn try_next(&mut self) -> Result<Option<String>, StoreError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionId(pub i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Znode {
    pub data: Vec<u8>,
    pub stat: Stat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    /// The number of the multi that created the znode. A later multi has a greater one.
    pub czxid: i64,
    /// The number of the multi that last set it.
    pub mzxid: i64,
    /// How often it has been set since it was created.
    pub version: i32,
    /// The session that an ephemeral znode ends with.
    pub owner: Option<SessionId>,
}

/// One step of a multi. A version of `None` matches any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Op {
    Create {
        path: String,
        data: Vec<u8>,
        owner: Option<SessionId>,
    },
    Set {
        path: String,
        data: Vec<u8>,
        version: Option<i32>,
    },
    Delete {
        path: String,
        version: Option<i32>,
    },
    Check {
        path: String,
        version: Option<i32>,
    },
    /// Creates a sequential znode for Kafka's listeners. Other stores than ZooKeeper have none.
    Notify {
        path: String,
        data: Vec<u8>,
    },
}

impl Op {
    pub fn create(path: impl ToString, data: impl Into<Vec<u8>>) -> Self {
        Self::Create { path: path.to_string(), data: data.into(), owner: None }
    }

    pub fn create_ephemeral(
        path: impl ToString,
        data: impl Into<Vec<u8>>,
        owner: SessionId,
    ) -> Self {
        Self::Create { path: path.to_string(), data: data.into(), owner: Some(owner) }
    }

    pub fn set(path: impl ToString, data: impl Into<Vec<u8>>, version: Option<i32>) -> Self {
        Self::Set { path: path.to_string(), data: data.into(), version }
    }

    pub fn delete(path: impl ToString, version: Option<i32>) -> Self {
        Self::Delete { path: path.to_string(), version }
    }

    pub fn check(path: impl ToString, version: Option<i32>) -> Self {
        Self::Check { path: path.to_string(), version }
    }

    /// Sets the znode if it is still as `seen`, or creates it if none was seen.
    pub fn put(path: impl ToString, data: Vec<u8>, seen: Option<Stat>) -> Self {
        match seen {
            Some(stat) => Self::set(path, data, Some(stat.version)),
            None => Self::create(path, data),
        }
    }

    pub fn path(&self) -> &str {
        let (Self::Create { path, .. }
        | Self::Set { path, .. }
        | Self::Delete { path, .. }
        | Self::Check { path, .. }
        | Self::Notify { path, .. }) = self;
        path
    }

    /// At least the bytes that this takes in a request to ZooKeeper, apart from the chroot.
    pub fn request_bytes(&self) -> usize {
        const FRAMING: usize = 48;
        let data = match self {
            Self::Create { data, .. } | Self::Set { data, .. } | Self::Notify { data, .. } => {
                data.len()
            }
            Self::Delete { .. } | Self::Check { .. } => 0,
        };
        FRAMING + self.path().len() + data
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The multi did not apply. `op` is the index of the first operation that failed.
    #[error("the metadata store refused a write: {reason}")]
    Refused { op: usize, reason: Refusal },
    #[error("a write to the metadata store would exceed {MAX_MULTI_BYTES} bytes")]
    TooLarge,
    /// There was no answer. A multi may have applied, and may still apply later.
    #[error("the metadata store is unavailable: {0}")]
    Unavailable(String),
    /// The store cannot be used until an operator mends what this names.
    #[error("{0}")]
    Unusable(String),
    #[error("the metadata store is closed")]
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the znode or its parent does not exist")]
    NoNode,
    #[error("the znode exists")]
    NodeExists,
    #[error("the znode has changed")]
    BadVersion,
    #[error("the znode has children")]
    NotEmpty,
    #[error("the session has ended")]
    SessionEnded,
    #[error("it is not permitted")]
    Forbidden,
}
