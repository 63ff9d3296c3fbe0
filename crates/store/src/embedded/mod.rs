//! The store of a broker that runs alone: the tree in memory, and its persistent znodes in a file.

mod copy;
mod file;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use klamm_blocking::spawn_blocking;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use self::file::{Access, TreeFile};
use crate::local::{Tree, Watchers};
use crate::{Op, SessionId, Store, StoreError, Watch, Znode};

/// Kafka and Klamm both pass over plain files in a log directory.
const FILE_NAME: &str = "klamm-metadata.redb";

pub struct EmbeddedStore {
    path: PathBuf,
    session: SessionId,
    /// `None` once closed.
    served: Arc<Mutex<Option<OpenTree>>>,
    /// Held for the whole of a multi, so that reads never wait for the disk.
    file: Arc<tokio::sync::Mutex<TreeFile>>,
}

struct OpenTree {
    tree: Tree,
    watchers: Watchers,
}

fn lock(served: &Mutex<Option<OpenTree>>) -> Result<MappedMutexGuard<'_, OpenTree>, StoreError> {
    MutexGuard::try_map(served.lock(), Option::as_mut).map_err(|_| StoreError::Closed)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    let finished = spawn_blocking(work).await;
    finished.map_err(|error| StoreError::Unavailable(error.to_string()))?
}

/// The file in whichever directory has it, so that `log.dirs` may be reordered.
fn locate(log_dirs: &[PathBuf]) -> Result<PathBuf, StoreError> {
    let mut candidates = log_dirs.iter().map(|dir| dir.join(FILE_NAME));
    let existing: Vec<_> = candidates.clone().filter(|path| path.exists()).collect();
    match existing.as_slice() {
        [] => candidates.next().ok_or_else(|| StoreError::Unusable("log.dirs is empty".into())),
        [path] => Ok(path.clone()),
        [first, second, ..] => Err(StoreError::Unusable(format!(
            "both {first:?} and {second:?} hold a broker's metadata: check log.dirs"
        ))),
    }
}

impl EmbeddedStore {
    /// Reads the tree. A missing file is an empty tree, and is created by the first write.
    pub async fn open(log_dirs: &[PathBuf]) -> Result<Self, StoreError> {
        Self::open_with(log_dirs, Access::Exclusive).await
    }

    /// For reading the tree as it is now, even while a broker has the store open.
    pub async fn open_copy(log_dirs: &[PathBuf]) -> Result<Self, StoreError> {
        Self::open_with(log_dirs, Access::Copy).await
    }

    async fn open_with(log_dirs: &[PathBuf], access: Access) -> Result<Self, StoreError> {
        let log_dirs = log_dirs.to_vec();
        blocking(move || {
            let path = locate(&log_dirs)?;
            let (file, tree) = TreeFile::open(path.clone(), access)?;
            Ok(Self {
                path,
                session: SessionId(tree.zxid),
                served: Arc::new(Mutex::new(Some(OpenTree {
                    tree,
                    watchers: Watchers::default(),
                }))),
                file: Arc::new(tokio::sync::Mutex::new(file)),
            })
        })
        .await
    }
}

impl fmt::Display for EmbeddedStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the embedded store {:?}", self.path)
    }
}

#[async_trait]
impl Store for EmbeddedStore {
    async fn read(&self, paths: &[String]) -> Result<Vec<Option<Znode>>, StoreError> {
        Ok(lock(&self.served)?.tree.read(paths))
    }

    async fn list(&self, paths: &[String]) -> Result<Vec<Vec<String>>, StoreError> {
        Ok(lock(&self.served)?.tree.list(paths))
    }

    async fn multi(&self, ops: &[Op]) -> Result<(), StoreError> {
        let mut file = Arc::clone(&self.file).lock_owned().await;
        let (served, session, ops) = (Arc::clone(&self.served), self.session, ops.to_vec());
        // Runs to its end even if the caller gives up, so that the tree in memory and the file stay
        // equal.
        blocking(move || {
            let before = lock(&served)?.tree.clone();
            let after = before.after(&ops, session)?;
            file.save(&ops, &before, &after)?;
            let mut served = lock(&served)?;
            served.watchers.notify(&ops);
            served.tree = after;
            Ok(())
        })
        .await
    }

    async fn sync(&self) -> Result<(), StoreError> {
        lock(&self.served).map(drop)
    }

    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        Ok(lock(&self.served)?.watchers.add())
    }

    async fn session(&self) -> Result<SessionId, StoreError> {
        lock(&self.served).map(|_| self.session)
    }

    fn session_timeout(&self) -> Duration {
        Duration::ZERO
    }

    async fn close(&self) {
        let mut file = Arc::clone(&self.file).lock_owned().await;
        self.served.lock().take();
        spawn_blocking(move || file.close()).await.ok();
    }
}
