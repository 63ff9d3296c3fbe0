//! What a journal holds at start-up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use klamm_protocol::{Offset, PartitionId, SyncedRun, TopicId, TopicPartition};

use super::entry::Entry;
use super::file;
use crate::dir::{CheckpointOffsets, StoredCheckpoints};
use crate::error::{LogError, Result};
use crate::storage::Storage;
use crate::storage::names::JOURNAL_FILES;

/// The entries of both files, oldest first.
pub(crate) struct StoredJournal {
    path: PathBuf,
    generations: Vec<(u64, Vec<u8>)>,
}

/// The entries that still hold, by log.
#[derive(Default)]
pub(crate) struct Replay<'a> {
    pub(crate) logs: BTreeMap<PartitionId, JournaledLog<'a>>,
    pub(crate) run: Option<SyncedRun>,
}

#[derive(Default)]
pub(crate) struct JournaledLog<'a> {
    /// The name of its topic, if the log is so new that its directory may have been lost.
    pub(crate) created_in: Option<&'a str>,
    appends: Vec<(Offset, &'a [u8])>,
    is_unsynced: bool,
}

impl StoredJournal {
    /// A journal that lacks either of its files is void, as after a start of Kafka.
    pub(super) fn read(storage: &Storage, dir: &Path) -> Result<Self> {
        let mut generations = Vec::new();
        for name in JOURNAL_FILES {
            let path = dir.join(name);
            let Some(bytes) = storage.read(&path)? else {
                generations.clear();
                break;
            };
            generations.extend(file::parse(&path, &bytes)?);
        }
        generations.sort_by_key(|(number, _)| *number);
        Ok(Self { path: dir.to_owned(), generations })
    }

    pub(crate) fn replay(&self) -> Result<Replay<'_>> {
        let mut replay = Replay::default();
        for (number, entries) in &self.generations {
            let mut rest = entries.as_slice();
            while !rest.is_empty() {
                let entry = Entry::decode(&mut rest).ok_or_else(|| LogError::Malformed {
                    path: self.path.clone(),
                    reason: format!("generation {number} has an entry that cannot be read"),
                })?;
                replay.apply(entry);
            }
        }
        if let Some(run) = &mut replay.run {
            let unsynced = replay.logs.iter().filter(|(_, log)| log.is_unsynced);
            run.incomplete.extend(unsynced.map(|(id, _)| *id));
        }
        Ok(replay)
    }
}

impl<'a> Replay<'a> {
    /// For a log that synced all that it counted, an offset below which its segments are synced.
    /// What was committed is either there or in the journal.
    pub(crate) fn synced_below(&self, log: PartitionId, high_watermark: Offset) -> Option<Offset> {
        self.run.as_ref().filter(|run| !run.incomplete.contains(&log))?;
        let first = self.logs.get(&log).and_then(|log| log.appends.first());
        Some(first.map_or(high_watermark, |(old_end, _)| high_watermark.min(*old_end)))
    }

    /// A log's stored offsets. One that only the journal has synced keeps its stored recovery point
    /// until a segment rolls, and recovery would take damage above that for a torn write.
    pub(crate) fn raise_recovery_point(
        &self,
        topic_id: Option<TopicId>,
        partition: &TopicPartition,
        stored: &StoredCheckpoints,
    ) -> CheckpointOffsets {
        let mut offsets = stored.offsets_of(partition);
        if let Some(id) = topic_id
            && let Some(synced) =
                self.synced_below((id, partition.partition), offsets.high_watermark)
        {
            offsets.recovery_point = offsets.recovery_point.max(synced);
        }
        offsets
    }

    /// In order, each with the log end offset before it.
    pub(crate) fn appends(&self, topic_id: Option<TopicId>, index: i32) -> &[(Offset, &'a [u8])] {
        let log = topic_id.and_then(|id| self.logs.get(&(id, index)));
        log.map_or(&[], |log| &log.appends)
    }

    fn apply(&mut self, entry: Entry<'a>) {
        match entry {
            Entry::Created { log, topic } => {
                self.logs.entry(log).or_default().created_in = Some(topic)
            }
            Entry::Appended { log, old_end, batches } => {
                self.logs.entry(log).or_default().appends.push((old_end, batches))
            }
            Entry::Unsynced { log } => self.logs.entry(log).or_default().is_unsynced = true,
            Entry::Forgotten { log } => drop(self.logs.remove(&log)),
            Entry::Run(run) => self.run = Some(run),
        }
    }
}
