//! Starts a broker's parts in order, and stops them in reverse.

use std::sync::Arc;

use fastrand::Rng;
use klamm_blocking::blocking;
use klamm_config::{BrokerConfig, Endpoint, ListenerName};
use klamm_connection::{SecuredNetwork, Tcp};
use klamm_controller::Admin;
use klamm_groups::GroupCoordinator;
use klamm_log::{DirOptions, LogDirs, OsDisk};
use klamm_metadata::{Cluster, MetadataError, open_store, wait_out_kafka};
use klamm_protocol::{BrokerId, SystemClock};
use klamm_replication::{Environment, Replication};
use klamm_security::acl::Authorizer;
use klamm_security::quota::Meters;
use klamm_security::{PeerSecurity, zookeeper_access};
use klamm_store::ZooKeeperAccess;
use klamm_transactions::TransactionCoordinator;
use tokio::task::JoinSet;

use crate::authentication::Authentication;
use crate::coordinators::Coordinators;
use crate::machine::Machine;
use crate::network::{LimitsUpdater, Memory, Ports};
use crate::preset;
use crate::producer_ids::ProducerIdBlocks;
use crate::request_metrics::RequestMetrics;
use crate::services::Services;
use crate::transactions::{LateLeaders, MarkerWriter, Verifier};
use crate::{BrokerError, Gateway};

/// A running broker. Dropping it stops it as a crash would.
pub struct Broker {
    pub(crate) services: Arc<Services>,
    replication: Replication,
    /// The listeners with their connections, and the controller.
    pub(crate) tasks: JoinSet<()>,
}

impl Broker {
    /// Returns once the broker serves. In a cluster it first waits for ZooKeeper.
    pub async fn start(config: BrokerConfig) -> Result<Self, BrokerError> {
        let machine = Machine {
            disk: Arc::new(OsDisk),
            network: Arc::new(Tcp),
            clock: Arc::new(SystemClock),
            store: None,
            rng: Rng::new(),
        };
        Self::start_on(machine, config).await
    }

    pub(crate) async fn start_on(
        mut machine: Machine,
        mut config: BrokerConfig,
    ) -> Result<Self, BrokerError> {
        let (authentication, zookeeper) = secure(&mut machine, &config).await?;
        let ports = Ports::bind(&mut config).await?;
        let (id, environment) = open(machine, &config, zookeeper).await?;
        config.broker_id = Some(id);
        let (config, cluster) = (Arc::new(config), environment.cluster.clone());
        let limits = LimitsUpdater::load(&config, &cluster, id).await?;
        let groups = GroupCoordinator::new(&config, environment.clock.clone(), cluster.rng());
        let groups = Arc::new(groups);
        let producer_ids = Arc::new(ProducerIdBlocks::new(cluster.clone(), id));
        let (leaders, clock) = (Arc::new(LateLeaders::default()), environment.clock.clone());
        let transactions = Arc::new(TransactionCoordinator::new(
            &config,
            clock,
            producer_ids.clone(),
            leaders.clone(),
        ));
        let coordinators = Coordinators {
            config: config.clone(),
            groups: groups.clone(),
            transactions: transactions.clone(),
        };
        let replication = Replication::start(id, &config, environment, coordinators).await?;
        let listeners = ports.listen(&config)?;
        let replicas = replication.replicas().clone();
        let marker_writer = Arc::new(MarkerWriter::new(id, &cluster, &replicas, &groups));
        leaders.connect(marker_writer.clone());

        let mut tasks = JoinSet::new();
        tasks.spawn(klamm_controller::run(cluster.clone(), id, config.clone()));
        replication.admitted().await;
        let services = Arc::new(Services {
            id,
            authentication,
            authorizer: Authorizer::new(&config),
            meters: Meters::new(&config),
            request_metrics: RequestMetrics::new(),
            memory: Memory::new(&config),
            admin: Admin::new(cluster.clone(), config),
            verifier: Verifier::new(id, &cluster, &replicas, &transactions),
            replicas,
            groups,
            transactions,
            marker_writer,
            producer_ids,
            cluster,
        });
        tasks.spawn(preset::apply(&services).await);
        listeners.serve(&services, limits, &mut tasks);
        Ok(Self { services, replication, tasks })
    }

    pub fn id(&self) -> BrokerId {
        self.services.id
    }

    /// Where clients are told to connect, with the real port in place of any 0.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        self.services.config().advertised_listeners.clone()
    }

    /// For the console, whose visitors log in as clients of `listener` do.
    #[doc(hidden)]
    pub fn gateway(&self, listener: ListenerName) -> Gateway {
        Gateway::new(self.services.clone(), listener)
    }

    /// Completes if the broker can no longer do its job.
    pub async fn failed(&self) -> BrokerError {
        self.replication.out_of_storage().await;
        BrokerError::OutOfStorage
    }

    /// Hands over leadership, closes the connections, and leaves the logs flushed.
    pub async fn stop(mut self) -> Result<(), BrokerError> {
        self.replication.hand_over().await;
        self.tasks.shutdown().await;
        Ok(self.replication.stop().await?)
    }
}

/// Reads every key, certificate and password that the settings name, and puts the inter-broker
/// listener's over the machine's network.
async fn secure(
    machine: &mut Machine,
    config: &BrokerConfig,
) -> Result<(Authentication, ZooKeeperAccess), BrokerError> {
    let (config, clock, plain) = (config.clone(), machine.clock.clone(), machine.network.clone());
    let (authentication, zookeeper, network) = blocking(move || {
        let authentication = Authentication::load(&config, clock.clone())?;
        let network = SecuredNetwork { plain, security: PeerSecurity::load(&config)?, clock };
        Ok::<_, BrokerError>((authentication, zookeeper_access(&config)?, network))
    })
    .await?;
    machine.network = Arc::new(network);
    Ok((authentication, zookeeper))
}

/// Opens the log directories and the store, and checks that they and the settings agree on which
/// broker of which cluster this is.
async fn open(
    machine: Machine,
    config: &BrokerConfig,
    zookeeper: ZooKeeperAccess,
) -> Result<(BrokerId, Environment), BrokerError> {
    let Machine { disk, network, clock, store, mut rng } = machine;
    let recovery_threads = config.num_recovery_threads_per_data_dir * config.log_dirs.len();
    let options = DirOptions { recovery_threads, ..DirOptions::new(rng.fork()) };
    let paths = config.log_dirs.clone();
    let dirs = Arc::new(blocking(move || LogDirs::open(disk, &paths, options)).await?);
    let (stored_cluster, stored_id) = dirs.identity().unzip();

    let store = match store {
        Some(store) => store,
        None => open_store(config, zookeeper).await.map_err(MetadataError::from)?,
    };
    wait_out_kafka(&*store).await?;
    let (data_cluster, new_id) = (stored_cluster.as_deref(), config.preset.cluster_id.clone());
    let cluster = Cluster::start_named(store, data_cluster, new_id, clock.clone(), rng).await?;
    if config.authentication().zookeeper_set_acl {
        cluster.claim_acl_znodes().await?;
    }
    let id = match config.broker_id.or(stored_id) {
        Some(id) => id,
        None => cluster.generate_broker_id(config.reserved_broker_max_id).await?,
    };
    let (adopting, image) = (dirs.clone(), cluster.image());
    image.check_stored_settings(config, id)?;
    blocking(move || adopting.adopt(image.cluster_id(), id)).await?;
    klamm_controller::take_over(&cluster).await?;
    Ok((id, Environment { cluster, dirs, network, clock }))
}
