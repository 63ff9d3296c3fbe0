//! A disk in memory that can fail, fill up, rot and lose power.

mod tree;

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use fastrand::Rng;
use klamm_protocol::Timestamp;
use parking_lot::Mutex;
use rustix::io::Errno;
use tree::{Contents, Names, Node, names_in};

use super::{Capacity, DirEntry, Disk, File, Mapping, PageCache};

/// Clones share one disk. A file that is open across [`kill`](Self::kill) or
/// [`crash`](Self::crash) fails from then on.
#[derive(Clone)]
pub struct MemoryDisk {
    root: Node,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    run: u64,
    changes_left: Option<u64>,
    capacity: Option<u64>,
    broken: Vec<PathBuf>,
    watched: Option<PathBuf>,
    watched_accesses: u64,
    locks: BTreeMap<PathBuf, Weak<()>>,
    is_cold: bool,
    descriptors_left: Option<u64>,
    refused_descriptors: u64,
    calls: u64,
    syncs: u64,
    open_files: Arc<()>,
}

impl Default for MemoryDisk {
    fn default() -> Self {
        Self { root: Node::Dir(Arc::default()), state: Arc::default() }
    }
}

impl MemoryDisk {
    /// Ends the process that uses the disk. What it wrote is kept, but is no more durable.
    pub fn kill(&self) {
        let mut state = self.state.lock();
        state.run += 1;
        state.changes_left = None;
        state.locks.clear();
    }

    /// Cuts the power. Each file and directory keeps a random part of what was not synced.
    pub fn crash(&self, rng: &mut Rng) {
        self.kill();
        self.root.crash(rng);
    }

    /// Lets so many more changes succeed, and fails the rest until the next kill or crash.
    pub fn fail_after(&self, changes: u64) {
        self.state.lock().changes_left = Some(changes);
    }

    /// Fails every access to these directories, and no longer to others.
    pub fn set_broken(&self, dirs: &[PathBuf]) {
        self.state.lock().broken = dirs.to_vec();
    }

    /// Changes one bit of a file on the disk, and drops the file from the page cache.
    pub fn flip(&self, path: &Path, bit: usize) -> io::Result<()> {
        self.root.find(path)?.file()?.lock().flip(bit);
        Ok(())
    }

    /// Fails every read that includes this byte of a file.
    pub fn break_sector(&self, path: &Path, position: u64) -> io::Result<()> {
        self.root.find(path)?.file()?.lock().bad_sector = Some(position);
        Ok(())
    }

    /// Removes a file or a directory durably, and syncs nothing else.
    pub fn lose(&self, path: &Path) -> io::Result<()> {
        let (parent, name) = self.parent(path)?;
        parent.lock().lose(&name);
        Ok(())
    }

    /// Counts each access to this directory from now on, and no longer those to another.
    pub fn watch(&self, dir: Option<PathBuf>) {
        self.state.lock().watched = dir;
    }

    pub fn watched_accesses(&self) -> u64 {
        self.state.lock().watched_accesses
    }

    /// Leaves room for so many more bytes, or for any number.
    pub fn set_free_space(&self, bytes: Option<u64>) {
        self.state.lock().capacity = bytes.map(|bytes| self.root.size() + bytes);
    }

    /// Lets so many more calls that need a file descriptor succeed, or any number.
    pub fn set_descriptors_left(&self, count: Option<u64>) {
        self.state.lock().descriptors_left = count;
    }

    /// How many calls have failed for lack of a descriptor.
    pub fn refused_descriptors(&self) -> u64 {
        self.state.lock().refused_descriptors
    }

    /// Whether reads find nothing in the page cache.
    pub fn set_cold(&self, is_cold: bool) {
        self.state.lock().is_cold = is_cold;
    }

    /// How many system calls a real disk would have seen.
    pub fn calls(&self) -> u64 {
        self.state.lock().calls
    }

    pub fn syncs(&self) -> u64 {
        self.state.lock().syncs
    }

    pub fn open_files(&self) -> usize {
        Arc::strong_count(&self.state.lock().open_files) - 1
    }

    fn access(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state.lock();
        state.calls += 1;
        if state.watched.as_ref().is_some_and(|dir| path.starts_with(dir)) {
            state.watched_accesses += 1;
        }
        if state.broken.iter().any(|dir| path.starts_with(dir)) {
            return Err(io::Error::other("the disk is broken"));
        }
        Ok(())
    }

    fn take_descriptor(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.descriptors_left == Some(0) {
            state.refused_descriptors += 1;
            return Err(Errno::MFILE.into());
        }
        state.descriptors_left = state.descriptors_left.map(|left| left - 1);
        Ok(())
    }

    fn change(&self, path: &Path) -> io::Result<()> {
        self.access(path)?;
        if let Some(left) = &mut self.state.lock().changes_left {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("the disk has failed"))?;
        }
        Ok(())
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.state.lock().syncs += 1;
        self.change(path)
    }

    fn free_space(&self) -> u64 {
        let capacity = self.state.lock().capacity;
        capacity.map_or(u64::MAX, |capacity| capacity.saturating_sub(self.root.size()))
    }

    fn parent(&self, path: &Path) -> io::Result<(Arc<Mutex<Names>>, String)> {
        let (parent, name) = path.parent().zip(names_in(path).last()).ok_or(ErrorKind::NotFound)?;
        Ok((self.root.find(parent)?.dir()?, name))
    }

    fn handle(&self, path: &Path, contents: Arc<Mutex<Contents>>) -> Arc<dyn File> {
        let state = self.state.lock();
        let (disk, path, _count) = (self.clone(), path.to_owned(), state.open_files.clone());
        Arc::new(MemoryFile { disk, path, contents, run: state.run, _count })
    }
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.take_descriptor()?;
        self.access(path)?;
        Ok(self.handle(path, self.root.find(path)?.file()?))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.take_descriptor()?;
        self.change(path)?;
        let (parent, name) = self.parent(path)?;
        if self.root.find(path).is_err() {
            parent.lock().change(vec![(name, Some(Node::File(Arc::default())))]);
        }
        let contents = self.root.find(path)?.file()?;
        contents.lock().live.clear();
        Ok(self.handle(path, contents))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change(from)?;
        if from.parent() != to.parent() {
            return Err(ErrorKind::CrossesDevices.into());
        }
        let node = self.root.find(from)?;
        let ((parent, old), (_, new)) = (self.parent(from)?, self.parent(to)?);
        parent.lock().change(vec![(old, None), (new, Some(node))]);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.change(path)?;
        self.root.find(path)?;
        let (parent, name) = self.parent(path)?;
        parent.lock().change(vec![(name, None)]);
        Ok(())
    }

    fn modified(&self, path: &Path) -> io::Result<Timestamp> {
        self.access(path).map(|()| Timestamp(0))
    }

    fn set_modified(&self, path: &Path, _: Timestamp) -> io::Result<()> {
        self.access(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        self.take_descriptor()?;
        self.access(dir)?;
        let describe = |(name, node): (&String, &Node)| DirEntry {
            name: name.clone(),
            is_dir: node.dir().is_ok(),
            is_link: false,
        };
        Ok(self.root.find(dir)?.dir()?.lock().live.iter().map(describe).collect())
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.change(dir)?;
        let mut node = self.root.clone();
        for name in names_in(dir) {
            let parent = node.dir()?;
            let mut parent = parent.lock();
            if !parent.live.contains_key(&name) {
                parent.change(vec![(name.clone(), Some(Node::Dir(Arc::default())))]);
            }
            node = parent.live[&name].clone();
        }
        Ok(())
    }

    fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        self.take_descriptor()?;
        self.remove(dir)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.take_descriptor()?;
        self.sync(dir)?;
        self.root.find(dir)?.dir()?.lock().sync();
        Ok(())
    }

    fn sync_all(&self, dir: &Path) -> io::Result<()> {
        self.take_descriptor()?;
        self.sync(dir).map(|()| self.root.sync_all())
    }

    fn capacity(&self, dir: &Path) -> io::Result<Capacity> {
        self.access(dir)?;
        let usable = self.free_space().min(1 << 40);
        Ok(Capacity { total: self.root.size() + usable, usable })
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        self.access(path)?;
        let mut state = self.state.lock();
        let holder = state.locks.entry(path.to_owned()).or_default();
        if holder.strong_count() > 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let lock = Arc::new(());
        *holder = Arc::downgrade(&lock);
        Ok(Box::new(lock))
    }
}

struct MemoryFile {
    disk: MemoryDisk,
    path: PathBuf,
    contents: Arc<Mutex<Contents>>,
    run: u64,
    _count: Arc<()>,
}

impl MemoryFile {
    fn disk(&self) -> io::Result<&MemoryDisk> {
        let is_alive = self.disk.state.lock().run == self.run;
        is_alive.then_some(&self.disk).ok_or_else(|| io::Error::other("the process has ended"))
    }
}

impl File for MemoryFile {
    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
        self.disk()?.change(&self.path)?;
        let mut bytes: Vec<u8> = slices.iter().flat_map(|slice| slice.iter().copied()).collect();
        let overwritten = self.contents.lock().size().saturating_sub(position);
        match self.disk.free_space().saturating_add(overwritten) {
            0 => return Err(ErrorKind::StorageFull.into()),
            room => bytes.truncate(room as usize),
        }
        let range = position as usize..position as usize + bytes.len();
        let live = &mut self.contents.lock().live;
        live.resize(live.len().max(range.end), 0);
        live[range].copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.disk()?.access(&self.path)?;
        let Contents { live, is_evicted, bad_sector, .. } = &mut *self.contents.lock();
        if bad_sector.is_some_and(|bad| (position..position + buffer.len() as u64).contains(&bad)) {
            return Err(Errno::IO.into());
        }
        *is_evicted = false;
        let bytes = live.get(position as usize..position as usize + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> PageCache {
        let is_evicted = self.contents.lock().is_evicted;
        let is_read = self.read_at(buffer, position).is_ok();
        let is_cold = is_evicted || self.disk.state.lock().is_cold;
        if is_read && !is_cold { PageCache::Hit } else { PageCache::Miss }
    }

    fn evict(&self, _: Range<u64>) -> io::Result<()> {
        self.disk()?.access(&self.path)
    }

    fn size(&self) -> io::Result<u64> {
        self.disk()?.access(&self.path)?;
        Ok(self.contents.lock().size())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.disk()?.change(&self.path)?;
        let contents = &mut *self.contents.lock();
        if contents.allocated > 0 {
            contents.allocated = size;
        } else {
            contents.live.resize(size as usize, 0);
        }
        Ok(())
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        self.disk()?.change(&self.path)?;
        self.contents.lock().allocated = size;
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.disk()?.sync(&self.path)?;
        self.contents.lock().sync();
        Ok(())
    }

    fn sync_file_system(&self) -> io::Result<()> {
        self.disk()?.sync(&self.path).map(|()| self.disk.root.sync_all())
    }

    fn map(&self) -> io::Result<Mapping> {
        self.disk()?.access(&self.path)?;
        Ok(Arc::new(self.contents.lock().live.clone()))
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
