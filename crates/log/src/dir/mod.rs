//! One entry of `log.dirs`: its own files, and whether its disk still works.

mod checkpoint_copy;
mod checkpoint_offsets;
mod checkpoints;
pub(crate) mod clean_stop;
mod id;
mod identity;
mod space;

use std::any::Any;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use checkpoint_offsets::CheckpointOffsets;
use checkpoints::Checkpoints;
pub use checkpoints::LogCheckpoint;
pub(crate) use checkpoints::{CheckpointVersion, StoredCheckpoints};
pub use clean_stop::CLEAN_STOP;
pub(crate) use clean_stop::LastStop;
pub use id::DirId;
pub(crate) use identity::Identity;
pub use identity::{IMPORTED_VERSION, IMPORTING_VERSION, META_PROPERTIES};
use klamm_protocol::{Offset, TopicPartition};
use parking_lot::Mutex;
pub(crate) use space::{Space, Writer};
pub use space::{SpaceLimits, wait_for_disk};

use crate::error::{Context, LogError, Result};
use crate::journal::{Journal, JournalLimits};
use crate::storage::Storage;

#[derive(Clone, Copy, Debug, Default)]
pub struct DirLimits {
    pub journal: JournalLimits,
    pub space: SpaceLimits,
}

pub(crate) struct LogDir {
    id: DirId,
    path: PathBuf,
    storage: Arc<Storage>,
    offline_reason: OnceLock<String>,
    space: Space,
    checkpoints: Checkpoints,
    journal: Journal,
    /// Copies and originals that moves have left, and that could not be removed at once.
    unwanted: Mutex<Vec<PathBuf>>,
    lock: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl LogDir {
    pub(crate) fn new(id: DirId, path: PathBuf, storage: Arc<Storage>, limits: DirLimits) -> Self {
        Self {
            id,
            checkpoints: Checkpoints::new(storage.clone(), path.clone()),
            journal: Journal::new(storage.clone(), &path, limits.journal),
            space: Space::new(storage.clone(), &path, limits.space),
            path,
            storage,
            offline_reason: OnceLock::new(),
            unwanted: Mutex::default(),
            lock: OnceLock::new(),
        }
    }

    pub(crate) fn id(&self) -> DirId {
        self.id
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    pub(crate) fn checkpoints(&self) -> &Checkpoints {
        &self.checkpoints
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Blocks.
    pub(crate) fn sync_journal(&self) -> Result<()> {
        self.check_online()?;
        self.must_finish(|| self.journal.sync(&self.space))
    }

    pub(crate) fn is_online(&self) -> bool {
        self.offline_reason().is_none()
    }

    pub(crate) fn offline_reason(&self) -> Option<&str> {
        self.offline_reason.get().map(String::as_str)
    }

    pub(crate) fn space(&self) -> &Space {
        &self.space
    }

    pub(crate) fn check_online(&self) -> Result<()> {
        if self.is_online() { Ok(()) } else { Err(LogError::Offline(self.path.clone())) }
    }

    /// Takes the directory offline if `error` is its disk's fault.
    pub(crate) fn fail_on(&self, error: &LogError) {
        if error.fails_directory() {
            self.go_offline(error);
        }
    }

    /// Does work that must not be left half done, because the state in memory would no longer match
    /// the files. Any error takes the directory offline, and loading it again finishes the work.
    pub(crate) fn must_finish(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        work().inspect_err(|error| _ = self.go_offline(error))
    }

    /// Says whether the directory was online.
    pub(crate) fn go_offline(&self, cause: &LogError) -> bool {
        let was_online = self.go_offline_quietly(cause.to_string());
        if was_online {
            tracing::error!("{:?} is offline until its disk works again: {cause}", self.path);
        }
        was_online
    }

    /// For a caller that reports the cause itself.
    pub(crate) fn go_offline_quietly(&self, reason: String) -> bool {
        self.offline_reason.set(reason).is_ok()
    }

    /// Makes the names in the directory durable.
    pub(crate) fn sync(&self) -> Result<()> {
        self.storage.sync_dir(&self.path)
    }

    pub(crate) fn create_and_lock(&self) -> Result<()> {
        if self.storage.list(&self.path).is_err_and(|error| error.is(ErrorKind::NotFound)) {
            self.storage.create_dir(&self.path)?;
            // Parents may be new as well. One that is not ours may refuse to be opened.
            for parent in self.path.ancestors().skip(1) {
                if let Err(error) = self.storage.sync_dir(parent)
                    && error.is_transient()
                {
                    return Err(error);
                }
            }
        }
        let path = self.path.join(".lock");
        match self.storage.disk.lock(&path).context("lock", &path) {
            Err(error) if error.is(ErrorKind::WouldBlock) => {
                Err(LogError::Locked(self.path.clone()))
            }
            lock => {
                drop(self.lock.set(lock?));
                self.space.prepare_start()
            }
        }
    }

    /// Writes the checkpoint files whose contents have changed. Blocks.
    pub(crate) fn save_checkpoints(&self) -> Result<()> {
        self.check_online()?;
        self.checkpoints.save()
    }

    /// Makes sure that none of a log's entries on disk is above `offsets`. Blocks if one was.
    pub(crate) fn lower_checkpoints(
        &self,
        partition: &TopicPartition,
        offsets: CheckpointOffsets,
    ) -> Result<CheckpointVersion> {
        let (version, has_changed) = self.checkpoints.lower(partition, offsets);
        if has_changed {
            self.save_checkpoints()?;
        }
        Ok(version)
    }

    /// Hides a log's records below `start`, durably. Blocks.
    pub(crate) fn raise_start(&self, partition: &TopicPartition, start: Offset) -> Result<()> {
        if self.checkpoints.raise_start(partition, start) {
            self.save_checkpoints()
        } else {
            Ok(())
        }
    }

    /// Removes a subdirectory. If that fails, [`discard_unwanted`](Self::discard_unwanted) tries
    /// again.
    pub(crate) fn discard(&self, path: &Path) -> Result<()> {
        match self.storage.remove_dir(path) {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(()),
            removed => removed.inspect_err(|_| self.unwanted.lock().push(path.to_owned())),
        }
    }

    pub(crate) fn discard_unwanted(&self) -> Result<()> {
        let mut result = Ok(());
        let paths = std::mem::take(&mut *self.unwanted.lock());
        for path in paths {
            result = result.and(self.discard(&path));
        }
        result
    }
}
