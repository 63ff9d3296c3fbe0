//! How much of its own log a replica counts as held.
//!
//! *Durable* does not always mean on disk. By default a write counts as soon as it is in the page
//! cache. Only a write that reaches `flush.messages` or `flush.ms` needs a sync (fsync), and then
//! neither that write nor any later one counts until the sync has finished. `Replica::write` in
//! `klamm-replication` says which writes those are.

use klamm_protocol::Offset;

pub(crate) struct Durability {
    durable_offset: Offset,
    /// The end of the last write that has to be synced.
    must_sync_to: Offset,
    is_syncing: bool,
}

impl Durability {
    pub(crate) fn new(end_offset: Offset) -> Self {
        Self { durable_offset: end_offset, must_sync_to: Offset(0), is_syncing: false }
    }

    /// Every record below this offset is as durable as its topic's settings ask.
    pub(crate) fn durable_offset(&self) -> Offset {
        self.durable_offset
    }

    pub(crate) fn require_sync(&mut self, end_offset: Offset) {
        self.must_sync_to = end_offset;
    }

    pub(crate) fn sync_finished(&mut self) {
        self.is_syncing = false;
    }

    /// Takes in the log's offsets, and says whether to start a sync. One sync runs at a time, so all
    /// the writes that come during it share the next.
    pub(crate) fn update(&mut self, recovery_point: Offset, end_offset: Offset) -> bool {
        // A truncation may have removed what was waiting.
        self.must_sync_to = self.must_sync_to.min(end_offset);
        if recovery_point >= self.must_sync_to {
            self.must_sync_to = Offset(0);
            self.durable_offset = end_offset;
            return false;
        }
        self.durable_offset = self.durable_offset.max(recovery_point).min(end_offset);
        !std::mem::replace(&mut self.is_syncing, true)
    }
}
