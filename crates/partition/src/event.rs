//! What happens to a partition, and what the partition asks for in return.

use klamm_protocol::{LeaderEpoch, Offset};

use crate::durability::{JournalMark, Syncs};
use crate::follower::FollowerFetch;
use crate::leader::IsrProposal;
use crate::metadata::{AssignedReplica, PartitionMetadata};
use crate::role::{Refusal, RoleId};
use crate::waiters::Until;

/// What a partition knows of its log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogState {
    pub start_offset: Offset,
    pub high_watermark: Offset,
    pub end_offset: Offset,
    /// Every record below this offset is synced in its segment.
    pub recovery_point: Offset,
    /// The leader epoch of the last record.
    pub last_epoch: Option<LeaderEpoch>,
    /// It holds only messages of format 0 or 1, which have no epoch. Its `last_epoch` is then 0, so
    /// that an election does not take it for empty.
    pub is_before_epochs: bool,
}

impl LogState {
    /// What a follower gives its leader to compare their logs by. Messages without an epoch end where
    /// the leader's first epoch starts. That is asked only while some are not committed, since a
    /// leader whose format was once lowered has such messages within an epoch.
    pub fn epoch_to_compare(&self) -> Option<LeaderEpoch> {
        let is_committed = self.end_offset <= self.high_watermark;
        if self.is_before_epochs && is_committed { None } else { self.last_epoch }
    }
}

pub enum Event<Version, W> {
    /// The metadata gives this broker a role, or changes the partition within the same role.
    Assigned(PartitionMetadata<Version>),
    /// The replica stops leading or following, and keeps its log.
    Unassigned,
    /// The brokers of the partition's replicas have changed.
    BrokersChanged(Vec<AssignedReplica>),

    /// A follower has fetched from this leader, and its log does not diverge.
    FollowerFetched(FollowerFetch),
    /// It is time to look for followers that have fallen behind.
    LagCheckDue,
    /// The store has not taken the ISR that was proposed on this version, and never will.
    IsrRefused {
        role_id: RoleId,
        based_on: Version,
    },

    /// This follower's leader has answered a fetch with these offsets of its own.
    LeaderReported {
        start_offset: Offset,
        high_watermark: Offset,
    },
    /// The records before this offset are no longer wanted.
    RecordsDeleted {
        before: Offset,
    },

    /// Something has begun to change the log. Only one write is under way at a time.
    WriteStarted,
    /// What was written counts only after its `syncs`.
    WriteFinished {
        log: LogState,
        syncs: Syncs,
    },
    /// The answer to [`Effect::Flush`]: the new recovery point, or `None` if the flush failed.
    FlushFinished {
        recovery_point: Option<Offset>,
    },
    /// One of the two answers to [`Effect::SyncJournal`].
    JournalSynced(JournalMark),
    JournalFailed,

    /// `waiter` wants an [`Effect::Answer`] once `offset` is reached.
    Wait {
        role_id: RoleId,
        until: Until,
        offset: Offset,
        waiter: W,
    },
}

#[derive(Debug, PartialEq)]
pub enum Effect<Version, W> {
    /// A wait is over: with the offset that is reached, or with the reason why it will not be.
    Answer(W, Result<Offset, Refusal>),
    /// The fetches that wait on this partition should look at it again.
    Changed(Change),
    /// The log must note that this leader epoch starts at its end.
    BeginEpoch(LeaderEpoch),
    /// Write this ISR to the store. It comes back as [`Event::Assigned`] or [`Event::IsrRefused`].
    ProposeIsr(RoleId, IsrProposal<Version>),
    /// Sync the log's own files, and send [`Event::FlushFinished`].
    Flush,
    /// Sync the directory's journal, and send [`Event::JournalSynced`] with this mark.
    SyncJournal(JournalMark),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Appended,
    /// The high watermark has moved.
    Committed,
    /// The role or the log start offset has changed, or the log was truncated.
    Other,
}
