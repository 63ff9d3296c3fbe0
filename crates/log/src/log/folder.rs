//! A partition's directory, which its log shares with the jobs that work on it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::{Offset, Timestamp, TopicId};
use parking_lot::{Mutex, MutexGuard};

use crate::compaction::Swap;
use crate::dirs::Dir;
use crate::error::{LogError, Result};
use crate::producers::AbortedTransactions;
use crate::segment::Segment;
use crate::storage::names::{FileKind, PARTITION_METADATA, TRUNCATING};
use crate::storage::{Durability, LogFile, Storage};

pub(crate) struct Folder {
    pub(crate) dir: Arc<Dir>,
    pub(crate) path: PathBuf,
    /// Held by whoever renames or removes files, for as long as the disk takes.
    work: Mutex<Work>,
    /// Segments that have left the log, oldest first, and whose files are still there.
    doomed: Mutex<VecDeque<Segment>>,
    pub(crate) swap: Mutex<Option<Swap>>,
}

/// Jobs are numbered as they are taken from the log, and may run in any order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(pub(super) u64);

#[derive(Default)]
pub(crate) struct Work {
    /// Jobs up to this one describe a log that has since been truncated or closed.
    pub(crate) void_through: Ticket,
    /// The latest flush that has written its files.
    pub(super) flushed: Ticket,
}

impl Folder {
    pub(crate) fn new(dir: Arc<Dir>, name: &str) -> Arc<Self> {
        let path = dir.path.join(name);
        Arc::new(Self {
            dir,
            path,
            work: Mutex::default(),
            doomed: Mutex::default(),
            swap: Mutex::default(),
        })
    }

    pub(crate) fn storage(&self) -> &Arc<Storage> {
        &self.dir.storage
    }

    pub(crate) fn file(&self, kind: FileKind, offset: Offset) -> PathBuf {
        self.path.join(kind.name(offset))
    }

    /// Waits for the job that is at work.
    pub(crate) fn work(&self) -> MutexGuard<'_, Work> {
        self.work.lock()
    }

    /// Whether the log is still as the job with `ticket` found it. Waits for the job at work.
    pub(crate) fn is_valid(&self, ticket: Ticket) -> bool {
        ticket > self.work().void_through
    }

    /// Does a job's work on the files' names, unless the job has been cancelled.
    pub(crate) fn while_valid<T>(
        &self,
        ticket: Ticket,
        action: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let work = self.work();
        self.dir.check_online()?;
        (ticket > work.void_through).then(action).transpose()
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.storage().sync_dir(&self.path)
    }

    /// Makes the directory's name and topic id durable, as they must be before any recovery point.
    pub(crate) fn root(&self) -> Result<()> {
        self.storage().sync(&self.metadata_path())?;
        self.storage().sync_dir(&self.dir.path)
    }

    pub(crate) fn segment(&self, base: Offset, file: Arc<LogFile>, now: Timestamp) -> Segment {
        Segment::new(self.storage(), &self.path, base, file, now)
    }

    pub(super) fn create_segment(&self, base: Offset, now: Timestamp) -> Result<Segment> {
        let file = LogFile::create(self.storage(), self.file(FileKind::Log, base))?;
        Ok(self.segment(base, file, now))
    }

    pub(super) fn doom(&self, segments: impl Iterator<Item = Segment>) {
        self.doomed.lock().extend(segments);
    }

    pub(super) fn has_doomed(&self) -> bool {
        !self.doomed.lock().is_empty()
    }

    /// A segment whose removal fails stays first in the queue, so that no later one goes before it.
    pub(super) fn remove_doomed(&self) -> Result<()> {
        let _work = self.work();
        let next = || self.doomed.lock().pop_front();
        while let Some(segment) = next() {
            if let Err(error) = self.remove_expired(&segment) {
                self.doomed.lock().push_front(segment);
                return Err(error);
            }
        }
        Ok(())
    }

    fn remove_expired(&self, segment: &Segment) -> Result<()> {
        segment.retire()?;
        self.remove_segment(segment.base)?;
        self.storage().remove(&self.file(FileKind::Snapshot, segment.base)).map(drop)
    }

    /// Removes the records durably, so that a crash leaves no hole and no segment without its
    /// transaction index. Loading removes indexes that are left over.
    pub(crate) fn remove_segment(&self, base: Offset) -> Result<()> {
        self.storage().remove(&self.file(FileKind::Log, base))?;
        self.sync()?;
        self.remove_indexes(base)
    }

    /// Cuts records off the log's end, under a mark that outlives the process if it is killed.
    /// The next one must sync the cut before it appends, or a power cut could mix old and new.
    pub(super) fn truncating(&self, cut: impl FnOnce() -> Result<()>) -> Result<()> {
        let mark = self.path.join(TRUNCATING);
        self.storage().write(&mark, &[], Durability::Cached)?;
        cut()?;
        self.storage().remove(&mark).map(drop)
    }

    pub(crate) fn remove_indexes(&self, base: Offset) -> Result<()> {
        let remove = |kind| self.storage().remove(&self.file(kind, base)).map(drop);
        FileKind::INDEXES.into_iter().try_for_each(remove)
    }

    /// Writes a segment's transaction index, which only a segment with aborted transactions has.
    /// Says whether the directory changed.
    pub(super) fn save_aborted(
        &self,
        segment: &Segment,
        all: &AbortedTransactions,
    ) -> Result<bool> {
        let path = self.file(FileKind::TxnIndex, segment.base);
        match all.encode(segment.base..segment.end) {
            bytes if bytes.is_empty() => self.storage().remove(&path),
            bytes => self.storage().replace(&path, &bytes, Durability::Synced).map(|()| true),
        }
    }

    pub(super) fn metadata_path(&self) -> PathBuf {
        self.path.join(PARTITION_METADATA)
    }

    /// Kafka before 2.8 wrote no id.
    pub(crate) fn read_topic_id(&self) -> Result<Option<TopicId>> {
        let path = self.metadata_path();
        let Some(bytes) = self.storage().read(&path)? else { return Ok(None) };
        let text = String::from_utf8_lossy(&bytes);
        let id = match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["version:", "0", "topic_id:", id] => id.parse().ok(),
            _ => None,
        };
        let reason = "it must hold the lines \"version: 0\" and \"topic_id: ID\"".to_owned();
        id.map(Some).ok_or(LogError::Malformed { path, reason })
    }
}

pub(super) fn encode_topic_id(id: TopicId) -> Vec<u8> {
    format!("version: 0\ntopic_id: {id}").into_bytes()
}
