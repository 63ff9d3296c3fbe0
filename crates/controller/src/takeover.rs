//! Makes a tree that Kafka has run on fit for Klamm's controller.

use std::collections::BTreeMap;

use klamm_metadata::{
    Change, Cluster, ClusterImage, MetadataError, PendingWork, Phase, Takeover, Term,
};
use klamm_protocol::{BrokerId, TopicPartition};
use tracing::{info, warn};

use crate::decide::reassignment;

/// Does nothing unless Kafka has run since Klamm last did, and has no broker registered now. Any
/// number of brokers may do it at once, and one that is cut short is finished by the next.
pub async fn take_over(cluster: &Cluster) -> Result<(), MetadataError> {
    take_over_while(cluster, |image| image.phase() != Phase::Guest).await
}

/// Goes on even if a Kafka broker registers, since Kafka can have no controller during this term.
pub(crate) async fn take_over_as_controller(
    cluster: &Cluster,
    term: Term,
) -> Result<(), MetadataError> {
    take_over_while(cluster, |image| image.term() == Some(term)).await
}

async fn take_over_while(
    cluster: &Cluster,
    kafka_has_no_controller: impl Fn(&ClusterImage) -> bool,
) -> Result<(), MetadataError> {
    while let Some(takeover) = Takeover::pending(cluster).await? {
        let image = cluster.sync().await?;
        if !kafka_has_no_controller(&image) {
            return Ok(());
        }
        // A log without an id is known by its topic's name, but only if the topic is listed.
        let new_id = || cluster.new_topic_id().for_adoption();
        let nameless =
            image.pending_work().filter(|(_, pending_work)| *pending_work == PendingWork::NeedsId);
        let mut changes: Vec<_> =
            nameless.map(|(name, _)| Change::repair_id(&image, name, new_id)).collect();
        if changes.is_empty() {
            changes = begin_reassignments(&image, takeover.requested_moves());
        }
        if !changes.is_empty() {
            takeover.prepare(&image, changes).await?;
        } else if takeover.finish(&image).await? {
            info!(
                "Took the cluster over from Kafka. The features that Kafka 3 lacks stay \
                 off until `klamm migrate finish` turns them on, which ends the way back"
            );
        }
    }
    cluster.sync().await.map(drop)
}

/// Kafka may have stopped before it wrote a request of an old tool's into the topics' znodes.
fn begin_reassignments(
    image: &ClusterImage,
    moves: &[(TopicPartition, Vec<BrokerId>)],
) -> Vec<Change> {
    let mut topics = BTreeMap::new();
    for (name, target) in moves {
        let topic = image.topic(&name.topic).filter(|it| it.partition(name.partition).is_some());
        let Some(topic) = topic.filter(|_| !target.is_empty()) else {
            warn!("Dropping the request to move {:?}, which cannot be met", name.to_string());
            continue;
        };
        let (_, all) = topics.entry(&topic.name).or_insert_with(|| (topic, topic.assignments()));
        let assignment = &mut all[name.partition as usize];
        *assignment = reassignment::begin(assignment, target);
    }
    let changed = topics.into_values().filter(|(topic, all)| *all != topic.assignments());
    changed.map(|(topic, all)| Change::assign(image, topic, &all)).collect()
}
