//! Reads the cluster's metadata for the controller's port, which may have no broker beside it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{Cluster, ClusterImage, Store, holds_cluster};
use klamm_protocol::SystemClock;
use klamm_store::{EmbeddedStore, ZooKeeperStore};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::message::Phase;
use super::state::Failure;

const SESSION_TIMEOUT: Duration = Duration::from_secs(6);
/// Between readings, the thread is left to the voters' heartbeats.
const REST: Duration = Duration::from_millis(200);

pub(super) struct Tree {
    log_dirs: Vec<PathBuf>,
    zookeeper: String,
    /// The whole tree is read, so all who wait share the next reading.
    latest: Mutex<Option<Reading>>,
}

struct Reading {
    began: Instant,
    ended: Instant,
    image: Option<Arc<ClusterImage>>,
}

impl Tree {
    pub(super) fn new(log_dirs: Vec<PathBuf>, zookeeper: String) -> Self {
        Self { log_dirs, zookeeper, latest: Mutex::new(None) }
    }

    /// `None` until the first broker has formed the cluster. It waits for ZooKeeper.
    pub(super) async fn image(&self, phase: Phase) -> Result<Option<Arc<ClusterImage>>, Failure> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some(reading) if reading.began > asked => return Ok(reading.image.clone()),
            Some(reading) => sleep_until(reading.ended + REST).await,
            None => {}
        }
        let began = Instant::now();
        let image = self.read(phase).await?;
        *latest = Some(Reading { began, ended: Instant::now(), image: image.clone() });
        Ok(image)
    }

    async fn read(&self, phase: Phase) -> Result<Option<Arc<ClusterImage>>, Failure> {
        let store: Arc<dyn Store> = match phase {
            Phase::Embedded => Arc::new(EmbeddedStore::open_copy(&self.log_dirs).await?),
            _ => Arc::new(ZooKeeperStore::open(&self.zookeeper, SESSION_TIMEOUT)),
        };
        let mut image = None;
        if holds_cluster(&*store).await? {
            let (clock, rng) = (Arc::new(SystemClock), fastrand::Rng::new());
            image = Some(Cluster::start(store.clone(), None, clock, rng).await?.image());
        }
        store.close().await;
        Ok(image)
    }
}
