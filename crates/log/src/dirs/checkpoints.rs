//! The offset checkpoint files of a log directory.
//!
//! A stale entry is harmless while it is too low, and loses or hides records once it is too high.
//! So entries rise in the background, but are lowered or removed durably before the log changes.

use std::collections::BTreeMap;

use klamm_protocol::{Offset, TopicPartition};
use parking_lot::Mutex;

use super::{Dir, DirId};
use crate::error::{LogError, Result};
use crate::storage::{Durability, table};

/// A log's entries in the four files. A missing entry is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marks {
    pub(crate) recovery_point: Offset,
    pub(crate) high_watermark: Offset,
    pub(crate) start: Offset,
    /// Compaction has seen the keys below this offset.
    pub(crate) first_dirty: Offset,
}

type Field = fn(&mut Marks) -> &mut Offset;

const FILES: [(&str, Field); 4] = [
    ("recovery-point-offset-checkpoint", |marks| &mut marks.recovery_point),
    ("replication-offset-checkpoint", |marks| &mut marks.high_watermark),
    ("log-start-offset-checkpoint", |marks| &mut marks.start),
    ("cleaner-offset-checkpoint", |marks| &mut marks.first_dirty),
];

impl Default for Marks {
    fn default() -> Self {
        let zero = Offset(0);
        Self { recovery_point: zero, high_watermark: zero, start: zero, first_dirty: zero }
    }
}

impl Marks {
    pub(crate) fn at_most(mut self, end: Offset) -> Self {
        for (_, field) in FILES {
            *field(&mut self) = end.min(*field(&mut self));
        }
        self
    }

    fn combine(mut self, mut other: Self, pick: fn(Offset, Offset) -> Offset) -> Self {
        for (_, field) in FILES {
            *field(&mut self) = pick(*field(&mut self), *field(&mut other));
        }
        self
    }
}

/// Changes when a log is created or truncated, so that checkpoints from before are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp(u64);

/// A log's offsets at one moment, for [`LogDirs::write_checkpoints`](super::LogDirs).
#[derive(Clone, Debug)]
pub struct LogCheckpoint {
    pub(crate) dir: DirId,
    pub(crate) partition: TopicPartition,
    pub(crate) stamp: Stamp,
    pub(crate) marks: Marks,
}

#[derive(Default)]
pub(super) struct Checkpoints {
    logs: Mutex<Logs>,
    /// What each file holds, once the directory is loaded. Held while the files are written.
    written: Mutex<Option<[Vec<u8>; 4]>>,
}

#[derive(Default)]
struct Logs {
    entries: BTreeMap<TopicPartition, Entry>,
    last_stamp: Stamp,
}

struct Entry {
    stamp: Stamp,
    marks: Marks,
    /// The log's end, once it is closed.
    closed_at: Option<Offset>,
}

impl Logs {
    fn insert(&mut self, partition: &TopicPartition, marks: Marks) -> Stamp {
        self.last_stamp.0 += 1;
        let entry = Entry { stamp: self.last_stamp, marks, closed_at: None };
        self.entries.insert(partition.clone(), entry);
        self.last_stamp
    }
}

/// The files as they were found.
pub(super) struct StoredMarks {
    pub(super) marks: BTreeMap<TopicPartition, Marks>,
    files: [Vec<u8>; 4],
}

impl Dir {
    pub(super) fn read_checkpoints(&self) -> Result<StoredMarks> {
        let mut stored = StoredMarks { marks: BTreeMap::new(), files: Default::default() };
        for ((name, field), file) in FILES.into_iter().zip(&mut stored.files) {
            let path = self.path.join(name);
            let empty = || table::encode(std::iter::empty::<&str>()).into_bytes();
            // Kafka creates each file with no bytes, long before it has entries for it.
            *file = self.storage.read(&path)?.filter(|it| !it.is_empty()).unwrap_or_else(empty);
            let entries = table::decode(file, |[topic, partition, offset]| {
                let partition = TopicPartition::new(topic, partition.parse().ok()?);
                Some((partition, Offset(offset.parse::<i64>().ok()?.max(0))))
            });
            if entries.is_none() {
                tracing::warn!("{path:?} is damaged. Taking its offsets to be 0");
            }
            for (partition, offset) in entries.unwrap_or_default() {
                *field(stored.marks.entry(partition).or_default()) = offset;
            }
        }
        Ok(stored)
    }

    /// Lets the files be written, now that every log in the directory is registered.
    pub(super) fn take_over_checkpoints(&self, stored: StoredMarks) -> Result<()> {
        *self.checkpoints.written.lock() = Some(stored.files);
        self.save_checkpoints()
    }

    pub(crate) fn register(&self, partition: &TopicPartition, marks: Marks) -> Result<Stamp> {
        let mut logs = self.checkpoints.logs.lock();
        if logs.entries.contains_key(partition) {
            return Err(LogError::Exists { partition: partition.clone(), path: self.path.clone() });
        }
        Ok(logs.insert(partition, marks))
    }

    pub(crate) fn unregister(&self, partition: &TopicPartition) {
        self.checkpoints.logs.lock().entries.remove(partition);
    }

    pub(super) fn holds(&self, partition: &TopicPartition) -> bool {
        self.checkpoints.logs.lock().entries.contains_key(partition)
    }

    pub(super) fn log_count(&self) -> usize {
        self.checkpoints.logs.lock().entries.len()
    }

    /// Raises a log's entries in memory. Checkpoints may arrive out of order.
    pub(crate) fn raise(&self, checkpoint: &LogCheckpoint) {
        self.update(checkpoint, None);
    }

    pub(crate) fn note_closed(&self, checkpoint: &LogCheckpoint, end: Offset) {
        self.update(checkpoint, Some(end));
    }

    fn update(&self, checkpoint: &LogCheckpoint, closed_at: Option<Offset>) {
        let mut logs = self.checkpoints.logs.lock();
        let entry = logs.entries.get_mut(&checkpoint.partition);
        if let Some(entry) = entry.filter(|entry| entry.stamp == checkpoint.stamp) {
            entry.marks = entry.marks.combine(checkpoint.marks, Offset::max);
            entry.closed_at = entry.closed_at.or(closed_at);
        }
    }

    /// Makes sure that no entry on disk is above `marks`. Blocks if one was.
    pub(crate) fn lower(&self, partition: &TopicPartition, marks: Marks) -> Result<Stamp> {
        let mut logs = self.checkpoints.logs.lock();
        let old = logs.entries.get(partition).map(|entry| entry.marks).unwrap_or_default();
        let new = old.combine(marks, Offset::min);
        let stamp = logs.insert(partition, new);
        drop(logs);
        if new != old {
            self.save_checkpoints()?;
        }
        Ok(stamp)
    }

    /// Raises recovery points to the ends of closed logs, once the whole disk is synced. Says
    /// whether the directory was loaded and every log in it is closed.
    pub(super) fn settle_closed_logs(&self) -> bool {
        let is_loaded = self.checkpoints.written.lock().is_some();
        let mut logs = self.checkpoints.logs.lock();
        for entry in logs.entries.values_mut() {
            entry.marks.recovery_point = entry.closed_at.unwrap_or(entry.marks.recovery_point);
        }
        is_loaded && logs.entries.values().all(|entry| entry.closed_at.is_some())
    }

    /// Writes the files whose contents have changed. Blocks.
    pub(crate) fn save_checkpoints(&self) -> Result<()> {
        self.check_online()?;
        let mut written = self.checkpoints.written.lock();
        let Some(written) = &mut *written else { return Ok(()) };
        let marks =
            |(partition, entry): (&TopicPartition, &Entry)| (partition.clone(), entry.marks);
        let logs: Vec<_> = self.checkpoints.logs.lock().entries.iter().map(marks).collect();
        for ((name, field), written) in FILES.into_iter().zip(written) {
            let lines = logs.iter().filter_map(|(partition, marks)| {
                let (TopicPartition { topic, partition }, offset) =
                    (partition, *field(&mut { *marks }));
                (offset.0 > 0).then(|| format!("{topic} {partition} {offset}"))
            });
            let bytes = table::encode(lines).into_bytes();
            if bytes != *written {
                self.storage.replace(&self.path.join(name), &bytes, Durability::Synced)?;
                self.storage.sync_dir(&self.path)?;
                *written = bytes;
            }
        }
        Ok(())
    }
}
