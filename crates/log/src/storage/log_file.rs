//! A segment's `.log` file, which is open only while it is in use.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Storage, write_all};
use crate::disk::File;
use crate::error::{Context, Result};

pub(crate) struct LogFile {
    storage: Arc<Storage>,
    path: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    handle: Option<Arc<dyn File>>,
    was_used: bool,
    /// The path is about to name another file or none, so the handle must stay.
    is_pinned: bool,
    /// The size that each truncation left, in order.
    cuts: Vec<u64>,
}

impl LogFile {
    pub(crate) fn existing(storage: &Arc<Storage>, path: PathBuf) -> Arc<Self> {
        Arc::new(Self { storage: storage.clone(), path, state: Mutex::default() })
    }

    pub(crate) fn create(storage: &Arc<Storage>, path: PathBuf) -> Result<Arc<Self>> {
        storage.disk.create(&path).context("create", &path)?;
        Ok(Self::existing(storage, path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn handle_if_open(&self) -> Option<Arc<dyn File>> {
        let mut state = self.state.lock();
        state.was_used = true;
        state.handle.clone()
    }

    pub(crate) fn handle(self: &Arc<Self>) -> Result<Arc<dyn File>> {
        if let Some(handle) = self.handle_if_open() {
            return Ok(handle);
        }
        let opened = self.storage.disk.open(&self.path);
        let mut state = self.state.lock();
        // If the file was pinned meanwhile, `opened` may be its successor.
        if let Some(handle) = &state.handle {
            return Ok(handle.clone());
        }
        let handle = state.handle.insert(opened.context("open", &self.path)?).clone();
        drop(state);
        self.storage.open_files.add(self);
        Ok(handle)
    }

    /// Keeps the file readable after its name is gone.
    pub(crate) fn pin(self: &Arc<Self>) -> Result<()> {
        self.state.lock().is_pinned = true;
        self.handle().map(drop)
    }

    pub(crate) fn size(self: &Arc<Self>) -> Result<u64> {
        self.handle()?.size().context("read", &self.path)
    }

    /// Writes at the file's end, which is at `position`. A failure leaves nothing behind it.
    pub(crate) fn append(
        self: &Arc<Self>,
        slices: &mut [IoSlice<'_>],
        position: u64,
    ) -> Result<()> {
        let handle = self.handle()?;
        let written = write_all(&*handle, slices, position);
        if written.is_err() {
            handle.truncate(position).context("truncate", &self.path)?;
        }
        written.context("write", &self.path)
    }

    pub(crate) fn sync(self: &Arc<Self>) -> Result<()> {
        self.handle()?.sync().context("flush", &self.path)
    }

    /// Cuts the file to `size` durably.
    pub(crate) fn truncate(self: &Arc<Self>, size: u64) -> Result<()> {
        self.disown_from(size);
        self.handle()?.truncate(size).context("truncate", &self.path)?;
        self.sync()
    }

    /// Tells readers that the bytes from `position` on are no longer part of the log.
    pub(crate) fn disown_from(&self, position: u64) {
        self.state.lock().cuts.push(position);
    }

    /// A value for [`is_intact`](Self::is_intact).
    pub(crate) fn version(&self) -> usize {
        self.state.lock().cuts.len()
    }

    /// Whether the bytes before `end` are as they were in `version`.
    pub(crate) fn is_intact(&self, version: usize, end: u64) -> bool {
        self.state.lock().cuts[version..].iter().all(|cut| *cut >= end)
    }
}

/// Bounds the number of open `.log` files, by the clock algorithm.
pub(crate) struct OpenFiles {
    max: AtomicUsize,
    clock: Mutex<VecDeque<Weak<LogFile>>>,
}

impl OpenFiles {
    pub(super) fn new(max: usize) -> Self {
        Self { max: max.into(), clock: Mutex::default() }
    }

    pub(crate) fn max(&self) -> usize {
        self.max.load(Relaxed)
    }

    pub(crate) fn set_max(&self, max: usize) {
        self.max.store(max, Relaxed);
        shrink(&mut self.clock.lock(), max);
    }

    fn add(&self, file: &Arc<LogFile>) {
        let mut clock = self.clock.lock();
        shrink(&mut clock, self.max().saturating_sub(1));
        clock.push_back(Arc::downgrade(file));
    }

    /// Closes the files that were not used since the last call.
    pub(crate) fn close_idle(&self) {
        self.clock.lock().retain(|file| !close_if_idle(file));
    }
}

fn shrink(clock: &mut VecDeque<Weak<LogFile>>, size: usize) {
    while clock.len() > size
        && let Some(oldest) = clock.pop_front()
    {
        if !close_if_idle(&oldest) {
            clock.push_back(oldest);
        }
    }
}

/// Says whether the file no longer counts as open.
fn close_if_idle(file: &Weak<LogFile>) -> bool {
    let Some(file) = file.upgrade() else { return true };
    let mut state = file.state.lock();
    if state.is_pinned {
        return true;
    }
    let is_idle = !mem::take(&mut state.was_used);
    if is_idle {
        state.handle = None;
    }
    is_idle
}
