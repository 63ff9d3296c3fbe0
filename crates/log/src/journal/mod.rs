//! A log directory's journal, through which one sync makes the appends of all its logs durable.
//!
//! A batch is written to its segment, and copied to the journal. Only the journal is synced before
//! the batch is acknowledged. After a crash, start-up appends what each log has lost.
//!
//! | File | Holds |
//! |---|---|
//! | `cursor.rs` | One log's side: whether an append goes to the journal, or needs a flush of its own |
//! | `entry.rs`, `file.rs` | The format |
//! | `replay.rs` | What start-up finds |
//!
//! The journal has two files. When one is full the other takes over, and the first is recycled.

mod cursor;
mod entry;
mod file;
mod replay;

use std::collections::BTreeSet;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use cursor::JournalCursor;
pub use cursor::SyncNeed;
use entry::Entry;
use fastrand::Rng;
use file::{Generation, JournalFile};
use klamm_protocol::{Offset, PartitionId, SyncedRun};
use parking_lot::Mutex;
pub(crate) use replay::{Replay, StoredJournal};

use crate::dir::Space;
use crate::error::{LogError, Result};
use crate::storage::Storage;
use crate::storage::names::{JOURNAL_DIR, JOURNAL_FILES};

/// With this much waiting for a slow sync, further appends are not copied to the journal.
const MAX_PENDING_BYTES: usize = 16 << 20;
/// The same holds while slow recycling lets the file in use grow to so many times its size.
const MAX_OVERGROWTH: u64 = 8;
/// A buffer that has grown past this is not kept for the next sync.
const MAX_KEPT_BUFFER: usize = 1 << 20;
/// A file reaches its size in so many steps.
const GROWTH_STEPS: u64 = 128;

#[derive(Clone, Copy, Debug)]
pub struct JournalLimits {
    /// The size at which a file is full.
    pub file_bytes: u64,
    /// From this many bytes between two syncs, a log flushes its own file and spares the copy.
    pub large_append_bytes: usize,
}

impl Default for JournalLimits {
    fn default() -> Self {
        Self { file_bytes: 32 << 20, large_append_bytes: 128 << 10 }
    }
}

pub(crate) struct Journal {
    storage: Arc<Storage>,
    /// The journal's own directory.
    path: PathBuf,
    limits: JournalLimits,
    pending: Mutex<Pending>,
    /// Held for as long as a sync takes. `None` before the logs are loaded, and after a clean stop.
    files: Mutex<Option<Files>>,
    /// Each log that flushes its own file for a large append holds a clone.
    large_flushes: Arc<()>,
}

/// What the next sync writes.
#[derive(Default)]
struct Pending {
    entries: Vec<u8>,
    /// How many syncs have begun.
    round: u64,
    takes_batches: bool,
    /// Each generation begins with these two, so that they outlast the file that first held them.
    run: Option<SyncedRun>,
    unsynced: BTreeSet<PartitionId>,
}

struct Files {
    in_use: JournalFile,
    generation: Generation,
    /// `None` while it is a [`FullFile`].
    spare: Option<JournalFile>,
    /// A sync that failed has dropped its entries, so none may succeed after it.
    has_failed: bool,
    buffer: Vec<u8>,
    rng: Rng,
}

/// A file that has given way to the spare one. Its entries count until it is emptied.
pub(crate) struct FullFile(JournalFile);

impl Journal {
    pub(crate) fn new(storage: Arc<Storage>, log_dir: &Path, limits: JournalLimits) -> Self {
        let (pending, files, large_flushes) = Default::default();
        Self { storage, path: log_dir.join(JOURNAL_DIR), limits, pending, files, large_flushes }
    }

    /// Blocks.
    pub(crate) fn read(&self) -> Result<StoredJournal> {
        StoredJournal::read(&self.storage, &self.path)
    }

    /// Replaces the files by empty ones. Whatever the old ones held must be synced. Blocks.
    pub(crate) fn begin(&self, mut rng: Rng) -> Result<()> {
        self.storage.create_dir(&self.path)?;
        let paths = JOURNAL_FILES.map(|name| self.path.join(name));
        // One file alone is never replayed, so the first removal voids the whole journal.
        if self.storage.remove(&paths[0])? | self.storage.remove(&paths[1])? {
            self.storage.sync_dir(&self.path)?;
        }
        let [in_use, spare] = paths.map(|path| JournalFile::create(&self.storage, path));
        let (in_use, spare) = (in_use?, Some(spare?));
        self.storage.sync_dir(&self.path)?;
        let generation = Generation { number: 0, salt: rng.u64(..) };
        let (has_failed, buffer) = Default::default();
        *self.files.lock() = Some(Files { in_use, generation, spare, has_failed, buffer, rng });
        self.pending.lock().takes_batches = true;
        Ok(())
    }

    /// Removes the journal of a directory whose logs are all closed and synced. Blocks.
    pub(crate) fn remove(&self) -> Result<()> {
        *self.files.lock() = None;
        self.storage.remove_dir(&self.path)
    }

    pub(crate) fn set_run(&self, run: SyncedRun) {
        let mut pending = self.pending.lock();
        Entry::Run(run.clone()).encode(&mut pending.entries);
        pending.run = Some(run);
    }

    /// Makes every entry so far durable. Blocks.
    pub(crate) fn sync(&self, space: &Space) -> Result<()> {
        let mut files = self.files.lock();
        let Some(files) = &mut *files else { return Ok(()) };
        if files.has_failed {
            return Err(LogError::Offline(self.path.clone()));
        }
        let mut entries = mem::take(&mut files.buffer);
        {
            let mut pending = self.pending.lock();
            mem::swap(&mut entries, &mut pending.entries);
            pending.round += 1;
            let max_bytes = self.limits.file_bytes * MAX_OVERGROWTH;
            pending.takes_batches = files.in_use.bytes_used() < max_bytes;
        }
        if !entries.is_empty() {
            let growth = self.limits.file_bytes / GROWTH_STEPS;
            files.has_failed = true;
            while let Err(error) = files.in_use.append(files.generation, &entries, growth) {
                if !(error.is_out_of_space() && space.make_room()?) {
                    return Err(error);
                }
            }
            files.in_use.sync()?;
            files.has_failed = false;
        }
        if entries.capacity() <= MAX_KEPT_BUFFER {
            entries.clear();
            files.buffer = entries;
        }
        Ok(())
    }

    /// Changes to the spare file, if the one in use is full. Blocks while a sync runs.
    pub(crate) fn take_full_file(&self) -> Option<FullFile> {
        let mut files = self.files.lock();
        let files = files.as_mut()?;
        if files.in_use.bytes_used() < self.limits.file_bytes {
            return None;
        }
        let full = mem::replace(&mut files.in_use, files.spare.take()?);
        files.generation =
            Generation { number: files.generation.number + 1, salt: files.rng.u64(..) };
        let Pending { entries, takes_batches, run, unsynced, .. } = &mut *self.pending.lock();
        *takes_batches = true;
        run.iter().for_each(|run| Entry::Run(run.clone()).encode(entries));
        unsynced.iter().for_each(|&log| Entry::Unsynced { log }.encode(entries));
        Some(FullFile(full))
    }

    /// Makes a full file the spare one. The new generation's first entries must be durable. Blocks.
    pub(crate) fn recycle(&self, FullFile(mut file): FullFile) -> Result<()> {
        file.sync_segments_and_empty(2 * self.limits.file_bytes)?;
        if let Some(files) = &mut *self.files.lock() {
            files.spare = Some(file);
            // The next batch then brings about a sync, which changes to the spare file if need be.
            self.pending.lock().takes_batches = true;
        }
        Ok(())
    }

    fn add(&self, entry: &Entry<'_>) {
        let mut pending = self.pending.lock();
        entry.encode(&mut pending.entries);
        match *entry {
            Entry::Unsynced { log } => drop(pending.unsynced.insert(log)),
            Entry::Forgotten { log } => drop(pending.unsynced.remove(&log)),
            _ => {}
        }
    }

    fn round(&self) -> u64 {
        self.pending.lock().round
    }

    /// Says whether the journal had room.
    fn add_batches<'a>(
        &self,
        log: PartitionId,
        old_end: Offset,
        pieces: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> bool {
        let size: usize = pieces.clone().map(<[u8]>::len).sum();
        let mut pending = self.pending.lock();
        let has_room = pending.takes_batches && pending.entries.len() + size <= MAX_PENDING_BYTES;
        if has_room {
            entry::encode_appended(&mut pending.entries, log, old_end, pieces);
        }
        has_room
    }
}
