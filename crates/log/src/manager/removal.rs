//! Takes logs out of their directories: to delete them, or to keep them for an operator.

use std::path::PathBuf;

use klamm_protocol::TopicPartition;

use crate::dir::LogDir;
use crate::error::Result;
use crate::log::{FlushScope, Log};
use crate::storage::names::DirSuffix;

/// The logs of one directory whose removal has begun. A removal that fails for lack of descriptors
/// or memory stays here, and the next call carries on from the step that failed.
#[derive(Default)]
pub(super) struct Removals(Vec<Removal>);

struct Removal {
    log: Log,
    reason: DirSuffix,
    new_path: PathBuf,
    is_renamed: bool,
}

impl Removals {
    pub(super) fn add(&mut self, log: Log, reason: DirSuffix, new_path: PathBuf) {
        self.0.push(Removal { log, reason, new_path, is_renamed: false });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, partition: &TopicPartition) -> bool {
        self.0.iter().any(|removal| removal.log.partition() == partition)
    }

    /// Blocks. The logs of a directory that goes offline are left for the next start.
    pub(super) fn finish(&mut self, dir: &LogDir) -> Result<()> {
        if self.is_empty() {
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
        for Removal { log, reason, .. } in &mut self.0 {
            if *reason == DirSuffix::Stray {
                log.flush_now(FlushScope::Everything)?;
            }
            had_entries |= log.forget_journal();
        }
        if had_entries {
            dir.sync_journal()?;
        }
        for removal in self.0.iter_mut().filter(|removal| !removal.is_renamed) {
            removal.log.close_and_rename(&removal.new_path)?;
            removal.is_renamed = true;
        }
        // Checkpoint entries go after their logs, and before a new log can inherit them.
        dir.sync()?;
        self.0.iter().for_each(|removal| dir.checkpoints().unregister(removal.log.partition()));
        dir.save_checkpoints()?;
        while let Some(Removal { reason, new_path: path, .. }) = self.0.last() {
            if *reason == DirSuffix::Delete {
                dir.storage().remove_dir(path)?;
            } else {
                tracing::warn!("Set {path:?} aside. Remove it if its records are not needed");
            }
            self.0.pop();
        }
        Ok(())
    }
}
