//! Serves Fetch, to consumers and to followers.

mod cache;
mod records;
mod session;

use std::time::Duration;

use klamm_log::AbortedTransaction;
use klamm_protocol::{BrokerId, ErrorCode, Incarnation, LeaderEpoch, Offset};

use crate::{PartitionKey, ReplicaError, Replicas, TopicKey};
use cache::Owner;
pub(crate) use cache::SessionCache;
pub use records::Records;
use session::{Listing, Session};

/// How much of a log a consumer may see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
}

impl Isolation {
    pub fn from_wire(level: i8) -> Self {
        if level == 1 { Self::ReadCommitted } else { Self::ReadUncommitted }
    }
}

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

pub struct Fetch<'a> {
    pub reader: Reader,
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

/// The offsets that go with every fetched partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub start_offset: Offset,
    pub last_stable_offset: Offset,
    pub high_watermark: Offset,
}

impl Bounds {
    /// The offset that a consumer does not see past.
    pub(crate) fn limit(&self, isolation: Isolation) -> Offset {
        match isolation {
            Isolation::ReadUncommitted => self.high_watermark,
            Isolation::ReadCommitted => self.last_stable_offset,
        }
    }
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

impl Replicas {
    /// Reads the partitions of a fetch, waiting until they have enough, `max_wait` is over or
    /// `cut_short` completes.
    pub async fn fetch(
        &self,
        fetch: Fetch<'_>,
        cut_short: impl Future<Output = ()>,
    ) -> Result<FetchReply, ErrorCode> {
        let owner = match fetch.reader {
            Reader::Consumer { .. } => Owner::Consumer,
            Reader::Follower { .. } => Owner::Follower,
        };
        self.catch_up_for(fetch.positions.iter().map(|(key, _)| (&key.topic, key.partition))).await;
        match fetch.session {
            SessionUse::None { closing } | SessionUse::Open { closing } => {
                self.sessions.lock().remove(closing);
                let mut session = Session::default();
                session.update(&fetch)?;
                let partitions = session.read(self, &fetch, Listing::All, cut_short).await;
                let keep = matches!(fetch.session, SessionUse::Open { .. });
                let slots = self.config().max_incremental_fetch_session_cache_slots;
                let session_id = keep.then(|| self.sessions.lock().insert(session, owner, slots));
                Ok(FetchReply { session_id: session_id.flatten(), partitions })
            }
            SessionUse::Continue { id, epoch } => {
                let mut session = self.sessions.lock().lease(id, epoch, owner)?;
                session.update(&fetch)?;
                let kept = self.sessions.lock().resize(id, session.len());
                let partitions = session.read(self, &fetch, Listing::Changed, cut_short).await;
                Ok(FetchReply { session_id: kept.then_some(id), partitions })
            }
        }
    }
}
