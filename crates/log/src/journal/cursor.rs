//! One log's side of the journal: what has to be synced before each of its appends counts.

use std::sync::Arc;

use klamm_protocol::{Offset, PartitionId, TopicId, TopicName, TopicPartition};

use super::Journal;
use super::entry::Entry;

/// How many logs of a directory may flush their own files for large appends at once. The others'
/// go to the journal while it has room, so the number of syncs does not grow with the partitions.
const MAX_LARGE_FLUSHES: usize = 8;

/// What must happen before the appends so far are acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyncNeed {
    /// A sync of the directory's journal.
    pub journal: bool,
    /// A flush of the whole log.
    pub flush: bool,
}

pub(crate) struct JournalCursor {
    /// `None` for a log of an old Kafka, until it has adopted a topic id.
    log: Option<PartitionId>,
    /// Each record below this offset is synced, or will be once every [`SyncNeed`] so far is met.
    /// A replay cannot pass a hole, so only batches that start here may go to the journal.
    covered_to: Offset,
    need: SyncNeed,
    has_entries: bool,
    is_marked_unsynced: bool,
    /// A round of the journal, and the bytes that this log has added to it.
    added: (u64, usize),
    large_flush: Option<LargeFlush>,
}

struct LargeFlush {
    _one_of_the_directory: Arc<()>,
    has_begun: bool,
}

impl JournalCursor {
    pub(crate) fn new(topic_id: Option<TopicId>, name: &TopicPartition, synced_to: Offset) -> Self {
        Self {
            log: topic_id.map(|id| (id, name.partition)),
            covered_to: synced_to,
            need: SyncNeed::default(),
            has_entries: false,
            is_marked_unsynced: false,
            added: (0, 0),
            large_flush: None,
        }
    }

    pub(crate) fn on_create(&mut self, journal: &Journal, topic: &TopicName) {
        self.add(journal, |log| Entry::Created { log, topic });
    }

    /// Takes in batches that were written from `old_end` to `new_end`, and have to be synced.
    pub(crate) fn on_synced_append<'a>(
        &mut self,
        journal: &Journal,
        (old_end, new_end): (Offset, Offset),
        pieces: impl Iterator<Item = &'a [u8]> + Clone,
    ) {
        let size = pieces.clone().map(<[u8]>::len).sum();
        if let Some(log) = self.log
            && self.covered_to >= old_end
            && !self.takes_large_flush(journal, size)
            && journal.add_batches(log, old_end, pieces)
        {
            self.has_entries = true;
            self.need.journal = true;
        } else {
            self.need.flush = true;
        }
        self.covered_to = new_end;
    }

    /// Has the journal say that this log may lose records, before any such record counts.
    pub(crate) fn mark_unsynced(&mut self, journal: &Journal) {
        if !self.is_marked_unsynced {
            self.is_marked_unsynced = true;
            self.add(journal, |log| Entry::Unsynced { log });
            self.need.journal = true;
        }
    }

    /// Asks for a flush if the log has records below `end` that nothing would sync.
    pub(crate) fn cover(&mut self, end: Offset) {
        if self.covered_to < end {
            self.covered_to = end;
            self.need.flush = true;
        }
    }

    pub(crate) fn take_need(&mut self) -> SyncNeed {
        std::mem::take(&mut self.need)
    }

    pub(crate) fn on_flush_begun(&mut self) {
        if let Some(flush) = &mut self.large_flush {
            flush.has_begun = true;
        }
    }

    pub(crate) fn on_flushed(&mut self, recovery_point: Offset) {
        self.covered_to = self.covered_to.max(recovery_point);
        self.large_flush.take_if(|flush| flush.has_begun);
    }

    /// Voids the log's entries, from the journal's next sync on. Says whether it had any.
    pub(crate) fn forget(&mut self, journal: &Journal) -> bool {
        let had_entries = self.has_entries;
        if had_entries {
            self.add(journal, |log| Entry::Forgotten { log });
        }
        (self.has_entries, self.is_marked_unsynced) = (false, false);
        had_entries
    }

    /// Whether a flush of the log's own file covers `size` more bytes better than the journal does.
    fn takes_large_flush(&mut self, journal: &Journal, size: usize) -> bool {
        if self.large_flush.as_ref().is_some_and(|flush| !flush.has_begun) {
            return true;
        }
        let round = journal.round();
        let earlier = if self.added.0 == round { self.added.1 } else { 0 };
        self.added = (round, earlier + size);
        if earlier + size < journal.limits.large_append_bytes {
            return false;
        }
        self.large_flush = None;
        if Arc::strong_count(&journal.large_flushes) > MAX_LARGE_FLUSHES {
            return false;
        }
        let _one_of_the_directory = journal.large_flushes.clone();
        self.large_flush = Some(LargeFlush { _one_of_the_directory, has_begun: false });
        self.added.1 = 0;
        true
    }

    fn add<'a>(&mut self, journal: &Journal, entry: impl FnOnce(PartitionId) -> Entry<'a>) {
        if let Some(log) = self.log {
            journal.add(&entry(log));
            self.has_entries = true;
        }
    }
}
