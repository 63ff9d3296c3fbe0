//! The seam between logs and the file system.

#[cfg(any(test, feature = "testing"))]
mod memory;
mod os;

use std::any::Any;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

use klamm_protocol::Timestamp;
#[cfg(any(test, feature = "testing"))]
pub use memory::MemoryDisk;
pub use os::OsDisk;

/// The bytes of a file that never changes. Touching them may wait for the disk.
pub type Mapping = Arc<dyn AsRef<[u8]> + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DirEntry {
    pub name: String,
    pub is_dir: bool,
    pub is_link: bool,
}

/// The size of a file system, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub total: u64,
    pub usable: u64,
}

/// What a read that does not wait for the disk has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageCache {
    Hit,
    Miss,
    /// The file system offers no such read.
    Unknown,
}

/// A file system. A file's bytes are durable once it is synced, and its name once its directory is.
pub trait Disk: Send + Sync {
    /// Opens an existing file for reading and writing.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Makes a file, or empties one.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn modified(&self, path: &Path) -> io::Result<Timestamp>;
    fn set_modified(&self, path: &Path, time: Timestamp) -> io::Result<()>;

    /// A directory's entries, in order of name.
    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>>;
    /// Makes a directory and its parents, unless they exist.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;
    /// Removes a directory and all that it holds.
    fn remove_dir(&self, dir: &Path) -> io::Result<()>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// Makes everything on the file system of `dir` durable.
    fn sync_all(&self, dir: &Path) -> io::Result<()>;
    fn capacity(&self, dir: &Path) -> io::Result<Capacity>;
    /// Locks a file until the result is dropped. Fails with `WouldBlock` if it is locked.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>>;
}

/// An open file. It outlives its name.
pub trait File: Send + Sync {
    /// Writes once, and says how many bytes were taken.
    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<usize>;
    /// Fills `buffer`.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
    /// Fills `buffer` if that takes no wait for the disk.
    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> PageCache;
    /// Drops `range` from the page cache.
    fn evict(&self, range: Range<u64>) -> io::Result<()>;
    fn size(&self) -> io::Result<u64>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// Grows the file to `size`, and takes that space on the disk.
    fn allocate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// As [`Disk::sync_all`]. It reports every write there that has failed since this file was opened.
    fn sync_file_system(&self) -> io::Result<()>;
    /// Only for a file that is never changed in place.
    fn map(&self) -> io::Result<Mapping>;
    fn fd(&self) -> Option<BorrowedFd<'_>>;
}
