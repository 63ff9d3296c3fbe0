//! One follower's progress, as its leader sees it.

use klamm_protocol::{BrokerId, Incarnation, Offset};
use tokio::time::Instant;

use super::Moment;

/// What a follower's fetch says of its log. A fetch that diverges says nothing.
#[derive(Clone, Copy)]
pub(crate) struct FollowerFetch {
    pub(crate) id: BrokerId,
    pub(crate) incarnation: Option<Incarnation>,
    pub(crate) start_offset: Offset,
    pub(crate) end_offset: Offset,
}

pub(crate) struct Follower {
    pub(crate) id: BrokerId,
    /// Whether it is outside the ISR, yet fit to enter once it reaches the watermark.
    pub(super) joining: bool,
    last_fetch: Option<LastFetch>,
    /// The last time at which it had everything that the leader had.
    caught_up_at: Option<Instant>,
}

struct LastFetch {
    fetch: FollowerFetch,
    at: Instant,
    leader_end_offset: Offset,
}

impl Follower {
    pub(super) fn new(id: BrokerId, caught_up_at: Option<Instant>) -> Self {
        Self { id, joining: false, last_fetch: None, caught_up_at }
    }

    /// Unknown until it has fetched in this epoch.
    pub(crate) fn end_offset(&self) -> Option<Offset> {
        self.last_fetch.as_ref().map(|last| last.fetch.end_offset)
    }

    pub(crate) fn start_offset(&self) -> Option<Offset> {
        self.last_fetch.as_ref().map(|last| last.fetch.start_offset)
    }

    pub(crate) fn fetched_as(&self, incarnation: Incarnation) -> bool {
        self.last_fetch.as_ref().is_some_and(|last| last.fetch.incarnation == Some(incarnation))
    }

    pub(super) fn keeps_up(&self, moment: Moment) -> bool {
        self.end_offset() == Some(moment.end_offset)
            || self.caught_up_at.is_some_and(|at| moment.now - at <= moment.max_lag)
    }

    /// An idle partition is not looked at by each fetch, so lag counts from the append that ends
    /// the idleness.
    pub(super) fn before_append(&mut self, leader_end_offset: Offset, now: impl Fn() -> Instant) {
        if self.end_offset() == Some(leader_end_offset) {
            self.caught_up_at = Some(now());
        }
    }

    pub(super) fn on_fetch(
        &mut self,
        fetch: &FollowerFetch,
        leader_end_offset: Offset,
        now: Instant,
    ) {
        match &self.last_fetch {
            // A fetch that an earlier run of the broker left on its way.
            Some(last) if fetch.incarnation < last.fetch.incarnation => return,
            _ if fetch.end_offset >= leader_end_offset => self.caught_up_at = Some(now),
            // Under steady writes a follower is never level, but it reaches where the leader was.
            Some(last) if fetch.end_offset >= last.leader_end_offset => {
                self.caught_up_at = self.caught_up_at.max(Some(last.at));
            }
            _ => {}
        }
        self.last_fetch = Some(LastFetch { fetch: *fetch, at: now, leader_end_offset });
    }
}
