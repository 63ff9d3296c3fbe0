//! Writes markers: to the partitions that this broker leads, and by WriteTxnMarkers to the rest.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::join_all;
use kafka_protocol::messages::write_txn_markers_request::{
    WritableTxnMarker, WritableTxnMarkerTopic,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use klamm_groups::GroupCoordinator;
use klamm_metadata::{Cluster, ClusterImage};
use klamm_protocol::records::{Marker, TxnOutcome, TxnProtocol, ValidBatch};
use klamm_protocol::{BrokerId, ErrorCode, Timestamp, TopicName, TopicPartition};
use klamm_replication::{Replica, Replicas, TopicKey, TxnCheck};
use klamm_transactions::{Leaders, Location, Markers, Outcomes, Producer, by_topic};
use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout};

use super::courier::{Courier, Errand};
use super::leader_of;

/// How long a marker waits for its replicas, before its coordinator is told to write it again.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);

/// How long the store is given to confirm that a partition is gone.
const SYNC_TIMEOUT: Duration = Duration::from_secs(2);

/// Marks a marker as v2, with an empty tagged field. WriteTxnMarkers v1 has no field for that.
const V2_TAG: i32 = 100;

pub(crate) struct MarkerWriter {
    id: BrokerId,
    cluster: Cluster,
    replicas: Arc<Replicas>,
    groups: Arc<GroupCoordinator>,
    courier: Courier<WritableTxnMarker>,
}

impl MarkerWriter {
    pub(crate) fn new(
        id: BrokerId,
        cluster: &Cluster,
        replicas: &Arc<Replicas>,
        groups: &Arc<GroupCoordinator>,
    ) -> Self {
        let (cluster, replicas, groups) = (cluster.clone(), replicas.clone(), groups.clone());
        Self { id, cluster, courier: Courier::new(replicas.clone()), replicas, groups }
    }

    /// Appends markers to partitions that this broker leads, and waits until they are committed.
    pub(crate) async fn write_here(&self, markers: &Markers) -> Outcomes {
        if markers.producer.id.0 < 0 || markers.producer.epoch.0 < 0 {
            return vec![Err(ErrorCode::InvalidRequest); markers.partitions.len()];
        }
        let deadline = Instant::now() + COMMIT_TIMEOUT;
        let writes = markers.partitions.iter().map(|TopicPartition { topic, partition }| async {
            let replica = self.replicas.get(&TopicKey::Name(topic.clone()), *partition);
            let replica = replica.map_err(|error| error.code())?;
            if &**topic == TopicName::CONSUMER_OFFSETS {
                return self.write_for_groups(&replica, markers).await;
            }
            let Markers { producer: Producer { id, epoch }, marker, protocol, .. } = *markers;
            let written = replica.write_marker((id, epoch), marker, protocol, deadline);
            written.await.map_err(|error| error.code())
        });
        join_all(writes).await
    }

    /// The group coordinator must apply the marker in the order that it is appended in.
    async fn write_for_groups(
        &self,
        replica: &Replica,
        markers: &Markers,
    ) -> Result<(), ErrorCode> {
        let Markers { producer: Producer { id, epoch }, marker, protocol, .. } = *markers;
        let batch = ValidBatch::marker(id, epoch, marker, Timestamp::NONE);
        let check = || {
            replica.check(&TxnCheck::Marker(protocol), batch.header()).map_err(|error| error.code())
        };
        let written =
            self.groups.write_marker(replica.partition().partition, id, epoch, marker, &check);
        written.await.map_err(|code| match code {
            ErrorCode::NotCoordinator
            | ErrorCode::CoordinatorLoadInProgress
            | ErrorCode::CoordinatorNotAvailable => ErrorCode::NotLeaderOrFollower,
            other => other,
        })
    }

    async fn write_to(&self, leader: BrokerId, markers: &Markers) -> Outcomes {
        if leader == self.id {
            return self.write_here(markers).await;
        }
        // While it leads any of them, a second copy could overtake this one.
        let deposed = self.cluster.wait_for(|image| {
            markers.partitions.iter().all(|partition| leader_of(image, partition) != Some(leader))
        });
        self.courier.send(leader, to_wire(markers), markers.partitions.len(), deposed).await
    }

    async fn locate(&self, partitions: &[TopicPartition]) -> Vec<Location> {
        let image = self.cluster.image();
        let mut synced = None;
        if partitions.iter().any(|partition| image.partition(partition).is_none()) {
            // A lagging image makes a live partition look gone, and its transaction would hang.
            synced = timeout(SYNC_TIMEOUT, self.cluster.sync()).await.ok().and_then(Result::ok);
        }
        let locate = |partition| match (leader_of(&image, partition), &synced) {
            (Some(leader), _) => Location::At(leader),
            (None, Some(synced)) if is_gone(synced, partition) => Location::Deleted,
            (None, _) => Location::Unavailable,
        };
        partitions.iter().map(locate).collect()
    }
}

fn is_gone(image: &ClusterImage, TopicPartition { topic, partition }: &TopicPartition) -> bool {
    match image.topic(topic) {
        Some(namesake) => namesake.partition(*partition).is_none(),
        None => !image.is_name_taken(topic),
    }
}

/// The coordinator's way to the leaders. It is made before the replicas, which give it its shards.
#[derive(Default)]
pub(crate) struct LateLeaders(SetOnce<Arc<MarkerWriter>>);

impl LateLeaders {
    pub(crate) fn connect(&self, writer: Arc<MarkerWriter>) {
        drop(self.0.set(writer));
    }
}

#[async_trait]
impl Leaders for LateLeaders {
    async fn locate(&self, partitions: &[TopicPartition]) -> Vec<Location> {
        self.0.wait().await.locate(partitions).await
    }

    async fn write(&self, leader: BrokerId, markers: &Markers) -> Outcomes {
        self.0.wait().await.write_to(leader, markers).await
    }
}

fn to_wire(markers: &Markers) -> WritableTxnMarker {
    let topics = by_topic(&markers.partitions).into_iter().map(|(topic, partitions)| {
        WritableTxnMarkerTopic::default().with_name(topic.into()).with_partition_indexes(partitions)
    });
    let tags = (markers.protocol == TxnProtocol::V2).then_some((V2_TAG, Bytes::new()));
    WritableTxnMarker::default()
        .with_producer_id(markers.producer.id.0.into())
        .with_producer_epoch(markers.producer.epoch.0)
        .with_transaction_result(markers.marker.outcome == TxnOutcome::Commit)
        .with_coordinator_epoch(markers.marker.coordinator_epoch)
        .with_topics(topics.collect())
        .with_unknown_tagged_fields(tags.into_iter().collect())
}

pub(crate) fn markers_from_wire(marker: &WritableTxnMarker) -> Markers {
    let partitions = marker.topics.iter().flat_map(|topic| {
        let name = TopicName::from(&topic.name);
        topic.partition_indexes.iter().map(move |&index| TopicPartition::new(name.clone(), index))
    });
    let outcome = if marker.transaction_result { TxnOutcome::Commit } else { TxnOutcome::Abort };
    let is_v2 = marker.unknown_tagged_fields.contains_key(&V2_TAG);
    Markers {
        producer: Producer::from_wire(marker.producer_id.0, marker.producer_epoch),
        marker: Marker { outcome, coordinator_epoch: marker.coordinator_epoch },
        protocol: if is_v2 { TxnProtocol::V2 } else { TxnProtocol::Classic },
        partitions: partitions.collect(),
    }
}

impl Errand for WritableTxnMarker {
    type Request = WriteTxnMarkersRequest;
    const VERSION: i16 = 1;

    fn request(markers: Vec<Self>) -> WriteTxnMarkersRequest {
        WriteTxnMarkersRequest::default().with_markers(markers)
    }

    fn codes(response: WriteTxnMarkersResponse) -> Vec<Vec<i16>> {
        let codes = response.markers.iter().map(|marker| {
            marker.topics.iter().flat_map(|it| &it.partitions).map(|it| it.error_code).collect()
        });
        codes.collect()
    }
}
