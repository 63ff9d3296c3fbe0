//! The machine's file system.

use std::any::Any;
use std::fs;
use std::io::{self, IoSlice, IoSliceMut};
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use klamm_protocol::Timestamp;
use memmap2::MmapOptions;
use rustix::fs::{Advice, FallocateFlags, FlockOperation};
use rustix::io::{Errno, ReadWriteFlags};

use super::{Capacity, DirEntry, Disk, File, Mapping, PageCache};

pub struct OsDisk;

fn read_write() -> fs::OpenOptions {
    let mut options = fs::File::options();
    options.read(true).write(true);
    options
}

impl Disk for OsDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(read_write().open(path)?))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(read_write().create(true).truncate(true).open(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn modified(&self, path: &Path) -> io::Result<Timestamp> {
        Ok(fs::metadata(path)?.modified()?.into())
    }

    fn set_modified(&self, path: &Path, time: Timestamp) -> io::Result<()> {
        let file = fs::File::options().write(true).open(path)?;
        file.set_modified(UNIX_EPOCH + time.since(Timestamp(0)))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let kind = entry.file_type()?;
            let is_dir = kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
            let name = entry.file_name().to_string_lossy().into_owned();
            Ok(DirEntry { name, is_dir, is_link: kind.is_symlink() })
        };
        let mut entries = fs::read_dir(dir)?.map(describe).collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable();
        Ok(entries)
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        fs::create_dir_all(dir)
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        fs::remove_dir_all(dir)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        fs::File::open(dir)?.sync_all()
    }

    fn sync_all(&self, dir: &Path) -> io::Result<()> {
        Ok(rustix::fs::syncfs(fs::File::open(dir)?)?)
    }

    fn capacity(&self, dir: &Path) -> io::Result<Capacity> {
        let stat = rustix::fs::statvfs(dir)?;
        let bytes = |blocks: u64| blocks.saturating_mul(stat.f_frsize);
        Ok(Capacity { total: bytes(stat.f_blocks), usable: bytes(stat.f_bavail) })
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        let file = read_write().create(true).truncate(false).open(path)?;
        // Kafka takes a POSIX lock, which does not exclude a second broker in the same process.
        file.try_lock()?;
        match rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::ACCESS) => Err(io::ErrorKind::WouldBlock.into()),
            Err(error) => Err(error.into()),
            Ok(()) => Ok(Box::new(file)),
        }
    }
}

impl File for fs::File {
    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
        Ok(rustix::io::retry_on_intr(|| rustix::io::pwritev(self, slices, position))?)
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read_exact_at(buffer, position)
    }

    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> PageCache {
        let wanted = buffer.len();
        let slices = &mut [IoSliceMut::new(buffer)];
        match rustix::io::preadv2(self, slices, position, ReadWriteFlags::NOWAIT) {
            Ok(read) if read == wanted => PageCache::Hit,
            Err(Errno::OPNOTSUPP) => PageCache::Unknown,
            _ => PageCache::Miss,
        }
    }

    fn evict(&self, range: Range<u64>) -> io::Result<()> {
        let len = NonZeroU64::new(range.end - range.start);
        Ok(rustix::fs::fadvise(self, range.start, len, Advice::DontNeed)?)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        Ok(rustix::fs::fallocate(self, FallocateFlags::empty(), 0, size)?)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn sync_file_system(&self) -> io::Result<()> {
        Ok(rustix::fs::syncfs(self)?)
    }

    #[expect(unsafe_code, reason = "indexes are searched in place")]
    fn map(&self) -> io::Result<Mapping> {
        // SAFETY: mapped files are replaced by rename and never changed, and the directory's lock
        // keeps other brokers out.
        Ok(Arc::new(unsafe { MmapOptions::new().map(self) }?))
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.as_fd())
    }
}
