//! A sparse index: a stored part that is mapped when first searched, and a part in memory.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::Offset;
use parking_lot::Mutex;

use super::entries::{Entry, valid_entries};
use crate::disk::Mapping;
use crate::error::{Context, LogError, Result};
use crate::storage::checksum::Checksum;
use crate::storage::{Storage, SyncMode};

#[derive(Clone)]
pub(crate) struct Index<E> {
    stored: Stored<E>,
    last_stored: Option<E>,
    recent: Vec<E>,
    /// Whether the file holds the stored entries and nothing else.
    is_exact: bool,
}

/// The first `count` entries of a file. Any later version of the file starts with the same ones.
#[derive(Clone)]
pub(crate) struct Stored<E> {
    file: Arc<IndexFile>,
    count: usize,
    entry: PhantomData<E>,
}

struct IndexFile {
    storage: Arc<Storage>,
    path: PathBuf,
    base: Offset,
    /// Held while the file is mapped or replaced.
    state: Mutex<FileState>,
}

#[derive(Default)]
struct FileState {
    mapping: Option<Mapping>,
    /// How many of the mapping's entries were current when it was made. Others may be stale.
    current: usize,
    /// Of the file as it was written, if that is known.
    checksum: Option<Checksum>,
}

impl IndexFile {
    fn map_verified(&self, checksum: Option<Checksum>) -> Result<Option<Mapping>> {
        let mapping = self.storage.map(&self.path)?;
        let bytes = mapping.as_deref().map_or(&[][..], |bytes| bytes.as_ref());
        if checksum.is_some_and(|checksum| !checksum.matches_start_of(bytes)) {
            return Err(LogError::damaged_file(&self.path, self.base, "its checksum has changed"));
        }
        Ok(mapping)
    }
}

/// A search as far as it gets without touching the disk.
#[derive(Clone)]
pub(crate) enum Lookup<E> {
    Done(Option<E>),
    Stored(Stored<E>),
}

impl<E: Entry> Index<E> {
    pub(crate) fn empty(storage: &Arc<Storage>, dir: &Path, base: Offset) -> Self {
        let path = dir.join(E::KIND.name(base));
        let file =
            Arc::new(IndexFile { storage: storage.clone(), path, base, state: Mutex::default() });
        let stored = Stored { file, count: 0, entry: PhantomData };
        Self { stored, last_stored: None, recent: Vec::new(), is_exact: false }
    }

    /// Uses the whole file without reading it, if it exists and its last entries are valid.
    pub(crate) fn load_whole(&mut self) -> Result<bool> {
        let IndexFile { storage, path, .. } = &*self.stored.file;
        let Some(file) = storage.open(path)? else { return Ok(false) };
        let size = file.size().context("read", path)? as usize;
        let mut tail = vec![0; size.min(2 * E::SIZE)];
        file.read_at(&mut tail, (size - size.min(2 * E::SIZE)) as u64).context("read", path)?;
        let last: Vec<E> = valid_entries(&tail).collect();
        self.is_exact = size.is_multiple_of(E::SIZE) && last.len() * E::SIZE == tail.len();
        if self.is_exact {
            (self.stored.count, self.last_stored) = (size / E::SIZE, last.last().copied());
        }
        Ok(self.is_exact)
    }

    /// Takes the file's valid entries below `limit`. Returns the last valid one, taken or not.
    pub(crate) fn load_below(&mut self, limit: i64) -> Result<Option<E>> {
        let Some(mapping) = self.stored.file.map_verified(self.checksum())? else {
            return Ok(None);
        };
        let bytes = (*mapping).as_ref();
        let mut last = None;
        for entry in valid_entries::<E>(bytes) {
            last = Some(entry);
            if i64::from(entry.offset()) < limit {
                (self.stored.count, self.last_stored) = (self.stored.count + 1, last);
            }
        }
        self.is_exact = bytes.len() == self.stored.count * E::SIZE;
        Ok(last)
    }

    /// Takes the file of `other`, which is a copy of its own.
    pub(crate) fn take_file(&mut self, other: Self) {
        other.set_checksum(self.checksum());
        self.stored.file = other.stored.file;
    }

    /// Blocks while the file is mapped or replaced.
    pub(crate) fn checksum(&self) -> Option<Checksum> {
        self.stored.file.state.lock().checksum
    }

    /// The file is compared with it when it is first searched.
    pub(crate) fn set_checksum(&self, checksum: Option<Checksum>) {
        self.stored.file.state.lock().checksum = checksum;
    }

    pub(crate) fn path(&self) -> &Path {
        &self.stored.file.path
    }

    pub(crate) fn size(&self) -> u64 {
        ((self.stored.count + self.recent.len()) * E::SIZE) as u64
    }

    pub(crate) fn last(&self) -> Option<E> {
        self.recent.last().copied().or(self.last_stored)
    }

    /// Adds `entry`, unless it fails to follow the last one.
    pub(crate) fn push(&mut self, entry: E) {
        if entry.follows(self.last().unwrap_or(E::PADDING)) {
            self.recent.push(entry);
        }
    }

    pub(crate) fn recent(&self) -> &[E] {
        &self.recent
    }

    /// Looks for the last entry that `is_before` holds for.
    pub(crate) fn lookup(&self, is_before: impl Fn(&E) -> bool) -> Lookup<E> {
        match self.last_stored {
            Some(last) if !is_before(&last) => Lookup::Stored(self.stored.clone()),
            last => {
                let count = self.recent.partition_point(is_before);
                Lookup::Done(self.recent[..count].last().copied().or(last))
            }
        }
    }

    pub(crate) fn stored(&self) -> Stored<E> {
        self.stored.clone()
    }

    pub(crate) fn is_saved(&self) -> bool {
        self.is_exact && self.recent.is_empty()
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size() as usize);
        let stored = self.stored.map()?;
        let all = (0..).map_while(|index| stored.get(index)).chain(self.recent.iter().copied());
        all.for_each(|entry| entry.encode(&mut bytes));
        Ok(bytes)
    }

    /// Writes the file. Blocks.
    pub(crate) fn save(&self, sync_mode: SyncMode) -> Result<()> {
        let (bytes, file) = (self.encode()?, &self.stored.file);
        let mut state = file.state.lock();
        file.storage.replace(&file.path, &bytes, sync_mode)?;
        state.checksum = Some(Checksum::of(&bytes));
        Ok(())
    }

    /// Frees the entries in memory, once the file holds them.
    pub(crate) fn mark_saved(&mut self) {
        self.last_stored = self.last();
        self.stored.count += std::mem::take(&mut self.recent).len();
        self.is_exact = true;
    }

    /// Keeps the stored entries readable after the file's name is gone.
    pub(crate) fn pin(&self) -> Result<()> {
        self.stored.map().map(drop)
    }
}

impl<E: Entry> Stored<E> {
    /// Blocks, and so may every use of the result.
    pub(crate) fn map(&self) -> Result<Mapped<E>> {
        let FileState { mapping, current, checksum } = &mut *self.file.state.lock();
        if *current < self.count {
            (*mapping, *current) = (self.file.map_verified(*checksum)?, self.count);
        }
        let size = mapping.as_deref().map_or(0, |bytes| bytes.as_ref().len());
        let count = self.count.min(size / E::SIZE);
        Ok(Mapped { mapping: mapping.clone(), count, entry: PhantomData })
    }
}

pub(crate) struct Mapped<E> {
    mapping: Option<Mapping>,
    count: usize,
    entry: PhantomData<E>,
}

/// Entries in order, wherever they are kept.
pub(crate) trait Entries<E> {
    fn count(&self) -> usize;
    fn get(&self, index: usize) -> Option<E>;

    /// The last entry that `is_before` holds for, and the one after it.
    fn around(&self, is_before: impl Fn(&E) -> bool) -> (Option<E>, Option<E>) {
        let (mut low, mut high) = (0, self.count());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle).as_ref().is_some_and(&is_before) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        (low.checked_sub(1).and_then(|index| self.get(index)), self.get(low))
    }
}

impl<E: Entry> Entries<E> for Mapped<E> {
    fn count(&self) -> usize {
        self.count
    }

    fn get(&self, index: usize) -> Option<E> {
        let mapping = self.mapping.as_deref().filter(|_| index < self.count)?;
        Some(E::decode(&mapping.as_ref()[index * E::SIZE..]))
    }
}

impl<E: Entry> Entries<E> for [E] {
    fn count(&self) -> usize {
        self.len()
    }

    fn get(&self, index: usize) -> Option<E> {
        <[E]>::get(self, index).copied()
    }
}

impl<E: Entry> Lookup<E> {
    /// Ends the search, given the same `is_before`. May block.
    pub(crate) fn finish(&self, is_before: impl Fn(&E) -> bool) -> Result<Option<E>> {
        match self {
            Self::Done(entry) => Ok(*entry),
            Self::Stored(stored) => Ok(stored.map()?.around(is_before).0),
        }
    }
}
