//! Moves the metadata of a broker that has run alone into the voters' ZooKeeper.
//!
//! A move that is cut short is taken up at the next start. The embedded store is renamed at the end,
//! and never deleted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_config::BrokerConfig;
use klamm_metadata::{Store, begin_import, export_tree, holds_cluster, open_store};
use klamm_store::{EmbeddedStore, ZooKeeperAccess};
use tokio::time::{sleep, timeout};

use crate::result::CliResult;

const STORE_FILE: &str = "klamm-metadata.redb";
/// Beside the store once all but the cluster id is copied. A cluster in ZooKeeper then has it all.
const COPIED_EXTENSION: &str = "copied";
const MOVED_EXTENSION: &str = "moved";
const UNLOCK_TIMEOUT: Duration = Duration::from_secs(30);
const UNLOCK_PAUSE: Duration = Duration::from_millis(10);

pub(in crate::container) fn find_store(log_dirs: &[PathBuf]) -> Option<PathBuf> {
    log_dirs.iter().map(|dir| dir.join(STORE_FILE)).find(|path| path.exists())
}

/// `config` names ZooKeeper. It does nothing if there is no embedded store.
pub(super) async fn move_to_zookeeper(config: &BrokerConfig) -> CliResult {
    let log_dirs = config.log_dirs.clone();
    let Some(path) = blocking(move || find_store(&log_dirs)).await else { return Ok(()) };
    let _lock = lock_dir_of(&path).await?;
    let embedded = EmbeddedStore::open_copy(&config.log_dirs).await?;
    let marker = path.with_extension(COPIED_EXTENSION);
    if holds_cluster(&embedded).await? {
        let zookeeper = open_store(config, ZooKeeperAccess::default()).await?;
        let copied = copy(&embedded, &*zookeeper, &path, marker.clone()).await;
        zookeeper.close().await;
        copied?;
    }
    let moved = path.with_extension(MOVED_EXTENSION);
    tracing::info!(
        "The metadata is now in ZooKeeper. {moved:?} is out of date, and may be deleted"
    );
    let retire = move || {
        fs::rename(&path, moved)?;
        sync_dir_of(&path)?;
        let _ = fs::remove_file(marker);
        io::Result::Ok(())
    };
    Ok(blocking(retire).await?)
}

async fn copy(from: &dyn Store, to: &dyn Store, path: &Path, marker: PathBuf) -> CliResult {
    if !holds_cluster(to).await? {
        let import = begin_import(to, &export_tree(from).await?).await?;
        blocking(move || File::create(&marker).and_then(|_| sync_dir_of(&marker))).await?;
        import.finish(to).await?;
    } else if !blocking(move || marker.exists()).await {
        return Err(format!(
            "{path:?} holds the metadata of this node's topics, and the voters have formed another \
             cluster without it. To keep these topics, empty the other nodes' volumes, remove any \
             klamm-zookeeper directory on this one's, and start this node first"
        )
        .into());
    }
    Ok(())
}

/// Keeps a broker from writing to the store meanwhile. This process's own has stopped, and lets go
/// of the directory as its last tasks end.
async fn lock_dir_of(store: &Path) -> CliResult<File> {
    let path = store.with_file_name(".lock");
    let opening = path.clone();
    let lock = blocking(move || File::options().append(true).create(true).open(opening)).await?;
    let wait = async {
        while lock.try_lock().is_err() {
            sleep(UNLOCK_PAUSE).await;
        }
    };
    timeout(UNLOCK_TIMEOUT, wait).await.map_err(|_| format!("another broker holds {path:?}"))?;
    Ok(lock)
}

fn sync_dir_of(path: &Path) -> io::Result<()> {
    File::open(path.parent().ok_or(io::ErrorKind::NotFound)?)?.sync_all()
}
