//! Takes logs out of their directories: to delete them, or to keep them for an operator.

use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::{TopicId, TopicPartition};

use crate::damage::DamagedLog;
use crate::dir::{CheckpointOffsets, DirId, LogDir};
use crate::error::Result;
use crate::log::{FlushScope, Log};
use crate::storage::names::DirSuffix;

/// What becomes of a log's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Delete,
    /// For a log that the cluster does not know. Its directory is renamed.
    SetAside,
}

impl Removal {
    pub(super) fn suffix(self) -> DirSuffix {
        match self {
            Self::Delete => DirSuffix::Delete,
            Self::SetAside => DirSuffix::Stray,
        }
    }
}

/// Any log in a directory.
pub enum StoredLog {
    Whole(Box<Log>),
    Damaged(Arc<DamagedLog>),
}

impl From<Log> for StoredLog {
    fn from(log: Log) -> Self {
        Self::Whole(Box::new(log))
    }
}

impl From<DamagedLog> for StoredLog {
    fn from(log: DamagedLog) -> Self {
        Self::Damaged(Arc::new(log))
    }
}

impl StoredLog {
    pub fn partition(&self) -> &TopicPartition {
        match self {
            Self::Whole(log) => log.partition(),
            Self::Damaged(log) => log.partition(),
        }
    }

    pub fn topic_id(&self) -> Option<TopicId> {
        match self {
            Self::Whole(log) => log.topic_id(),
            Self::Damaged(log) => log.topic_id(),
        }
    }

    pub fn dir(&self) -> DirId {
        match self {
            Self::Whole(log) => log.dir(),
            Self::Damaged(log) => log.dir(),
        }
    }
}

/// The logs of one directory whose removal has begun. A removal that fails for lack of descriptors,
/// memory or space stays here, and the next call carries on from the step that failed.
#[derive(Default)]
pub(super) struct Removals(Vec<Begun>);

struct Begun {
    log: StoredLog,
    removal: Removal,
    new_path: PathBuf,
    is_renamed: bool,
}

impl Removals {
    pub(super) fn add(&mut self, log: StoredLog, removal: Removal, new_path: PathBuf) {
        self.0.push(Begun { log, removal, new_path, is_renamed: false });
    }

    /// Blocks. The logs of a directory that goes offline are left until it is loaded again.
    pub(super) fn finish(&mut self, dir: &LogDir) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        self.remove_all(dir).inspect_err(|error| {
            dir.fail_on(error);
            if error.fails_directory() {
                self.0.clear();
            }
        })
    }

    fn remove_all(&mut self, dir: &LogDir) -> Result<()> {
        dir.check_online()?;
        let mut had_entries = false;
        for Begun { log, removal, .. } in &mut self.0 {
            let StoredLog::Whole(log) = log else { continue };
            if *removal == Removal::SetAside {
                match log.flush_now(FlushScope::Everything) {
                    Err(error) if error.is_damage() => {}
                    flushed => flushed?,
                }
            }
            had_entries |= log.forget_journal();
        }
        if had_entries {
            dir.sync_journal()?;
        }
        for removal in self.0.iter_mut().filter(|removal| !removal.is_renamed) {
            match &mut removal.log {
                StoredLog::Whole(log) => log.close_and_rename(&removal.new_path)?,
                StoredLog::Damaged(log) => log.close_and_rename(&removal.new_path)?,
            }
            removal.is_renamed = true;
        }
        // Checkpoint entries go after their logs, and before a new log can inherit them.
        dir.sync()?;
        self.0.iter().for_each(|removal| dir.checkpoints().unregister(removal.log.partition()));
        if let Err(error) = dir.save_checkpoints() {
            // The names stay taken, or a new log could inherit the entries that are on disk.
            for Begun { log, .. } in &self.0 {
                dir.checkpoints().register(log.partition(), CheckpointOffsets::default())?;
            }
            if error.is_out_of_space() {
                self.free_segments(dir)?;
            }
            return Err(error);
        }
        while let Some(Begun { removal, new_path: path, .. }) = self.0.last() {
            if *removal == Removal::Delete {
                dir.storage().remove_dir(path)?;
            } else {
                tracing::warn!("Set {path:?} aside. Remove it if its records are not needed");
            }
            self.0.pop();
        }
        Ok(())
    }

    /// Makes room for the checkpoints. The renamed directories stay, to show what has gone.
    fn free_segments(&self, dir: &LogDir) -> Result<()> {
        for Begun { new_path, .. } in self.0.iter().filter(|it| it.removal == Removal::Delete) {
            for file in dir.storage().list(new_path)?.iter().filter(|entry| !entry.is_dir) {
                dir.storage().remove(&new_path.join(&file.name))?;
            }
        }
        Ok(())
    }
}
