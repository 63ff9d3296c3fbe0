//! What a fetch asks for, and what it gets.

use std::time::Duration;

use klamm_log::AbortedTransaction;
use klamm_protocol::records::LegacyFormat;
use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch, Offset};

use super::records::Records;
use crate::bounds::{Bounds, Isolation};
use crate::error::ReplicaError;
use crate::key::{PartitionKey, TopicKey};

/// The replica id of a [`Reader::Healer`]. Kafka's own special ids end at -3.
pub const HEALER_REPLICA_ID: i32 = -4;

/// Who is fetching.
#[derive(Clone, Debug)]
pub enum Reader {
    /// `rack` is `None` for a client too old to read from a follower.
    Consumer {
        isolation: Isolation,
        rack: Option<String>,
    },
    Follower {
        id: BrokerId,
        incarnation: Option<Incarnation>,
    },
    /// A broker that mends its damaged replica. It may read the whole log of any replica.
    Healer,
}

impl Reader {
    /// Whether the records are left for a later reply, in place of an error.
    pub(super) fn can_wait_out(&self, error: &ReplicaError) -> bool {
        matches!(error, ReplicaError::SlowRead) && !matches!(self, Self::Healer)
    }
}

/// Where a reader stands in one partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub offset: Offset,
    /// The leader epoch that the reader believes to be current.
    pub leader_epoch: Option<LeaderEpoch>,
    /// The epoch of the record before `offset`, by which a diverging log is found.
    pub last_fetched_epoch: Option<LeaderEpoch>,
    /// A follower's own log start offset.
    pub start_offset: Offset,
    pub max_bytes: usize,
}

/// What a fetch wants of its session.
#[derive(Clone, Copy)]
pub enum SessionUse {
    /// A full fetch that ends the session `closing`, if any, and keeps none.
    None { closing: i32 },
    /// A full fetch that starts a session in place of `closing`.
    Open { closing: i32 },
    /// Only the changes since the last fetch.
    Continue { id: i32, epoch: i32 },
}

/// What a fetch from before Kafka 0.11 needs done to its records.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub format: LegacyFormat,
    /// Whether a first message is cut off at the partition's `max_bytes`. That is how a client from
    /// before KIP-74 learns that it must ask for more.
    pub cuts_first_message: bool,
}

pub struct Fetch<'a> {
    pub reader: Reader,
    pub conversion: Option<Conversion>,
    pub session: SessionUse,
    pub positions: Vec<(PartitionKey, Position)>,
    pub forgotten: Vec<PartitionKey>,
    pub max_wait: Duration,
    pub min_bytes: usize,
    pub max_bytes: usize,
    /// Asked before each read of a partition.
    pub may_read: &'a (dyn Fn(&TopicKey) -> Result<(), ReplicaError> + Sync),
    /// When it moves, `may_read` is also asked about the idle partitions of the session.
    pub rights_version: u64,
}

pub struct Fetched {
    pub bounds: Bounds,
    pub content: Content,
}

pub enum Content {
    /// The reader has everything that it may see.
    CaughtUp,
    /// There is more to tell, which is left for the next reply.
    Deferred,
    Records {
        records: Records,
        aborted: Vec<AbortedTransaction>,
    },
    /// The reader has records that the leader does not: `epoch` ends at `end_offset` here.
    Diverged {
        epoch: LeaderEpoch,
        end_offset: Offset,
    },
    /// A replica nearer to the consumer has the records.
    ReadFrom(BrokerId),
}

pub struct FetchReply {
    pub session_id: Option<i32>,
    pub partitions: Vec<(PartitionKey, Result<Fetched, ReplicaError>)>,
}
