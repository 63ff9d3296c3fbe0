//! When tombstones in message format 0 or 1 may be removed. They have no place for a delete
//! horizon, so it is kept in memory, and a restart makes them wait again.

use klamm_protocol::{Offset, Timestamp};

/// A pass has seen every such tombstone below `below`, and they may be removed from `time` on.
#[derive(Clone, Copy)]
pub(super) struct LegacyHorizon {
    pub(super) below: Offset,
    pub(super) time: Timestamp,
}

impl LegacyHorizon {
    pub(super) fn has_expired(self, tombstone: Offset, now: Timestamp) -> bool {
        self.time <= now && tombstone < self.below
    }
}
