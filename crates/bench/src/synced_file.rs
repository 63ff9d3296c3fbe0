//! The file of `klamm-bench bare --sync`: many connections append to it, and share each sync.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::{iter, process, thread};

use tokio::sync::mpsc::UnboundedSender;

use crate::error::Result;

/// Is sent one message for each of its appends that has reached the disk.
pub(crate) type Waiter = UnboundedSender<()>;

/// One file for each topic. A file closes with its last connection, so deleting it frees the disk.
pub(crate) struct SyncedFiles {
    directory: PathBuf,
    open: Mutex<Vec<(String, Weak<SyncedFile>)>>,
}

impl SyncedFiles {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory, open: Mutex::default() }
    }

    pub(crate) fn of_topic(&self, topic: &str) -> Result<Arc<SyncedFile>> {
        let mut open = self.open.lock().expect("nothing panics under this lock");
        open.retain(|(_, file)| file.strong_count() > 0);
        let known = open.iter().find(|(name, _)| name == topic);
        if let Some(file) = known.and_then(|(_, file)| file.upgrade()) {
            return Ok(file);
        }
        let file = Arc::new(SyncedFile::open(&self.directory.join(format!("{topic}-all")))?);
        File::open(&self.directory)?.sync_all()?;
        open.insert(0, (topic.to_owned(), Arc::downgrade(&file)));
        Ok(file)
    }
}

/// Syncs run on a thread of their own, so appends go on during each.
pub(crate) struct SyncedFile {
    file: File,
    waiters: mpsc::Sender<Waiter>,
}

impl SyncedFile {
    fn open(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        let (waiters, queue) = mpsc::channel();
        let same_file = file.try_clone()?;
        thread::spawn(move || sync_for_waiters(&same_file, &queue));
        Ok(Self { file, waiters })
    }

    /// `waiter` hears after a sync that began once `bytes` were written.
    pub(crate) fn append(&self, bytes: &[u8], waiter: Waiter) -> Result<()> {
        (&self.file).write_all(bytes)?;
        Ok(self.waiters.send(waiter)?)
    }
}

/// One `fdatasync` serves every append that ended during the last one.
fn sync_for_waiters(file: &File, queue: &mpsc::Receiver<Waiter>) {
    while let Ok(first) = queue.recv() {
        let waiters: Vec<_> = iter::once(first).chain(queue.try_iter()).collect();
        if let Err(error) = file.sync_data() {
            eprintln!("klamm-bench: a sync failed: {error}");
            process::exit(1);
        }
        for waiter in waiters {
            // Its connection may have closed meanwhile.
            let _ = waiter.send(());
        }
    }
}
