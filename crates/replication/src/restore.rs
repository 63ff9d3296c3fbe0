//! What a starting broker's logs have to do with metadata that may be older than they are.

use klamm_log::{LogError, Removal};
use klamm_metadata::ClusterImage;
use klamm_protocol::{BrokerId, LeaderEpoch, PartitionId};

use crate::replicas::Replicas;

impl Replicas {
    /// The leader epoch of the last record of each log that has one.
    pub fn last_epochs(&self) -> Vec<(PartitionId, LeaderEpoch)> {
        let replicas = self.index.all().into_iter();
        let epochs = replicas.filter_map(|replica| {
            Some((replica.id(), replica.with_partition(|partition| partition.log().last_epoch)?))
        });
        epochs.collect()
    }

    /// Sets aside the logs that `image` assigns to other brokers, which the reconciler would delete.
    /// Blocks. It is for the time before replication starts, when no log is in use.
    pub fn set_aside_unassigned(
        &self,
        image: &ClusterImage,
        broker: BrokerId,
    ) -> Result<(), LogError> {
        for replica in self.index.all() {
            let topic = image.topic_by_id(replica.topic_id());
            let partition = topic.and_then(|topic| topic.partition(replica.name().partition));
            if partition.is_none_or(|partition| partition.replicas.contains(&broker)) {
                continue;
            }
            let Ok(Some(log)) = replica.try_retire() else {
                unreachable!("nothing uses a log before replication starts");
            };
            self.index.remove(replica.name());
            tracing::warn!(
                "Setting the log of {} aside. The metadata assigns it to other brokers, but may \
                 be older than the log",
                replica.name()
            );
            self.dirs().remove_one(log, Removal::SetAside)?;
        }
        Ok(())
    }
}
