//! The znodes under `/klamm` that Klamm's controller would keep for each topic, and Kafka's does not.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_metadata::{Change, Cluster, ClusterImage, PendingWork, WriteOutcome};
use klamm_protocol::{BrokerId, TopicId, TopicName};
use tokio::time::sleep;
use tracing::warn;

/// After a write that has changed nothing.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Keeps each topic's id, and clears away the ids and tombstones of those that Kafka has deleted.
pub(crate) fn of_topics(image: &ClusterImage) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, pending_work) in image.pending_work() {
        if pending_work == PendingWork::IdOutOfDate {
            changes.push(Change::repair_id(image, name, || unreachable!("the topic has an id")));
        } else if let Some(id) = image.deleted_id(name) {
            if !image.is_deletion_requested(name) {
                changes.push(Change::call_off_deletion(image, name, id));
            } else if image.has_kept_id(id) {
                changes.push(Change::drop_kept_id(id));
            }
        }
    }
    // Kafka's controller removes a topic's znodes only once its brokers have deleted their logs.
    for (id, waiting) in image.tombstones_without_znodes() {
        let of_kafka = waiting.iter().filter(|&&broker| image.kafka_broker(broker).is_some());
        changes.extend(of_kafka.map(|&broker| Change::confirm_deletion(id, broker)));
    }
    changes.extend(image.finished_tombstones().map(Change::drop_tombstone));
    changes
}

/// The tombstones that are missing, of the topics that Kafka's controller says it is deleting.
///
/// The request names no id, so it counts only where the tree has the deletion too. The controller
/// lets a reassignment end before it deletes the topic, and that needs the logs.
pub(crate) fn tombstones(image: &ClusterImage, names: &BTreeSet<TopicName>) -> Vec<Change> {
    let is_due = |name: &&TopicName| {
        image.pending_work_of(name) == Some(PendingWork::DeletionRequested)
            && image.topic(name).is_some_and(|topic| {
                !topic.partitions.iter().any(|partition| partition.is_being_reassigned())
            })
    };
    names.iter().filter(is_due).map(|name| Change::create_tombstone(image, name)).collect()
}

/// Whether the broker has yet to confirm that its logs of a deleted topic are gone, or a write of the
/// topic's states that is in flight could still apply.
pub(crate) fn is_being_deleted_on(
    image: &ClusterImage,
    name: &TopicName,
    broker: BrokerId,
) -> bool {
    image.deleted_id(name).is_some_and(|id| {
        image.has_kept_id(id) || image.deletions_awaiting(broker).any(|awaited| awaited == id)
    })
}

/// The brokers that a guest has seen a reassignment take a partition from, until that is noted.
/// Kafka's controller never tells one that is down at the time.
#[derive(Default)]
pub(crate) struct FormerReplicas(BTreeSet<(TopicId, BrokerId)>);

impl FormerReplicas {
    pub(crate) fn changes(&mut self, image: &ClusterImage, older: &ClusterImage) -> Vec<Change> {
        for name in image.topics_changed_since(older) {
            let Some(new) = image.topic(&name) else { continue };
            let Some(old) = older.topic_by_id(new.id) else { continue };
            for partition in new.partitions_changed_since(old) {
                let before = old.partition(partition.index).into_iter().flat_map(|it| &it.replicas);
                let dropped = before.filter(|id| !partition.replicas.contains(id));
                self.0.extend(dropped.map(|&id| (new.id, id)));
            }
        }
        self.0.retain(|&(topic, broker)| {
            image.topic_by_id(topic).is_some()
                && !image.former_replicas(topic).any(|it| it == broker)
        });
        let ready = self.0.iter().filter(|(topic, _)| image.has_kept_id(*topic));
        ready.map(|&(topic, broker)| Change::note_former_replica(topic, broker)).collect()
    }
}

/// Writes what was decided from `image`, and says whether all of it applied. Afterwards the image
/// is newer, or time has passed, so the caller may decide again at once.
pub(crate) async fn write(cluster: &Cluster, image: &ClusterImage, changes: &[Change]) -> bool {
    let outcomes = cluster.commit(changes).await;
    let has_applied =
        outcomes.as_ref().is_ok_and(|all| all.iter().all(|it| *it == WriteOutcome::Applied));
    let is_newer = cluster.sync().await.is_ok_and(|latest| !std::ptr::eq(&*latest, image));
    if !has_applied && !is_newer {
        let first = outcomes.map(|all| all.into_iter().find(|it| *it != WriteOutcome::Applied));
        warn!("A guest's write to ZooKeeper has failed, and is tried again: {first:?}");
        sleep(RETRY_PAUSE).await;
    }
    has_applied
}
