//! Brings an offline directory back, by loading it as after a crash.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_protocol::{PartitionId, Timestamp};

use super::load::{Expected, Loaded};
use super::{LogDirs, lost};
use crate::dir::{DirId, Identity, LogDir};
use crate::error::{LogError, Result};
use crate::log::Log;

/// A directory that works again, for [`LogDirs::bring_online`].
pub struct Reopened {
    dir: Arc<LogDir>,
    loaded: Loaded,
    /// The logs that may lack records which they had counted as held. `None` if any may.
    incomplete: Option<BTreeSet<PartitionId>>,
}

impl Reopened {
    pub fn dir(&self) -> DirId {
        self.dir.id()
    }

    pub fn logs_mut(&mut self) -> &mut [Log] {
        &mut self.loaded.logs
    }

    pub fn is_complete(&self) -> impl Fn(PartitionId) -> bool + use<> {
        let incomplete = self.incomplete.clone();
        move |log| incomplete.as_ref().is_some_and(|incomplete| !incomplete.contains(&log))
    }
}

impl LogDirs {
    /// Closes an offline directory's files, so that its disk can be unmounted. False while a log or
    /// a job still uses the directory. Blocks.
    pub fn release(&self, id: DirId) -> bool {
        let slot = &self.slots[id.0];
        drop(slot.removals.try_lock().map(|mut removals| std::mem::take(&mut *removals)));
        let mut dir = slot.dir.write();
        if Arc::strong_count(&dir) > 1 {
            return false;
        }
        let placeholder = Arc::new(self.new_dir(id));
        placeholder.go_offline_quietly(dir.offline_reason().expect("it is offline").to_owned());
        let old = std::mem::replace(&mut *dir, placeholder);
        drop(dir);
        drop(old);
        true
    }

    /// Loads a directory that has been released, which stays offline for now. Blocks.
    pub fn reopen(&self, id: DirId, expected: &Expected<'_>, now: Timestamp) -> Result<Reopened> {
        let dir = Arc::new(self.new_dir(id));
        // An empty directory may be a mount point without its disk.
        let (found, own) =
            (Identity::read(&self.storage, dir.path())?, self.adopted.lock().clone());
        found.check(&own, dir.path())?;
        if found != own {
            return Err(LogError::NotAdopted(dir.path().to_owned()));
        }
        dir.create_and_lock()?;
        dir.space().probe()?;

        let others: Vec<_> = self.all().filter(|other| other.id() != id).collect();
        let mut loader = self.loader(expected, now);
        others.iter().for_each(|other| loader.note_logs_of(other));
        loader.list(&dir)?;
        loader.resolve_moves(&dir, others.iter().any(|other| !other.is_online()))?;
        let (mut loaded, run) = loader.load(&dir)?;
        let all: Vec<_> = [dir.clone()].into_iter().chain(others).collect();
        loaded.damaged.extend(lost::account_for_lost_dirs(&all, &expected.only_copies)?);
        Ok(Reopened { dir, loaded, incomplete: run.map(|run| run.incomplete) })
    }

    pub fn bring_online(&self, reopened: Reopened) -> Loaded {
        let Reopened { dir, loaded, .. } = reopened;
        tracing::info!("{:?} is online again, with {} logs", dir.path(), loaded.logs.len());
        *self.slots[dir.id().0].dir.write() = dir.clone();
        loaded
    }

    fn new_dir(&self, id: DirId) -> LogDir {
        LogDir::new(id, self.path(id).to_owned(), self.storage.clone(), self.limits)
    }
}
