//! How much of its own log a replica counts as held: its *durable offset*.
//!
//! By default each write has to be synced first: a small one by the directory's journal, and a large
//! one by a flush of its own log. A topic that acknowledges from the page cache has writes that need
//! neither. A write counts once it and every earlier write have had the syncs that they need.

use klamm_protocol::Offset;

/// The syncs that a write needs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Syncs {
    pub journal: bool,
    pub flush: bool,
}

/// The end of a write that waits for the journal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JournalMark {
    end_offset: Offset,
    /// After a truncation, the same offset belongs to another write.
    truncations: u64,
}

pub(crate) struct Durability {
    durable_offset: Offset,
    /// The end of the last write that needs a flush.
    must_flush_to: Offset,
    is_flushing: bool,
    /// The last write that needs the journal, until the journal has synced it.
    awaited: Option<JournalMark>,
    /// The journal has synced every write below this offset that needed it.
    journaled_to: Offset,
    truncations: u64,
}

impl Durability {
    pub(crate) fn new(end_offset: Offset) -> Self {
        Self {
            durable_offset: end_offset,
            must_flush_to: Offset(0),
            is_flushing: false,
            awaited: None,
            journaled_to: Offset(0),
            truncations: 0,
        }
    }

    /// Every record below this offset is as durable as its topic's settings ask.
    pub(crate) fn durable_offset(&self) -> Offset {
        self.durable_offset
    }

    /// Returns the mark that the journal has to answer, if the write needs the journal.
    pub(crate) fn on_write(&mut self, end_offset: Offset, syncs: Syncs) -> Option<JournalMark> {
        if syncs.flush {
            self.must_flush_to = end_offset;
        }
        if !syncs.journal {
            return None;
        }
        self.awaited = Some(JournalMark { end_offset, truncations: self.truncations });
        self.awaited
    }

    /// A log flushes all that it keeps before it is truncated.
    pub(crate) fn on_truncation(&mut self, end_offset: Offset) {
        *self = Self {
            is_flushing: self.is_flushing,
            truncations: self.truncations + 1,
            ..Self::new(end_offset)
        };
    }

    pub(crate) fn on_journal_synced(&mut self, mark: JournalMark) {
        if mark.truncations == self.truncations {
            self.journaled_to = self.journaled_to.max(mark.end_offset);
            self.awaited.take_if(|awaited| awaited.end_offset <= mark.end_offset);
        }
    }

    pub(crate) fn on_flush_finished(&mut self) {
        self.is_flushing = false;
    }

    /// Takes in the log's offsets, and says whether to start a flush. One flush runs at a time, so
    /// all the writes that come during it share the next.
    pub(crate) fn update(&mut self, recovery_point: Offset, end_offset: Offset) -> bool {
        let needs_flush = recovery_point < self.must_flush_to;
        let synced_to = if needs_flush {
            // A replay of the journal cannot pass the hole that a lost write would leave.
            recovery_point
        } else if self.awaited.is_some() {
            recovery_point.max(self.journaled_to)
        } else {
            end_offset
        };
        self.durable_offset = self.durable_offset.max(synced_to);
        needs_flush && !std::mem::replace(&mut self.is_flushing, true)
    }
}
