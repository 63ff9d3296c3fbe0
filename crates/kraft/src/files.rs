//! Listing, replacing and locking files, with errors that name them. Everything here blocks.

use std::any::Any;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use klamm_log::{Disk, OsDisk};

use crate::error::{KraftError, Result};

/// The names in a directory, in order. A missing one has none.
pub(crate) fn list(dir: &Path) -> Result<Vec<String>> {
    match OsDisk.list(dir) {
        Ok(entries) => Ok(entries.into_iter().map(|entry| entry.name).collect()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(KraftError::io("list", dir)(error)),
    }
}

/// Replaces or creates a file in one step, durably.
pub(crate) fn replace(dir: &Path, name: &str, bytes: &[u8], mode: u32) -> Result<()> {
    let path = dir.join(name);
    let temporary = path.with_added_extension("tmp");
    let write = || {
        // One that a crash has left may have another mode.
        if temporary.exists() {
            fs::remove_file(&temporary)?;
        }
        let mut file = File::options().write(true).create_new(true).mode(mode).open(&temporary)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&temporary, &path)?;
        File::open(dir)?.sync_all()
    };
    write().map_err(KraftError::io("write", &path))
}

/// Keeps Kafka and other brokers out of a directory, and leaves no file that was not there.
pub(crate) struct DirLock {
    created: Option<PathBuf>,
    _held: Box<dyn Any + Send + Sync>,
}

impl DirLock {
    pub(crate) fn take(dir: &Path) -> Result<Self> {
        let path = dir.join(".lock");
        let is_new = !path.exists();
        match OsDisk.lock(&path) {
            Ok(held) => Ok(Self { created: is_new.then_some(path), _held: held }),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(KraftError::unusable(
                dir,
                "Kafka or another broker is running on it, or it is listed twice. Stop every \
                 Kafka node first",
            )),
            Err(error) => Err(KraftError::io("lock", &path)(error)),
        }
    }
}

impl Drop for DirLock {
    fn drop(&mut self) {
        if let Some(path) = &self.created {
            // An empty file that stays does no harm.
            _ = fs::remove_file(path);
        }
    }
}
