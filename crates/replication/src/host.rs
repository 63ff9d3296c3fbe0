//! The broker that the replicas live on.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use klamm_config::BrokerConfig;
use klamm_connection::{Network, Peer, PeerError};
use klamm_log::{DirId, LogDirs, LogError};
use klamm_metadata::{Cluster, ClusterImage};
use klamm_protocol::{BrokerId, Clock};
use tokio::sync::{Notify, Semaphore};

use crate::ReplicaError;
use crate::statistics::IsrChanges;
use crate::throttle::Throttle;

/// How many searches by time may run at once. Each may decompress a batch into memory of its own.
const TIME_SEARCHES: usize = 4;

/// Everything outside the process, each behind a seam that a test can replace.
pub struct Environment {
    pub cluster: Cluster,
    pub dirs: Arc<LogDirs>,
    pub network: Arc<dyn Network>,
    pub clock: Arc<dyn Clock>,
}

pub(crate) struct Host {
    pub(crate) id: BrokerId,
    pub(crate) cluster: Cluster,
    pub(crate) dirs: Arc<LogDirs>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) dir_failed: Notify,
    pub(crate) leader_throttle: Throttle,
    pub(crate) follower_throttle: Throttle,
    pub(crate) time_searches: Arc<Semaphore>,
    pub(crate) isr_changes: Arc<IsrChanges>,
    network: Arc<dyn Network>,
    config: ArcSwap<BrokerConfig>,
}

impl Host {
    pub(crate) fn new(id: BrokerId, config: &BrokerConfig, environment: Environment) -> Self {
        let Environment { cluster, dirs, network, clock } = environment;
        let config = ArcSwap::from_pointee(config.clone());
        Self {
            id,
            cluster,
            dirs,
            clock,
            dir_failed: Notify::new(),
            leader_throttle: Throttle::default(),
            follower_throttle: Throttle::default(),
            time_searches: Arc::new(Semaphore::new(TIME_SEARCHES)),
            isr_changes: Arc::default(),
            network,
            config,
        }
    }

    /// The settings in force, dynamic ones included.
    pub(crate) fn config(&self) -> Arc<BrokerConfig> {
        Guard::into_inner(self.config.load())
    }

    /// Takes in the dynamic settings that `image` holds.
    pub(crate) fn reconfigure(&self, image: &ClusterImage) {
        self.config.store(Arc::new(image.configure(&self.config(), Some(self.id))));
    }

    pub(crate) async fn connect(&self, broker: BrokerId) -> Result<Peer, PeerError> {
        let (image, config) = (self.cluster.image(), self.config());
        let endpoint =
            image.broker(broker).and_then(|it| it.endpoint(&config.inter_broker_listener));
        let connecting = async {
            let stream = self.network.connect(endpoint.ok_or(PeerError::NotRegistered)?).await?;
            let mut peer = Peer::new(stream, format!("broker-{}", self.id));
            peer.log_in(self.network.clone()).await?;
            Ok(peer)
        };
        let peer = tokio::time::timeout(config.replica_socket_timeout, connecting).await;
        peer.map_err(|_| PeerError::TimedOut)?
    }

    /// Takes a directory offline if `error` shows that it has failed.
    pub(crate) fn on_log_error(&self, dir: DirId, error: LogError) -> ReplicaError {
        if error.fails_directory() && self.dirs.fail(dir, &error) {
            self.dir_failed.notify_one();
        } else if matches!(error, LogError::Closed) {
            // A truncation that failed half way has closed the log. Its replica goes offline.
            self.dir_failed.notify_one();
        }
        error.into()
    }
}
