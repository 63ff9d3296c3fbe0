//! Starts replication on a broker, and stops it so that the next start finds nothing to recover.

use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_config::BrokerConfig;
use klamm_log::LogError;
use klamm_metadata::{ClusterImage, Membership, MetadataError, Registration};
use klamm_protocol::BrokerId;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::host::{Environment, Host};
use crate::load::load;
use crate::reconcile::Reconciler;
use crate::{Observer, Replicas, upkeep};

/// How long a stopping broker waits for the controller to move its leadership.
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(15);
/// How long it waits to tell the store that it has gone. Otherwise its session times out.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Serving,
    HandingOver,
    Stopped,
}

/// A broker's replicas, its registration, and the tasks that tend them. Dropping it is a crash.
pub struct Replication {
    replicas: Arc<Replicas>,
    membership: Arc<Membership>,
    phase: watch::Sender<Phase>,
    reconciler: JoinSet<()>,
    upkeep: JoinSet<()>,
}

impl Replication {
    /// Recovers the logs, and only then registers the broker.
    pub async fn start(
        id: BrokerId,
        config: &BrokerConfig,
        environment: Environment,
        observer: impl Observer,
    ) -> Result<Self, ServiceError> {
        let host = Arc::new(Host::new(id, config, environment));
        let image = host.cluster.image();
        host.reconfigure(&image);
        let replicas = Arc::new(Replicas::new(host.clone()));
        let loading = replicas.clone();
        let is_whole = blocking(move || load(&loading, &image)).await?;
        let registration = Registration {
            id,
            rack: config.broker_rack.clone(),
            endpoints: config.advertised_listeners.clone(),
            last_clean_stop: host.dirs.last_clean_stop().filter(|_| is_whole),
        };
        let membership = Arc::new(Membership::join(host.cluster.clone(), registration).await?);
        let (phase, phases) = watch::channel(Phase::Serving);
        let (mut reconciler, mut upkeep) = (JoinSet::new(), JoinSet::new());
        reconciler.spawn(
            Reconciler::new(replicas.clone(), membership.clone(), Box::new(observer)).run(phases),
        );
        upkeep.spawn(upkeep::run(replicas.clone()));
        Ok(Self { replicas, membership, phase, reconciler, upkeep })
    }

    pub fn replicas(&self) -> &Arc<Replicas> {
        &self.replicas
    }

    /// Waits until the controller has admitted this broker, and its replicas have their roles.
    pub async fn admitted(&self) {
        let (id, incarnation) = (self.replicas.host.id, self.membership.incarnation());
        let is_admitted = |image: &Arc<ClusterImage>| {
            image
                .broker(id)
                .is_some_and(|it| it.admitted && Some(it.incarnation) == *incarnation.borrow())
        };
        let _ = self.replicas.applied.subscribe().wait_for(is_admitted).await;
    }

    /// Completes when the last log directory has failed.
    pub async fn out_of_storage(&self) {
        let dirs = &self.replicas.host.dirs;
        let _ = self.replicas.applied.subscribe().wait_for(|_| !dirs.has_online()).await;
    }

    /// Has the controller move this broker's leadership to the others, and waits for that.
    pub async fn hand_over(&self) {
        let host = &self.replicas.host;
        if !host.config().controlled_shutdown_enable || host.cluster.image().brokers().count() <= 1
        {
            return;
        }
        self.phase.send_replace(Phase::HandingOver);
        let mut applied = self.replicas.applied.subscribe();
        let handed_over = applied.wait_for(|image| image.has_handed_over(host.id));
        if tokio::time::timeout(HAND_OVER_TIMEOUT, handed_over).await.is_err() {
            tracing::warn!(
                "The controller has not moved this broker's leadership. Stopping anyway"
            );
        }
    }

    /// Withdraws the registration, and flushes and closes the logs.
    pub async fn stop(mut self) -> Result<(), ServiceError> {
        self.phase.send_replace(Phase::Stopped);
        self.reconciler.join_all().await;
        self.upkeep.shutdown().await;
        let incarnation = *self.membership.incarnation().borrow();
        // A broker that is not registered gets no new work, however long its disks now take.
        let _ = tokio::time::timeout(LEAVE_TIMEOUT, self.membership.leave()).await;
        let _checkpointing = self.replicas.checkpointing.lock().await;
        let (replicas, dirs) = (self.replicas.all(), self.replicas.host.dirs.clone());
        blocking(move || {
            for mut log in replicas.iter().filter_map(|replica| replica.retire()) {
                if let Err(error) = log.close() {
                    tracing::error!(
                        "{} will be recovered at the next start: {error}",
                        log.partition()
                    );
                }
            }
            Ok(dirs.mark_clean_stop(incarnation)?)
        })
        .await
    }
}
