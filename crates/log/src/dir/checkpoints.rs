//! The offset checkpoint files of a log directory.
//!
//! A stale entry is harmless while it is too low, and loses or hides records once it is too high.
//! So entries rise in the background, but are lowered or removed durably before the log changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::{Offset, TopicPartition};
use parking_lot::Mutex;

use super::DirId;
use super::checkpoint_copy::CheckpointCopy;
use super::checkpoint_offsets::{CheckpointOffsets, FILES, Field};
use crate::error::{LogError, Result};
use crate::storage::names::{CHECKPOINT_COPY, STATE_DIR};
use crate::storage::{Storage, SyncMode, table};

/// Changes when a log is created or truncated, so that checkpoints from before are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CheckpointVersion(u64);

/// A log's offsets at one moment, for [`LogDirs::write_checkpoints`](crate::LogDirs).
#[derive(Clone, Debug)]
pub struct LogCheckpoint {
    dir: DirId,
    partition: TopicPartition,
    version: CheckpointVersion,
    offsets: CheckpointOffsets,
}

impl LogCheckpoint {
    pub(crate) fn new(
        dir: DirId,
        partition: TopicPartition,
        version: CheckpointVersion,
        offsets: CheckpointOffsets,
    ) -> Self {
        Self { dir, partition, version, offsets }
    }

    pub fn dir(&self) -> DirId {
        self.dir
    }
}

pub(crate) struct Checkpoints {
    storage: Arc<Storage>,
    /// The log directory.
    path: PathBuf,
    logs: Mutex<Logs>,
    /// What each file holds, once the directory is loaded. Held while the files are written.
    written: Mutex<Option<Files>>,
}

#[derive(Default)]
struct Files {
    copy: Vec<u8>,
    kafka: [Vec<u8>; 4],
}

#[derive(Default)]
struct Logs {
    entries: BTreeMap<TopicPartition, Entry>,
    last_version: CheckpointVersion,
    /// See [`CheckpointCopy::dirs_used`]. It is 0 in a directory without a copy.
    dirs_used: usize,
    /// The last attempt to write the files has failed, so they may have entries that are too high.
    is_unsaved: bool,
}

struct Entry {
    version: CheckpointVersion,
    offsets: CheckpointOffsets,
    /// The log's end, once it is closed.
    closed_at: Option<Offset>,
}

impl Logs {
    fn insert(
        &mut self,
        partition: &TopicPartition,
        offsets: CheckpointOffsets,
    ) -> CheckpointVersion {
        self.last_version.0 += 1;
        let entry = Entry { version: self.last_version, offsets, closed_at: None };
        self.entries.insert(partition.clone(), entry);
        self.last_version
    }
}

/// The files as they were found.
pub(crate) struct StoredCheckpoints {
    offsets: BTreeMap<TopicPartition, CheckpointOffsets>,
    dirs_used: usize,
    files: Files,
}

impl StoredCheckpoints {
    pub(crate) fn all(&self) -> impl Iterator<Item = (&TopicPartition, &CheckpointOffsets)> {
        self.offsets.iter()
    }

    pub(crate) fn offsets_of(&self, partition: &TopicPartition) -> CheckpointOffsets {
        self.offsets.get(partition).copied().unwrap_or_default()
    }
}

impl Checkpoints {
    pub(super) fn new(storage: Arc<Storage>, path: PathBuf) -> Self {
        Self { storage, path, logs: Mutex::default(), written: Mutex::default() }
    }

    pub(crate) fn read(&self) -> Result<StoredCheckpoints> {
        let (mut offsets, mut files) = (BTreeMap::new(), Files::default());
        files.copy = self.storage.read(&self.copy_path())?.unwrap_or_default();
        let copy = CheckpointCopy::decode(&files.copy);
        for ((name, field), file) in FILES.into_iter().zip(&mut files.kafka) {
            let path = self.path.join(name);
            let empty = || table::encode(std::iter::empty::<&str>()).into_bytes();
            // Kafka creates each file with no bytes, long before it has entries for it.
            *file = self.storage.read(&path)?.filter(|it| !it.is_empty()).unwrap_or_else(empty);
            let entries = table::decode(file, |[topic, partition, offset]| {
                let partition = TopicPartition::new(topic, partition.parse().ok()?);
                Some((partition, Offset(offset.parse::<i64>().ok()?.max(0))))
            });
            match &copy {
                Some(copy) if *file != encode(&copy.offsets, field) => {
                    tracing::warn!(
                        "{path:?} is missing or changed. Taking its offsets from the copy"
                    );
                }
                None if entries.is_none() => {
                    tracing::warn!("{path:?} is damaged. Taking its offsets to be 0");
                }
                _ => {}
            }
            for (partition, offset) in entries.unwrap_or_default() {
                *field(offsets.entry(partition).or_default()) = offset;
            }
        }
        let dirs_used = copy.as_ref().map_or(0, |copy| copy.dirs_used);
        offsets.extend(copy.into_iter().flat_map(|copy| copy.offsets));
        Ok(StoredCheckpoints { offsets, dirs_used, files })
    }

    fn copy_path(&self) -> PathBuf {
        self.path.join(STATE_DIR).join(CHECKPOINT_COPY)
    }

    /// Lets the files be written, now that every log in the directory is registered.
    pub(crate) fn enable_saving(&self, stored: StoredCheckpoints) {
        self.set_dirs_used(stored.dirs_used);
        *self.written.lock() = Some(stored.files);
    }

    pub(crate) fn dirs_used(&self) -> usize {
        self.logs.lock().dirs_used
    }

    pub(crate) fn set_dirs_used(&self, count: usize) {
        self.logs.lock().dirs_used = count;
    }

    pub(crate) fn get(&self, partition: &TopicPartition) -> Option<CheckpointOffsets> {
        self.logs.lock().entries.get(partition).map(|entry| entry.offsets)
    }

    pub(crate) fn partitions(&self) -> Vec<TopicPartition> {
        self.logs.lock().entries.keys().cloned().collect()
    }

    pub(crate) fn register(
        &self,
        partition: &TopicPartition,
        offsets: CheckpointOffsets,
    ) -> Result<CheckpointVersion> {
        let mut logs = self.logs.lock();
        if logs.entries.contains_key(partition) {
            return Err(LogError::Exists { partition: partition.clone(), path: self.path.clone() });
        }
        Ok(logs.insert(partition, offsets))
    }

    pub(crate) fn unregister(&self, partition: &TopicPartition) {
        self.logs.lock().entries.remove(partition);
    }

    pub(crate) fn contains(&self, partition: &TopicPartition) -> bool {
        self.logs.lock().entries.contains_key(partition)
    }

    pub(crate) fn log_count(&self) -> usize {
        self.logs.lock().entries.len()
    }

    /// Raises a log's entries in memory. Checkpoints may arrive out of order.
    pub(crate) fn raise(&self, checkpoint: &LogCheckpoint) {
        self.update(checkpoint, None);
    }

    pub(crate) fn mark_closed(&self, checkpoint: &LogCheckpoint, end: Offset) {
        self.update(checkpoint, Some(end));
    }

    fn update(&self, checkpoint: &LogCheckpoint, closed_at: Option<Offset>) {
        let mut logs = self.logs.lock();
        let entry = logs.entries.get_mut(&checkpoint.partition);
        if let Some(entry) = entry.filter(|entry| entry.version == checkpoint.version) {
            entry.offsets = entry.offsets.combine(checkpoint.offsets, Offset::max);
            entry.closed_at = entry.closed_at.or(closed_at);
        }
    }

    /// Says whether the files have to be written.
    pub(super) fn raise_start(&self, partition: &TopicPartition, start: Offset) -> bool {
        let mut logs = self.logs.lock();
        let offsets = &mut logs.entries.get_mut(partition).expect("it is registered").offsets;
        let old = offsets.start;
        offsets.start = old.max(start);
        start > old || logs.is_unsaved
    }

    /// Lowers a log's entries in memory to at most `offsets`. Also says whether the files have to
    /// be written.
    pub(super) fn lower(
        &self,
        partition: &TopicPartition,
        offsets: CheckpointOffsets,
    ) -> (CheckpointVersion, bool) {
        let mut logs = self.logs.lock();
        let old = logs.entries.get(partition).expect("an open log is registered").offsets;
        let new = old.combine(offsets, Offset::min);
        (logs.insert(partition, new), new != old || logs.is_unsaved)
    }

    /// Raises recovery points to the ends of closed logs, once the whole disk is synced. Says
    /// whether the directory was loaded and every log in it is closed.
    pub(crate) fn advance_closed_logs(&self) -> bool {
        let is_loaded = self.written.lock().is_some();
        let mut logs = self.logs.lock();
        for entry in logs.entries.values_mut() {
            entry.offsets.recovery_point = entry.closed_at.unwrap_or(entry.offsets.recovery_point);
        }
        is_loaded && logs.entries.values().all(|entry| entry.closed_at.is_some())
    }

    /// Writes the files whose contents have changed, once saving is enabled. Blocks.
    pub(super) fn save(&self) -> Result<()> {
        let mut written = self.written.lock();
        let Some(written) = &mut *written else { return Ok(()) };
        let copy = {
            let logs = self.logs.lock();
            let offsets = logs.entries.iter().map(|(log, entry)| (log.clone(), entry.offsets));
            CheckpointCopy { dirs_used: logs.dirs_used, offsets: offsets.collect() }
        };
        let saved = self.write(&copy, written);
        self.logs.lock().is_unsaved = saved.is_err();
        saved
    }

    fn write(&self, copy: &CheckpointCopy, written: &mut Files) -> Result<()> {
        self.write_if_changed(&self.copy_path(), copy.encode(), &mut written.copy)?;
        for ((name, field), written) in FILES.into_iter().zip(&mut written.kafka) {
            self.write_if_changed(&self.path.join(name), encode(&copy.offsets, field), written)?;
        }
        Ok(())
    }

    fn write_if_changed(&self, path: &Path, bytes: Vec<u8>, written: &mut Vec<u8>) -> Result<()> {
        if bytes != *written {
            // If this fails, the file may hold either.
            written.clear();
            self.storage.replace(path, &bytes, SyncMode::Synced)?;
            self.storage.sync_dir(path.parent().expect("a file has a directory"))?;
            *written = bytes;
        }
        Ok(())
    }
}

/// One of Kafka's four files.
fn encode(logs: &BTreeMap<TopicPartition, CheckpointOffsets>, field: Field) -> Vec<u8> {
    let lines = logs.iter().filter_map(|(TopicPartition { topic, partition }, offsets)| {
        let offset = *field(&mut { *offsets });
        (offset.0 > 0).then(|| format!("{topic} {partition} {offset}"))
    });
    table::encode(lines).into_bytes()
}
