//! Tells whether Kafka has run on the tree, and drops what that makes stale.
//!
//! Kafka's controller creates `/feature` whenever it is missing, and Klamm's restores it when it
//! yields. A takeover ends by deleting it, so the znode means that Kafka has had control since, unless
//! it is the one that locks Kafka out.
//!
//! Klamm's controller decides nothing while a takeover is pending. Each write of a takeover checks
//! that it still is pending, and that Kafka has not been elected again, so a slow broker undoes nothing.

use klamm_protocol::{BrokerId, TopicPartition};
use klamm_store::{Op, until_answered};
use tracing::warn;

use crate::write::{Change, check_absent};
use crate::znode::{Path, kafka, klamm, path};
use crate::{Cluster, ClusterImage, MetadataError, Phase};

/// A takeover that was pending when the tree was read.
pub struct Takeover<'a> {
    cluster: &'a Cluster,
    /// The znodes to delete when the takeover ends. It is pending while the first exists.
    to_delete: Vec<&'static str>,
    /// Fails once the features have been written. `/feature` may then exist again, as the lock.
    features_unchanged: Vec<Op>,
    moves: Vec<(TopicPartition, Vec<BrokerId>)>,
    /// What Kafka's controller wrote in `/feature`. [`Cluster::resign`] puts it back.
    kafka_feature_znode: Option<String>,
}

impl<'a> Takeover<'a> {
    pub async fn pending(cluster: &'a Cluster) -> Result<Option<Self>, MetadataError> {
        let store = &*cluster.0.store;
        let to_delete = [path::KAFKA_FEATURES, path::TAKEOVER, path::REASSIGNMENT_REQUEST];
        let paths = to_delete.map(str::to_owned);
        until_answered(|| store.sync()).await?;
        // Read first, so that it is from before the end of any takeover that is seen pending.
        let features = [Path::Features.to_string()];
        let features_unchanged = match &until_answered(|| store.read(&features)).await?[0] {
            Some(znode) => vec![Op::check(Path::Features, Some(znode.stat.version))],
            None => check_absent(&Path::Features).into(),
        };
        let mut found = until_answered(|| store.read(&paths)).await?;
        found[0].take_if(|znode| {
            kafka::FinalizedFeatures::decode(&znode.data) == kafka::FinalizedFeatures::Lock
        });
        if found[0].is_none() && found[1].is_none() {
            return Ok(None);
        }
        let request = found[2].as_ref();
        let moves = match request.map(|it| kafka::ReassignmentRequest::decode(&it.data)) {
            Some(Ok(request)) => request.0,
            Some(Err(reason)) => {
                warn!("Dropping the malformed znode {}: {reason}", path::REASSIGNMENT_REQUEST);
                Vec::new()
            }
            None => Vec::new(),
        };
        let kafka_feature_znode =
            found[0].as_ref().map(|znode| String::from_utf8_lossy(&znode.data).into_owned());
        let to_delete = to_delete.into_iter().zip(&found).filter(|(_, znode)| znode.is_some());
        let to_delete = to_delete.map(|(path, _)| path).collect();
        Ok(Some(Self { cluster, to_delete, features_unchanged, moves, kafka_feature_znode }))
    }

    /// The reassignments in `/admin/reassign_partitions`. The takeover ends by deleting that znode,
    /// since Kafka would otherwise run them again after a rollback.
    pub fn requested_moves(&self) -> &[(TopicPartition, Vec<BrokerId>)] {
        &self.moves
    }

    /// Writes changes unless the takeover has ended. Says whether all of them applied.
    pub async fn prepare(
        &self,
        image: &ClusterImage,
        mut changes: Vec<Change>,
    ) -> Result<bool, MetadataError> {
        for change in &mut changes {
            let is_pending = [Op::check(self.to_delete[0], None)];
            change.ops.splice(0..0, is_pending.into_iter().chain(self.features_unchanged.clone()));
            if image.phase() != Phase::Finished {
                change.ops.push(image.check_no_election());
            }
        }
        let mut all_applied = true;
        for outcome in self.cluster.commit(&changes).await? {
            all_applied &= outcome.has_applied()?;
        }
        Ok(all_applied)
    }

    /// Deletes the znodes that Kafka did not keep up to date: eligible replicas, and the notes on
    /// internal topics. Then turns the features off. Returns whether this call ended the takeover.
    pub async fn finish(&self, image: &ClusterImage) -> Result<bool, MetadataError> {
        let in_use = image.brokers_in_use();
        let updates = image.znodes.paths(..).filter_map(|path| match path {
            Path::Eligibility(..) | Path::Internal(_) => Some(Op::delete(path, None)),
            Path::Admission(id) if in_use.contains(id) => mark_admission(image, *id),
            Path::Admission(_) => Some(Op::delete(path, None)),
            _ => None,
        });
        let updates = updates.map(|op| Change::from(vec![op])).collect();
        let kafka_feature_znode = self.kafka_feature_znode.clone();
        let features = klamm::Features { kafka_feature_znode, ..Default::default() };
        let mut end = vec![image.put(Path::Features, features.encode())];
        end.extend(self.to_delete.iter().map(|path| Op::delete(path, None)));
        Ok(self.prepare(image, updates).await? && self.prepare(image, vec![end.into()]).await?)
    }
}

/// The admission of a guest that is away stays, since only against that can the guest show that its
/// crash has cost no record. If Kafka has run in its place, Kafka has removed what would show that.
fn mark_admission(image: &ClusterImage, id: BrokerId) -> Option<Op> {
    let path = Path::Admission(id);
    let last = image.znodes.get::<klamm::Admission>(&path)?;
    let is_running = image.broker(id).is_some_and(|guest| guest.admitted && !guest.is_kafka());
    if is_running || last.predates_takeover {
        return None;
    }
    let marked = klamm::Admission { predates_takeover: true, ..last.clone() };
    Some(image.put(path, marked.encode()))
}
