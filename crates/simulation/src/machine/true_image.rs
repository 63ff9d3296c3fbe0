//! What the store holds, from a mirror that no fault of the network reaches.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use klamm_metadata::{Cluster, ClusterImage, Store};

use super::time::WallClock;

/// Clones share one image, which is never more than a tick behind the store.
#[derive(Clone, Default)]
pub(crate) struct TrueImage(Arc<Mutex<Arc<ClusterImage>>>);

impl TrueImage {
    pub(crate) fn get(&self) -> Arc<ClusterImage> {
        self.0.lock().expect("a panic ends the run").clone()
    }

    /// Mirrors `store` from now on, in a task of the current process.
    pub(crate) async fn follow(self, store: Arc<dyn Store>) {
        let started = Cluster::start(store, None, Arc::new(WallClock), Rng::new()).await;
        let cluster = started.expect("the store is whole");
        tokio::spawn(async move {
            let mut images = cluster.watch();
            loop {
                *self.0.lock().expect("a panic ends the run") = images.borrow_and_update().clone();
                images.changed().await.expect("the cluster lives");
            }
        });
    }
}
