//! A partition's directory, which its log shares with the jobs that work on it.

mod inventory;
mod inventory_file;
mod job_order;
mod jobs;
mod listing;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use inventory::{Inventory, ListedSegment};
use inventory_file::InventoryFile;
use job_order::JobOrder;
pub(crate) use jobs::{InProgress, InProgressGuard, Job, Jobs};
use klamm_protocol::{Offset, Timestamp, TopicId};
pub(crate) use listing::Listing;
use parking_lot::{Mutex, MutexGuard};

use crate::dir::LogDir;
use crate::error::{LogError, Result};
use crate::producers::AbortedTransactions;
use crate::segment::Segment;
use crate::storage::checksum::Checksum;
use crate::storage::names::{FileKind, LEADER_EPOCHS, PARTITION_METADATA, SWAP, TRUNCATING};
use crate::storage::{LogFile, Storage, SyncMode};

pub(crate) struct PartitionDir {
    log_dir: Arc<LogDir>,
    path: PathBuf,
    /// A link may lead to another file system, which a sync of the log directory's does not cover.
    is_link: bool,
    /// Held by whoever renames or removes files, for as long as the disk takes.
    files_lock: Mutex<JobOrder>,
    /// Segments that have left the log and whose files are still there, oldest first.
    queued_deletions: Mutex<VecDeque<Segment>>,
    swap: Mutex<Option<Swap>>,
    inventory: Mutex<inventory_file::State>,
}

/// A compacted segment that has replaced others on disk, but not yet in the log's memory.
pub(crate) struct Swap {
    /// From the base of the first old segment to the end of the last.
    pub(crate) offsets: Range<Offset>,
    pub(crate) replaced_count: usize,
    pub(crate) segment: Segment,
    pub(crate) aborted: AbortedTransactions,
}

impl PartitionDir {
    pub(crate) fn new(log_dir: Arc<LogDir>, name: &str) -> Arc<Self> {
        Self::found(log_dir, name, false)
    }

    pub(crate) fn found(log_dir: Arc<LogDir>, name: &str, is_link: bool) -> Arc<Self> {
        Self::at(log_dir.path().join(name), log_dir, is_link)
    }

    /// The same directory, with nothing of it in memory.
    pub(crate) fn reopened(&self) -> Arc<Self> {
        Self::at(self.path.clone(), self.log_dir.clone(), self.is_link)
    }

    fn at(path: PathBuf, log_dir: Arc<LogDir>, is_link: bool) -> Arc<Self> {
        Arc::new(Self {
            is_link,
            path,
            inventory: Mutex::default(),
            log_dir,
            files_lock: Mutex::default(),
            queued_deletions: Mutex::default(),
            swap: Mutex::default(),
        })
    }

    pub(crate) fn log_dir(&self) -> &Arc<LogDir> {
        &self.log_dir
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_link(&self) -> bool {
        self.is_link
    }

    pub(crate) fn storage(&self) -> &Arc<Storage> {
        self.log_dir.storage()
    }

    pub(crate) fn file(&self, kind: FileKind, offset: Offset) -> PathBuf {
        self.path.join(kind.name(offset))
    }

    pub(crate) fn inventory(&self) -> InventoryFile<'_> {
        InventoryFile { storage: self.storage(), dir: &self.path, state: &self.inventory }
    }

    fn lock_files(&self) -> MutexGuard<'_, JobOrder> {
        self.files_lock.lock()
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.storage().sync_dir(&self.path)
    }

    /// The directory's name and its topic id must be durable before any recovery point is.
    pub(crate) fn sync_name_and_topic_id(&self) -> Result<()> {
        self.storage().sync(&self.metadata_path())?;
        self.log_dir.sync()
    }

    /// A segment in this directory that knows none of the batches in `file` yet.
    pub(crate) fn segment(&self, base: Offset, file: Arc<LogFile>, now: Timestamp) -> Segment {
        Segment::new(self.storage(), &self.path, base, file, now)
    }

    pub(crate) fn create_segment(&self, base: Offset, now: Timestamp) -> Result<Segment> {
        let file = LogFile::create(self.storage(), self.file(FileKind::Log, base))?;
        Ok(self.segment(base, file, now))
    }

    pub(crate) fn queue_deletion(&self, segments: impl Iterator<Item = Segment>) {
        self.queued_deletions.lock().extend(segments);
    }

    pub(crate) fn has_queued_deletions(&self) -> bool {
        !self.queued_deletions.lock().is_empty()
    }

    /// A segment whose deletion fails stays first in the queue, so that the log gets no hole.
    pub(crate) fn delete_queued_segments(&self) -> Result<()> {
        let _lock = self.lock_files();
        let bases: Vec<_> = self.queued_deletions.lock().iter().map(|it| it.base).collect();
        if bases.is_empty() {
            return Ok(());
        }
        self.inventory().forget(bases)?;
        let next = || self.queued_deletions.lock().pop_front();
        while let Some(segment) = next() {
            if let Err(error) = self.delete_with_snapshot(&segment) {
                self.queued_deletions.lock().push_front(segment);
                return Err(error);
            }
        }
        Ok(())
    }

    fn delete_with_snapshot(&self, segment: &Segment) -> Result<()> {
        segment.pin_if_in_use()?;
        self.remove_segment(segment.base)?;
        self.storage().remove(&self.file(FileKind::Snapshot, segment.base)).map(drop)
    }

    /// Removes the records durably, so that a crash leaves no hole and no segment without its
    /// transaction index. Loading removes indexes that are left over.
    pub(crate) fn remove_segment(&self, base: Offset) -> Result<()> {
        self.inventory().forget([base])?;
        self.storage().remove(&self.file(FileKind::Log, base))?;
        self.sync()?;
        self.remove_indexes(base)
    }

    fn remove_indexes(&self, base: Offset) -> Result<()> {
        let remove = |kind| self.storage().remove(&self.file(kind, base)).map(drop);
        FileKind::INDEXES.into_iter().try_for_each(remove)
    }

    /// Runs `truncate` while the file `truncating.tmp` exists. If the process is killed meanwhile,
    /// that file tells the next start to sync the truncation before it appends. Otherwise a power
    /// cut could mix old records with new ones.
    pub(crate) fn truncating(&self, truncate: impl FnOnce() -> Result<()>) -> Result<()> {
        let path = self.path.join(TRUNCATING);
        self.storage().write(&path, &[], SyncMode::Cached)?;
        truncate()?;
        self.storage().remove(&path).map(drop)
    }

    /// Puts the `.swap` files at `base` in the place of the segment there and of `merged`.
    /// It may be repeated after a crash, since the `.log.swap` is renamed last.
    pub(crate) fn swap_in(&self, base: Offset, merged: impl Iterator<Item = Offset>) -> Result<()> {
        let storage = self.storage();
        let merged = Vec::from_iter(merged);
        self.inventory().forget(merged.iter().copied().chain([base]))?;
        for old in merged {
            storage.remove(&self.file(FileKind::Snapshot, old))?;
            self.remove_segment(old)?;
        }
        for kind in FileKind::INDEXES.into_iter().chain([FileKind::Log]) {
            let path = self.file(kind, base);
            let swap = path.with_added_extension(SWAP);
            if storage.open(&swap)?.is_some() {
                storage.rename(&swap, &path)?;
                self.sync()?;
            }
        }
        Ok(())
    }

    /// Leaves a swap for the log to find, even if the compaction that made it is then dropped.
    pub(crate) fn publish_swap(&self, swap: Swap) {
        let unapplied = self.swap.lock().replace(swap);
        assert!(unapplied.is_none(), "a log applies each swap before compaction makes the next");
    }

    pub(crate) fn take_swap(&self) -> Option<Swap> {
        self.swap.lock().take()
    }

    /// Writes a segment's transaction index, which only a segment with aborted transactions has.
    /// Says whether the directory changed.
    pub(crate) fn save_aborted(
        &self,
        segment: &Segment,
        all: &AbortedTransactions,
    ) -> Result<bool> {
        let path = self.file(FileKind::TxnIndex, segment.base);
        let bytes = all.encode(segment.base..segment.end);
        if bytes.is_empty() {
            return self.storage().remove(&path);
        }
        self.storage().replace(&path, &bytes, SyncMode::Synced)?;
        Ok(true)
    }

    pub(crate) fn epochs_path(&self) -> PathBuf {
        self.path.join(LEADER_EPOCHS)
    }

    pub(crate) fn save_epochs(&self, text: &str, sync_mode: SyncMode) -> Result<()> {
        self.storage().replace(&self.epochs_path(), text.as_bytes(), sync_mode)?;
        self.inventory().update(|it| it.epochs = Some(Checksum::of(text.as_bytes())));
        Ok(())
    }

    fn metadata_path(&self) -> PathBuf {
        self.path.join(PARTITION_METADATA)
    }

    /// Makes the directory, with its topic id. Syncs nothing.
    pub(crate) fn create(&self, topic_id: Option<TopicId>) -> Result<()> {
        self.storage().create_dir(&self.path)?;
        self.inventory().update(|inventory| inventory.topic_id = topic_id);
        let Some(id) = topic_id else { return Ok(()) };
        self.storage().write(&self.metadata_path(), &encode_topic_id(id), SyncMode::Cached)
    }

    pub(crate) fn replace_topic_id(&self, id: TopicId) -> Result<()> {
        self.storage().replace(&self.metadata_path(), &encode_topic_id(id), SyncMode::Synced)?;
        self.inventory().update(|inventory| inventory.topic_id = Some(id));
        self.inventory().save()?;
        self.sync()
    }

    /// Reads the inventory and the topic id. The inventory has a checksum, so its id is the right one.
    pub(crate) fn load_inventory_and_topic_id(&self) -> Result<Option<TopicId>> {
        self.inventory().load()?;
        match (self.inventory().get().topic_id, self.read_topic_id()) {
            (Some(listed), Ok(Some(id))) if id == listed => Ok(Some(id)),
            (Some(listed), Ok(_) | Err(LogError::Malformed { .. })) => {
                let path = self.metadata_path();
                tracing::warn!("{path:?} is missing or damaged. Writing topic id {listed} to it");
                self.replace_topic_id(listed).map(|()| Some(listed))
            }
            (_, read) => {
                let id = read?;
                self.inventory().update(|inventory| inventory.topic_id = id);
                Ok(id)
            }
        }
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

fn encode_topic_id(id: TopicId) -> Vec<u8> {
    format!("version: 0\ntopic_id: {id}").into_bytes()
}
