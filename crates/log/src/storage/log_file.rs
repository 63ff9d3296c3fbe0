//! A segment's `.log` file, which is open only while it is in use.

use std::io::IoSlice;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::Offset;
use parking_lot::Mutex;

use super::names::FileKind;
use super::open_files::CachedHandle;
use super::trust::Trust;
use super::{Storage, write_all};
use crate::disk::File;
use crate::error::{Context, LogError, Result};

pub(crate) struct LogFile {
    storage: Arc<Storage>,
    path: PathBuf,
    handle: Arc<CachedHandle>,
    /// The size that each truncation left, in order.
    truncations: Mutex<Vec<u64>>,
    trust: Trust,
}

impl LogFile {
    pub(crate) fn existing(storage: &Arc<Storage>, path: PathBuf) -> Arc<Self> {
        let storage = storage.clone();
        Arc::new(Self {
            storage,
            path,
            handle: Arc::default(),
            truncations: Mutex::default(),
            trust: Trust::default(),
        })
    }

    pub(crate) fn create(storage: &Arc<Storage>, path: PathBuf) -> Result<Arc<Self>> {
        storage.disk.create(&path).context("create", &path)?;
        Ok(Self::existing(storage, path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn handle_if_open(&self) -> Option<Arc<dyn File>> {
        self.handle.get()
    }

    pub(crate) fn handle(&self) -> Result<Arc<dyn File>> {
        if let Some(handle) = self.handle_if_open() {
            return Ok(handle);
        }
        self.storage.open_files.insert(&self.handle, self.open())
    }

    fn open(&self) -> Result<Arc<dyn File>> {
        self.storage.open(&self.path)?.ok_or_else(|| {
            let name = self.path.file_name().and_then(|name| FileKind::parse(name.to_str()?));
            let base = name.map_or(Offset(0), |(_, base)| base);
            LogError::damaged_file(&self.path, base, "the file is missing")
        })
    }

    /// Notices a file that was removed while it is open. Blocks.
    pub(crate) fn check_exists(&self) -> Result<()> {
        // In this order, since a file is pinned before it is removed.
        let opened = self.open().map(drop);
        if self.is_pinned() { Ok(()) } else { opened }
    }

    /// Whether the file's name is gone, or is about to go.
    pub(crate) fn is_pinned(&self) -> bool {
        self.handle.is_pinned()
    }

    pub(crate) fn trust(&self) -> &Trust {
        &self.trust
    }

    /// Keeps the file readable after its name is gone.
    pub(crate) fn pin(&self) -> Result<()> {
        self.handle.pin();
        self.handle().map(drop)
    }

    pub(crate) fn size(&self) -> Result<u64> {
        self.handle()?.size().context("read", &self.path)
    }

    /// Writes at the file's end, which is at `position`. A write that fails is truncated away.
    pub(crate) fn append(&self, slices: &mut [IoSlice<'_>], position: u64) -> Result<()> {
        let handle = self.handle()?;
        self.trust.on_append(position);
        let written = write_all(&*handle, slices, position);
        if written.is_err() {
            handle.truncate(position).context("truncate", &self.path)?;
        }
        written.context("write", &self.path)
    }

    /// Writes `bytes` of the file again, as they are.
    pub(crate) fn rewrite(&self, bytes: Range<u64>) -> Result<()> {
        const STEP: usize = 1 << 20;
        let (handle, mut buffer) = (self.handle()?, Vec::new());
        for position in bytes.clone().step_by(STEP) {
            buffer.resize(STEP.min((bytes.end - position) as usize), 0);
            handle.read_at(&mut buffer, position).context("read", &self.path)?;
            write_all(&*handle, &mut [IoSlice::new(&buffer)], position)
                .context("write", &self.path)?;
        }
        Ok(())
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.handle()?.sync().context("flush", &self.path)
    }

    /// Truncates the file to `size` durably.
    pub(crate) fn truncate(&self, size: u64) -> Result<()> {
        self.invalidate_from(size);
        self.handle()?.truncate(size).context("truncate", &self.path)?;
        self.sync()
    }

    /// Tells readers that the bytes from `position` on are no longer part of the log.
    pub(crate) fn invalidate_from(&self, position: u64) {
        self.truncations.lock().push(position);
    }

    /// How many truncations there have been, for [`is_intact`](Self::is_intact).
    pub(crate) fn version(&self) -> usize {
        self.truncations.lock().len()
    }

    /// Whether the bytes before `end` are as they were in `version`.
    pub(crate) fn is_intact(&self, version: usize, end: u64) -> bool {
        self.truncations.lock()[version..].iter().all(|size| *size >= end)
    }
}
