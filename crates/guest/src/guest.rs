//! This broker as a guest: what it answers Kafka's controller, and what it keeps doing meanwhile.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{Change, ClusterImage, Phase};
use klamm_node::Node;
use klamm_protocol::messages::{
    ControlledShutdownRequest, LeaderAndIsrRequest, LeaderAndIsrResponse, StopReplicaRequest,
    StopReplicaResponse, UpdateMetadataRequest, UpdateMetadataResponse,
};
use klamm_protocol::{BrokerId, ErrorCode, Incarnation, PartitionId, TopicName};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{debug, info, warn};

use crate::notes::{self, FormerReplicas};
use crate::starting_kafka::StartingKafka;
use crate::{control, release};

const CONTROLLED_SHUTDOWN_INTERVAL: Duration = Duration::from_millis(250);
/// How long StopReplica waits for the logs to go. Kafka's controller gives up after 30 seconds.
const DELETION_TIMEOUT: Duration = Duration::from_secs(20);
const TRIM_INTERVAL: Duration = Duration::from_secs(600);

pub struct Guest {
    node: Arc<Node>,
    /// The incarnation of this broker that Kafka's controller last sent a request to.
    addressed: watch::Sender<Option<Incarnation>>,
    /// The replicas that Kafka's controller has ever been told are offline.
    reported_offline: Mutex<BTreeSet<PartitionId>>,
    starting_kafka: StartingKafka,
}

/// The requests of Kafka's controller.
impl Guest {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            addressed: watch::Sender::default(),
            reported_offline: Mutex::default(),
            starting_kafka: StartingKafka::new(&node.cluster.image()),
            node,
        }
    }

    /// Kafka's brokers that are registered, and that clients are not told of yet.
    pub fn starting_kafka_brokers(&self, image: &ClusterImage) -> Vec<BrokerId> {
        self.starting_kafka.brokers(image).iter().map(|broker| broker.id).collect()
    }

    pub fn update_metadata(&self, request: &UpdateMetadataRequest) -> UpdateMetadataResponse {
        let refusal = self.accept(request.controller_epoch, request.broker_epoch).err();
        UpdateMetadataResponse { error_code: refusal.map_or(0, |code| code.code()) }
    }

    /// The roles come from the image. The reply only says which replicas are offline.
    pub fn leader_and_isr(&self, request: &LeaderAndIsrRequest) -> LeaderAndIsrResponse {
        if let Err(code) = self.accept(request.controller_epoch, request.broker_epoch) {
            return LeaderAndIsrResponse::default().with_error_code(code.code());
        }
        let offline = self.offline_replicas(&self.node.cluster.image());
        let mut reported = self.reported_offline.lock();
        reported.extend(&offline);
        control::offline_replicas_reply(&offline, &reported)
    }

    /// Answers once the logs of the topics that are being deleted are gone. If that takes long, as
    /// with an offline directory, a topic gets an error, and Kafka keeps it until this broker restarts.
    /// After a success, Kafka could be started here on a log that it would never delete.
    pub async fn stop_replica(&self, request: StopReplicaRequest) -> StopReplicaResponse {
        if let Err(code) = self.accept(request.controller_epoch, request.broker_epoch) {
            return StopReplicaResponse::default().with_error_code(code.code());
        }
        let deleted = control::deleted_topics(&request);
        if !deleted.is_empty() {
            self.create_tombstones(&deleted).await;
        }
        let (cluster, own) = (&self.node.cluster, self.node.id);
        let unfinished_in = |image: &ClusterImage| {
            let is_left = |name: &&TopicName| notes::is_being_deleted_on(image, name, own);
            BTreeSet::from_iter(deleted.iter().filter(is_left))
        };
        let are_gone = |image: &ClusterImage| unfinished_in(image).is_empty();
        timeout(DELETION_TIMEOUT, cluster.wait_for(are_gone)).await.ok();
        let unfinished = unfinished_in(&cluster.image());
        if !unfinished.is_empty() {
            warn!(
                "This broker may still have logs of {unfinished:?}, so Kafka's controller finishes \
                 their deletion only when this broker next starts"
            );
        }
        control::stop_replica_reply(request, |name| unfinished.contains(name))
    }

    /// Refuses a request to an earlier run of this broker, or from a deposed controller. A later epoch
    /// than the image has is taken, since the image may lag.
    fn accept(&self, controller_epoch: i32, broker_epoch: i64) -> Result<(), ErrorCode> {
        let image = self.node.cluster.image();
        let own = image.broker(self.node.id).map(|broker| broker.incarnation);
        let addressed = Incarnation(broker_epoch);
        if Some(addressed) < own {
            return Err(ErrorCode::StaleBrokerEpoch);
        }
        if controller_epoch < image.controller_epoch() {
            return Err(ErrorCode::StaleControllerEpoch);
        }
        self.addressed.send_if_modified(|last| last.replace(addressed) != Some(addressed));
        Ok(())
    }

    async fn create_tombstones(&self, names: &BTreeSet<TopicName>) {
        while let Ok(image) = self.node.cluster.sync().await {
            let changes = notes::tombstones(&image, names);
            if changes.is_empty() {
                return;
            }
            self.write(&image, &changes).await;
        }
    }

    fn offline_replicas(&self, image: &ClusterImage) -> BTreeSet<PartitionId> {
        let offline = image.broker(self.node.id).into_iter().flat_map(|own| own.offline());
        offline.copied().filter(|partition| image.has_partition(*partition)).collect()
    }
}

/// What a guest does of its own accord.
impl Guest {
    /// Never returns. In a cluster that Kafka cannot return to, it only waits.
    pub async fn run(self: Arc<Self>) {
        self.node.cluster.wait_for(|image| image.phase() != Phase::Finished).await;
        tokio::select! {
            biased;
            never = self.admit_when_addressed() => match never {},
            never = self.keep_notes() => match never {},
            never = self.report_offline_replicas() => match never {},
            never = release::keep_noting_oldest(&self.node) => match never {},
            never = self.starting_kafka.keep_asking(&self.node) => match never {},
            never = self.trim_notifications() => match never {},
        }
    }

    /// For a broker that is stopping. Kafka's controller does not read that from the tree, and a
    /// new one has not been told, so the request is repeated.
    pub async fn request_controlled_shutdown(&self) -> Infallible {
        let Node { id, cluster, peers, .. } = &*self.node;
        loop {
            let image = cluster.image();
            let controller = image.controller().and_then(|id| image.kafka_broker(id));
            if let Some((controller, own)) = controller.zip(image.broker(*id)) {
                let request = ControlledShutdownRequest {
                    broker_id: (*id).into(),
                    broker_epoch: own.incarnation.0,
                };
                let replaced = cluster.wait_for(|it| it.controller() != Some(controller.id));
                tokio::select! {
                    biased;
                    reply = peers.call(controller.id, &request, 3..=3) => {
                        debug!("Kafka's controller answers ControlledShutdown with {reply:?}");
                    }
                    _ = replaced => {}
                }
            }
            sleep(CONTROLLED_SHUTDOWN_INTERVAL).await;
        }
    }

    /// Kafka's controller addresses an incarnation only after it has dealt with the one before.
    async fn admit_when_addressed(&self) -> Infallible {
        let (mut images, mut addressed) = (self.node.cluster.watch(), self.addressed.subscribe());
        loop {
            let image = images.borrow_and_update().clone();
            let incarnation = *addressed.borrow_and_update();
            if let Some(own) = image.broker(self.node.id)
                && own.awaits_admission
                && Some(own.incarnation) == incarnation
            {
                if self.write(&image, &[Change::admit(&image, own)]).await {
                    info!("Broker {} is a guest of Kafka's controller", own.id);
                }
                continue;
            }
            tokio::select! {
                biased;
                _ = images.changed() => {}
                _ = addressed.changed() => {}
            }
        }
    }

    /// Every guest does this, so that none depends on another. Of equal writes, one applies.
    async fn keep_notes(&self) -> Infallible {
        let cluster = &self.node.cluster;
        let (mut older, mut former) = (cluster.image(), FormerReplicas::default());
        loop {
            let image = cluster.image();
            let mut changes = Vec::new();
            if image.phase() == Phase::Guest {
                changes = notes::of_topics(&image);
                changes.extend(former.changes(&image, &older));
                // A broker of release 0.1.0 looks like Kafka's for a moment, but Klamm then controls.
                if image.controller().is_some_and(|id| image.kafka_broker(id).is_some()) {
                    changes.extend(Change::drop_admissions_of_kafka(&image));
                }
            }
            if changes.is_empty() {
                cluster.wait_for(|latest| !std::ptr::eq(latest, &*image)).await;
            } else {
                self.write(&image, &changes).await;
            }
            older = image;
        }
    }

    /// The notification makes Kafka's controller send LeaderAndIsr, whose reply tells the rest.
    async fn report_offline_replicas(&self) -> Infallible {
        let mut notified = BTreeSet::new();
        loop {
            let has_news = |image: &ClusterImage| {
                image.phase() == Phase::Guest && self.offline_replicas(image) != notified
            };
            let image = self.node.cluster.wait_for(has_news).await;
            if self.write(&image, &[Change::notify_of_log_dirs(self.node.id)]).await {
                notified = self.offline_replicas(&image);
            }
        }
    }

    async fn trim_notifications(&self) -> Infallible {
        let cluster = &self.node.cluster;
        loop {
            sleep(TRIM_INTERVAL).await;
            if cluster.image().controller() == Some(self.node.id)
                && let Err(error) = cluster.trim_notifications().await
            {
                warn!("Cannot delete old notifications for Kafka's brokers: {error}");
            }
        }
    }

    async fn write(&self, image: &ClusterImage, changes: &[Change]) -> bool {
        notes::write(&self.node.cluster, image, changes).await
    }
}
