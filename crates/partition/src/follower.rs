//! One follower's progress, as its leader sees it.

use std::time::Duration;

use klamm_protocol::{BrokerId, Incarnation, Offset};

use crate::metadata::AssignedReplica;

/// What a follower's fetch says of its log. A fetch that diverges says nothing.
#[derive(Clone, Copy, Debug)]
pub struct FollowerFetch {
    pub id: BrokerId,
    pub incarnation: Option<Incarnation>,
    pub start_offset: Offset,
    pub end_offset: Offset,
}

pub struct Follower {
    replica: AssignedReplica,
    last_fetch: Option<LastFetch>,
    /// The last time at which the follower had everything that the leader had.
    caught_up_at: Option<Duration>,
}

struct LastFetch {
    fetch: FollowerFetch,
    at: Duration,
    leader_end_offset: Offset,
}

impl Follower {
    pub(crate) fn new(replica: AssignedReplica, caught_up_at: Option<Duration>) -> Self {
        Self { replica, last_fetch: None, caught_up_at }
    }

    pub fn id(&self) -> BrokerId {
        self.replica.id
    }

    /// Unknown until the follower has fetched in this leader epoch.
    pub fn end_offset(&self) -> Option<Offset> {
        self.last_fetch.as_ref().map(|last| last.fetch.end_offset)
    }

    pub fn start_offset(&self) -> Option<Offset> {
        self.last_fetch.as_ref().map(|last| last.fetch.start_offset)
    }

    pub fn has_fetched_as(&self, incarnation: Incarnation) -> bool {
        self.last_fetch.as_ref().is_some_and(|last| last.fetch.incarnation == Some(incarnation))
    }

    pub(crate) fn is_registered(&self) -> bool {
        self.replica.is_registered
    }

    /// The incarnation under which the follower may join the ISR. It must be the one whose progress
    /// is known, since a later one may have lost its disk (KIP-903).
    pub(crate) fn admissible_incarnation(&self) -> Option<Incarnation> {
        self.replica.candidate.filter(|incarnation| self.has_fetched_as(*incarnation))
    }

    pub(crate) fn keeps_up(&self, end_offset: Offset, max_lag: Duration, now: Duration) -> bool {
        self.end_offset() == Some(end_offset)
            || self.caught_up_at.is_some_and(|at| now.saturating_sub(at) <= max_lag)
    }

    pub(crate) fn set_replica(&mut self, replica: AssignedReplica) {
        self.replica = replica;
    }

    /// A follower that has left the ISR has to catch up again before the leader waits for it.
    pub(crate) fn on_leaving_isr(&mut self) {
        self.caught_up_at = None;
    }

    /// A fetch does not look at idle partitions, so lag counts from the append that ends the idleness.
    pub(crate) fn on_append(&mut self, old_end_offset: Offset, now: Duration) {
        if self.end_offset() == Some(old_end_offset) {
            self.caught_up_at = Some(now);
        }
    }

    pub(crate) fn on_fetch(&mut self, fetch: FollowerFetch, end_offset: Offset, now: Duration) {
        if let Some(last) = &self.last_fetch {
            if fetch.incarnation < last.fetch.incarnation {
                // An earlier incarnation sent this fetch before it died.
                return;
            }
            if fetch.incarnation > last.fetch.incarnation {
                // The broker has restarted, and may be far behind where it was.
                self.caught_up_at = None;
            } else if fetch.end_offset >= last.leader_end_offset {
                // Under steady writes a follower is never level, but it reaches where the leader was.
                self.caught_up_at = self.caught_up_at.max(Some(last.at));
            }
        }
        if fetch.end_offset >= end_offset {
            self.caught_up_at = Some(now);
        }
        self.last_fetch = Some(LastFetch { fetch, at: now, leader_end_offset: end_offset });
    }
}
