//! A disk whose writes to segments hang or panic, in one directory.

use std::any::Any;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_log::{Capacity, DirEntry, Disk, File, Mapping, MemoryDisk, PageCache};
use klamm_protocol::Timestamp;
use parking_lot::{Condvar, Mutex};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    Hang,
    /// Writes to every file hang.
    Freeze,
    Panic,
}

#[derive(Default)]
pub(super) struct WriteFaults {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    fault: Option<(&'static str, Fault)>,
    hung_writes: usize,
}

impl WriteFaults {
    pub(super) fn set(&self, dir: &'static str, fault: Fault) {
        self.state.lock().fault = Some((dir, fault));
    }

    /// The writes that hang go on.
    pub(super) fn clear(&self) {
        self.state.lock().fault = None;
        self.changed.notify_all();
    }

    pub(super) fn hung_writes(&self) -> usize {
        self.state.lock().hung_writes
    }

    fn before_write(&self, path: &Path) {
        let mut state = self.state.lock();
        while let Some((dir, fault)) = state.fault
            && path.starts_with(dir)
            && (fault == Fault::Freeze || path.extension().is_some_and(|it| it == "log"))
        {
            assert!(fault != Fault::Panic, "the disk panics");
            state.hung_writes += 1;
            self.changed.wait(&mut state);
            state.hung_writes -= 1;
        }
    }
}

pub(super) struct FaultyDisk {
    disk: MemoryDisk,
    faults: Arc<WriteFaults>,
}

struct FaultyFile {
    file: Arc<dyn File>,
    path: PathBuf,
    faults: Arc<WriteFaults>,
}

impl FaultyDisk {
    pub(super) fn new(disk: MemoryDisk, faults: Arc<WriteFaults>) -> Self {
        Self { disk, faults }
    }

    fn wrap(&self, file: Arc<dyn File>, path: &Path) -> Arc<dyn File> {
        Arc::new(FaultyFile { file, path: path.into(), faults: self.faults.clone() })
    }
}

/// Defines methods that pass their call on to a field.
macro_rules! forward {
    ($field:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> $output {
            self.$field.$name($($argument),*)
        }
    )*};
}

impl Disk for FaultyDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(self.wrap(self.disk.open(path)?, path))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(self.wrap(self.disk.create(path)?, path))
    }

    forward! { disk:
        fn rename(from: &Path, to: &Path) -> io::Result<()>;
        fn remove(path: &Path) -> io::Result<()>;
        fn modified(path: &Path) -> io::Result<Timestamp>;
        fn set_modified(path: &Path, time: Timestamp) -> io::Result<()>;
        fn list(dir: &Path) -> io::Result<Vec<DirEntry>>;
        fn create_dir(dir: &Path) -> io::Result<()>;
        fn remove_dir(dir: &Path) -> io::Result<()>;
        fn sync_dir(dir: &Path) -> io::Result<()>;
        fn sync_all(dir: &Path) -> io::Result<()>;
        fn capacity(dir: &Path) -> io::Result<Capacity>;
        fn lock(path: &Path) -> io::Result<Box<dyn Any + Send + Sync>>;
    }
}

impl File for FaultyFile {
    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
        self.faults.before_write(&self.path);
        self.file.write_at(slices, position)
    }

    forward! { file:
        fn read_at(buffer: &mut [u8], position: u64) -> io::Result<()>;
        fn read_cached_at(buffer: &mut [u8], position: u64) -> PageCache;
        fn evict(range: Range<u64>) -> io::Result<()>;
        fn allocate(size: u64) -> io::Result<()>;
        fn size() -> io::Result<u64>;
        fn truncate(size: u64) -> io::Result<()>;
        fn sync() -> io::Result<()>;
        fn sync_file_system() -> io::Result<()>;
        fn map() -> io::Result<Mapping>;
        fn fd() -> Option<BorrowedFd<'_>>;
    }
}
