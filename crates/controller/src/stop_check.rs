//! Whether a broker can be stopped without harm to its partitions.

use klamm_config::BrokerConfig;
use klamm_metadata::{ClusterImage, capped_min_isr};
use klamm_protocol::{ApiError, BrokerId, TopicPartition};

use crate::proposal::unknown_broker;

/// A partition that would be left below its min ISR, or with 0 in sync, without a leader.
#[derive(Debug, PartialEq, Eq)]
pub struct AtRisk {
    pub partition: TopicPartition,
    pub left_in_sync: usize,
    pub min_isr: usize,
}

/// Looks at the partitions that `id` has a replica of. The `silent` brokers are still registered,
/// and are taken for dead.
pub fn at_risk_without(
    image: &ClusterImage,
    settings: &BrokerConfig,
    id: BrokerId,
    silent: &[BrokerId],
) -> Result<Vec<AtRisk>, ApiError> {
    if !image.knows_broker(id) {
        return Err(unknown_broker(id));
    }
    let mut at_risk = Vec::new();
    for topic in image.topics() {
        let min_isr = topic.effective_config(settings).min_insync_replicas;
        for partition in topic.partitions.iter().filter(|it| it.replicas.contains(&id)) {
            let stays = |other: &&BrokerId| {
                let is_running = image
                    .broker(**other)
                    .is_some_and(|it| it.is_candidate(topic.id, partition.index));
                **other != id && is_running && !silent.contains(other)
            };
            let left_in_sync =
                partition.state.iter().flat_map(|state| &state.isr).filter(stays).count();
            let min_isr = capped_min_isr(min_isr, partition.replicas.len());
            if left_in_sync < min_isr {
                let partition = TopicPartition::new(topic.name.clone(), partition.index);
                at_risk.push(AtRisk { partition, left_in_sync, min_isr });
            }
        }
    }
    Ok(at_risk)
}
