//! Keeps a log directory's disk from filling up.
//!
//! The last of the free space is a *reserve*, which producers may not use. Another program can still
//! take that, so the directory also holds a *ballast*: a file that is shrunk to make room.

use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use parking_lot::Mutex;

use crate::disk::{Capacity, Disk, File};
use crate::error::{Context, LogError, Result};
use crate::storage::names::{BALLAST, STATE_DIR};
use crate::storage::{Storage, write_all};

/// The reserve is at most this share of the file system, and the ballast at most the second.
const RESERVE_SHARE: u64 = 10;
const BALLAST_SHARE: u64 = 50;
/// A running broker keeps this share of its ballast for the next start.
const KEPT_FOR_START: u64 = 8;
/// What even commits leave to checkpoints and indexes, unless the reserve is small.
const LAST_BYTES: u64 = 1 << 20;

/// Who wants to write. As the disk fills, they are refused in this order.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writer {
    Producer,
    /// A follower, a move or healing. It goes on for longer, so that it can copy all that its leader took.
    Copy,
    /// Commits, markers, and compaction.
    Broker,
}

#[derive(Clone, Copy, Debug)]
pub struct SpaceLimits {
    pub reserve_bytes: u64,
    pub ballast_bytes: u64,
}

impl Default for SpaceLimits {
    fn default() -> Self {
        Self { reserve_bytes: 1 << 30, ballast_bytes: 32 << 20 }
    }
}

pub(crate) struct Space {
    storage: Arc<Storage>,
    /// The log directory.
    path: PathBuf,
    limits: SpaceLimits,
    measured: Mutex<Capacity>,
    reserve: AtomicU64,
    /// The free space as last measured, less what has been written since.
    left: AtomicI64,
    is_full: AtomicBool,
    /// Held while the ballast's size changes.
    resizing: Mutex<()>,
}

impl Space {
    pub(super) fn new(storage: Arc<Storage>, path: &Path, limits: SpaceLimits) -> Self {
        let (reserve, left, is_full, resizing) = Default::default();
        let measured = Mutex::new(Capacity { total: 0, usable: 0 });
        Self { storage, path: path.to_owned(), limits, measured, reserve, left, is_full, resizing }
    }

    /// As last measured.
    pub(crate) fn capacity(&self) -> Capacity {
        *self.measured.lock()
    }

    /// Whether producers are refused.
    pub(crate) fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    /// Allows a write of `size` bytes, or refuses it. Near its limit, it asks the file system.
    pub(crate) fn take(&self, writer: Writer, size: usize) -> Result<()> {
        // The journal may get a copy.
        let cost = 2 * size as i64;
        let try_take = || {
            let is_refused = writer == Writer::Producer && self.is_full();
            !is_refused && self.left.fetch_sub(cost, Relaxed) - cost >= self.floor(writer) as i64
        };
        if try_take() {
            return Ok(());
        }
        self.measure()?;
        if try_take() {
            return Ok(());
        }
        self.set_full(true);
        Err(LogError::Full(self.path.clone()))
    }

    /// Refuses work that would stop half way for lack of space. Blocks.
    pub(crate) fn check_room(&self, writer: Writer, size: u64) -> Result<()> {
        self.measure()?;
        let has_room = self.left.load(Relaxed) >= (self.floor(writer) + size) as i64;
        if has_room { Ok(()) } else { Err(LogError::Full(self.path.clone())) }
    }

    fn floor(&self, writer: Writer) -> u64 {
        let reserve = self.reserve.load(Relaxed);
        match writer {
            Writer::Producer => reserve,
            Writer::Copy => reserve / 2,
            Writer::Broker => LAST_BYTES.min(reserve / 16),
        }
    }

    /// Blocks.
    pub(super) fn measure(&self) -> Result<Capacity> {
        let capacity = self.storage.disk.capacity(&self.path).context("measure", &self.path)?;
        let reserve = self.limits.reserve_bytes.min(capacity.total / RESERVE_SHARE);
        *self.measured.lock() = capacity;
        self.reserve.store(reserve, Relaxed);
        // A file system without a size, such as ramfs, reports no free space either.
        let left = if capacity.total == 0 { u64::MAX } else { capacity.usable };
        self.left.store(left.try_into().unwrap_or(i64::MAX), Relaxed);
        Ok(capacity)
    }

    /// Notes whether the disk is full, and shrinks or restores the ballast. Blocks.
    pub(crate) fn check(&self) -> Result<()> {
        let Capacity { total, usable } = self.measure()?;
        let reserve = self.reserve.load(Relaxed);
        if usable < reserve {
            self.set_full(true);
        } else if usable >= reserve + reserve / 8 {
            self.set_full(false);
        }
        if usable < 2 * self.floor(Writer::Broker) {
            self.make_room()?;
        } else if total > 0 && usable > reserve + 2 * self.full_ballast() {
            let _resizing = self.resizing.lock();
            let (ballast, size) = (self.open_ballast()?, self.full_ballast());
            if ballast.size().context("read", &self.ballast_path())? < size {
                // A file system that cannot set space aside, such as ZFS, has the reserve alone.
                let _ = ballast.allocate(size);
            }
        }
        Ok(())
    }

    /// Shows that the disk takes a write and a sync. Blocks.
    pub(crate) fn probe(&self) -> Result<()> {
        write_and_sync(&*self.open_ballast()?, &self.ballast_path())
    }

    /// Frees half of the ballast, unless the rest is for the next start. Says whether it did. Blocks.
    pub(crate) fn make_room(&self) -> Result<bool> {
        self.halve_ballast_above(self.full_ballast() / KEPT_FOR_START)
    }

    /// Makes sure that start-up can write, as far as the ballast allows. Blocks.
    pub(super) fn prepare_start(&self) -> Result<()> {
        if self.measure()?.usable < 2 * self.floor(Writer::Broker) {
            self.halve_ballast_above(0)?;
        }
        Ok(())
    }

    fn halve_ballast_above(&self, kept: u64) -> Result<bool> {
        let (_resizing, path) = (self.resizing.lock(), self.ballast_path());
        let Some(ballast) = self.storage.open(&path)? else { return Ok(false) };
        let size = ballast.size().context("read", &path)?;
        if size <= kept.max(1) {
            return Ok(false);
        }
        ballast.truncate(size / 2).context("truncate", &path)?;
        tracing::warn!("The disk has no space left. Freed {} bytes of {path:?}", size - size / 2);
        self.measure().map(|_| true)
    }

    fn full_ballast(&self) -> u64 {
        self.limits.ballast_bytes.min(self.capacity().total / BALLAST_SHARE)
    }

    fn ballast_path(&self) -> PathBuf {
        self.path.join(STATE_DIR).join(BALLAST)
    }

    fn open_ballast(&self) -> Result<Arc<dyn File>> {
        let path = self.ballast_path();
        if let Some(ballast) = self.storage.open(&path)? {
            return Ok(ballast);
        }
        // Creating the state directory must not bring back a log directory that has vanished.
        self.storage.list(&self.path)?;
        self.storage.create_dir(&self.path.join(STATE_DIR))?;
        self.storage.disk.create(&path).context("create", &path)
    }

    fn set_full(&self, is_full: bool) {
        if self.is_full.swap(is_full, Relaxed) == is_full {
            return;
        }
        let (path, usable) = (&self.path, self.capacity().usable);
        if is_full {
            tracing::error!(
                "{path:?} is full: {usable} bytes are free, and the reserve is {} bytes. Produces \
                 there are refused until there is room. Delete records or topics, lower their \
                 retention, or add space",
                self.reserve.load(Relaxed)
            );
        } else {
            tracing::info!("{path:?} takes produces again: {usable} bytes are free");
        }
    }
}

fn write_and_sync(ballast: &dyn File, path: &Path) -> Result<()> {
    write_all(ballast, &mut [IoSlice::new(&[0])], 0).context("write", path)?;
    ballast.sync().context("flush", path)
}

/// Does not return while the disk of a log directory hangs. It changes nothing, so it may come before
/// the directory is opened, which reports any other fault.
pub fn wait_for_disk(disk: &dyn Disk, log_dir: &Path) {
    let path = log_dir.join(STATE_DIR).join(BALLAST);
    if let Ok(ballast) = disk.open(&path) {
        let _ = write_and_sync(&*ballast, &path);
    }
}
