//! Takes logs out of their directories: to delete them, or to keep them for an operator.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use klamm_protocol::TopicPartition;

use super::{Dir, DirId, LogDirs};
use crate::error::Result;
use crate::log::{Folder, Log};
use crate::storage::names::Aside;

impl LogDirs {
    /// Removes a log. Blocks. Its partition can be created again once this has returned.
    pub fn delete(&self, log: Log) -> Result<()> {
        self.delete_all(vec![log])
    }

    /// Removes logs, for the syncs that one would take.
    pub fn delete_all(&self, logs: Vec<Log>) -> Result<()> {
        self.put_aside(logs, Aside::Delete, |path| self.storage.remove_dir(path))
    }

    /// Renames the directory of a log that the cluster does not know. Blocks.
    pub fn set_aside(&self, log: Log) -> Result<()> {
        self.put_aside(vec![log], Aside::Stray, |path| {
            tracing::warn!("Set {path:?} aside. Remove it if its records are not needed");
            Ok(())
        })
    }

    /// Carries on past a directory that fails, and returns the first error.
    fn put_aside(
        &self,
        logs: Vec<Log>,
        why: Aside,
        then: impl Fn(&Path) -> Result<()>,
    ) -> Result<()> {
        let mut by_dir = BTreeMap::<DirId, Vec<Log>>::new();
        logs.into_iter().for_each(|log| by_dir.entry(log.dir()).or_default().push(log));
        let put_aside = |dir: &Dir, mut logs: Vec<Log>| {
            dir.check_online()?;
            let mut paths = Vec::new();
            for log in &mut logs {
                log.abandon()?;
                paths.push(self.rename_aside(&log.folder, log.partition(), why)?);
            }
            // The entries go after the logs, and before a successor can inherit them.
            dir.storage.sync_dir(&dir.path)?;
            logs.iter().for_each(|log| dir.unregister(log.partition()));
            dir.save_checkpoints()?;
            paths.iter().try_for_each(|path| then(path))
        };
        let results = by_dir.into_iter().map(|(id, logs)| {
            put_aside(&self.dirs[id.0], logs).inspect_err(|error| self.dirs[id.0].blame(error))
        });
        results.reduce(Result::and).unwrap_or(Ok(()))
    }

    pub(super) fn rename_aside(
        &self,
        folder: &Folder,
        partition: &TopicPartition,
        why: Aside,
    ) -> Result<PathBuf> {
        let path = folder.dir.path.join(why.name(partition, &mut self.rng.lock()));
        self.storage.rename(&folder.path, &path).map(|()| path)
    }
}
