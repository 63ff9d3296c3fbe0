//! Whole-file operations on a [`Disk`], with errors that name the file.

pub(crate) mod checksum;
mod log_file;
pub(crate) mod names;
mod open_files;
pub(crate) mod table;
mod trust;

use std::io::{self, ErrorKind, IoSlice};
use std::path::Path;
use std::sync::Arc;

pub(crate) use log_file::LogFile;
use open_files::OpenFiles;

use crate::disk::{DirEntry, Disk, File, Mapping};
use crate::error::{Context, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SyncMode {
    Synced,
    /// Left in the page cache. A crash may leave the file torn or empty.
    Cached,
}

pub(crate) struct Storage {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) open_files: OpenFiles,
}

impl Storage {
    pub(crate) fn new(disk: Arc<dyn Disk>, max_open_files: usize) -> Self {
        Self { disk, open_files: OpenFiles::new(max_open_files) }
    }

    /// Opens a file, if there is one.
    pub(crate) fn open(&self, path: &Path) -> Result<Option<Arc<dyn File>>> {
        unless_missing(self.disk.open(path)).context("open", path)
    }

    pub(crate) fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let read = |file: Arc<dyn File>| {
            let mut bytes = vec![0; file.size()? as usize];
            file.read_at(&mut bytes, 0).map(|()| bytes)
        };
        self.open(path)?.map(read).transpose().context("read", path)
    }

    pub(crate) fn map(&self, path: &Path) -> Result<Option<Mapping>> {
        self.open(path)?.map(|file| file.map()).transpose().context("map", path)
    }

    /// Writes a file in place.
    pub(crate) fn write(&self, path: &Path, bytes: &[u8], sync_mode: SyncMode) -> Result<()> {
        let file = self.disk.create(path).context("create", path)?;
        write_all(&*file, &mut [IoSlice::new(bytes)], 0).context("write", path)?;
        match sync_mode {
            SyncMode::Synced => file.sync().context("flush", path),
            SyncMode::Cached => Ok(()),
        }
    }

    /// Replaces a file in one step. The change is durable once the directory is synced.
    pub(crate) fn replace(&self, path: &Path, bytes: &[u8], sync_mode: SyncMode) -> Result<()> {
        let temporary = path.with_added_extension(names::TEMPORARY);
        self.write(&temporary, bytes, sync_mode)?;
        self.rename(&temporary, path)
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.disk.rename(from, to).context("rename", from)
    }

    /// Removes a file, and says whether there was one.
    pub(crate) fn remove(&self, path: &Path) -> Result<bool> {
        Ok(unless_missing(self.disk.remove(path)).context("remove", path)?.is_some())
    }

    /// Syncs a file, if there is one.
    pub(crate) fn sync(&self, path: &Path) -> Result<()> {
        self.open(path)?.map_or(Ok(()), |file| file.sync().context("flush", path))
    }

    pub(crate) fn list(&self, dir: &Path) -> Result<Vec<DirEntry>> {
        self.disk.list(dir).context("list", dir)
    }

    pub(crate) fn create_dir(&self, dir: &Path) -> Result<()> {
        self.disk.create_dir(dir).context("create", dir)
    }

    pub(crate) fn remove_dir(&self, dir: &Path) -> Result<()> {
        self.disk.remove_dir(dir).context("remove", dir)
    }

    pub(crate) fn sync_dir(&self, dir: &Path) -> Result<()> {
        self.disk.sync_dir(dir).context("flush", dir)
    }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) fn write_all(
    file: &dyn File,
    mut slices: &mut [IoSlice<'_>],
    mut position: u64,
) -> io::Result<()> {
    while slices.iter().any(|slice| !slice.is_empty()) {
        let written = file.write_at(slices, position)?;
        if written == 0 {
            return Err(ErrorKind::WriteZero.into());
        }
        IoSlice::advance_slices(&mut slices, written);
        position += written as u64;
    }
    Ok(())
}
