//! This broker, as its parts see it.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use klamm_config::BrokerConfig;
use klamm_metadata::{Cluster, ClusterImage, LastRun, Membership, MetadataError, Registration};
use klamm_peer::{Network, Pool};
use klamm_protocol::{BrokerId, Clock};

use crate::recorder::Recorder;
use crate::supervisor::Supervisor;

pub struct Node {
    pub id: BrokerId,
    pub cluster: Cluster,
    pub clock: Arc<dyn Clock>,
    pub peers: Pool,
    pub supervisor: Supervisor,
    pub recorder: Recorder,
    config: ArcSwap<BrokerConfig>,
}

impl Node {
    pub fn new(
        id: BrokerId,
        config: &BrokerConfig,
        cluster: Cluster,
        network: Arc<dyn Network>,
        clock: Arc<dyn Clock>,
        supervisor: Supervisor,
    ) -> Self {
        let (registry, listener) = (cluster.clone(), config.inter_broker_listener.clone());
        let locate = move |broker| registry.image().broker(broker)?.endpoint(&listener).cloned();
        let peers = Pool::new(network, id, config.replica_socket_timeout, locate);
        let config = ArcSwap::from_pointee(cluster.image().configure(config, Some(id)));
        let recorder = Recorder::new(id, clock.clone());
        Self { id, cluster, clock, peers, supervisor, recorder, config }
    }

    /// The settings in force, dynamic ones included.
    pub fn config(&self) -> Arc<BrokerConfig> {
        Guard::into_inner(self.config.load())
    }

    /// Takes in the dynamic settings that `image` holds.
    pub fn reconfigure(&self, image: &ClusterImage) {
        self.config.store(Arc::new(image.configure(&self.config(), Some(self.id))));
    }

    /// Registers this broker in the cluster, and keeps it registered while the result lives.
    pub async fn join(&self, last_run: LastRun) -> Result<Membership, MetadataError> {
        let config = self.config();
        let registration = Registration {
            id: self.id,
            rack: config.broker_rack.clone(),
            endpoints: config.advertised_listeners.clone(),
            last_run,
        };
        let mut membership = Membership::join(self.cluster.clone(), registration).await?;
        if let Some(task) = membership.take_task() {
            self.supervisor.adopt("registration", task);
        }
        Ok(membership)
    }
}
