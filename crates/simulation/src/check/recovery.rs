//! Once the faults stop, the cluster recovers with no help but the restart of brokers that are down,
//! and of some that have met a disk fault. Every partition has a leader, a full ISR and no open transaction, every
//! reassignment and deletion ends, and no log is missing, unreadable or left over. The audit then
//! commits transactions, writes to each partition, and reads it.
//!
//! Holds under any fault, within the budget.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_metadata::ClusterImage;

use super::checker::{Verdict, require};
use crate::event::describe;
use crate::machine::Node;

/// Longer than the longest timeout that no setting shortens.
pub(crate) const RECOVERY_TIMEOUT: Duration = Duration::from_secs(45);

/// Names what is still amiss.
pub(crate) fn health(image: &ClusterImage, nodes: &[Node]) -> Verdict {
    for node in nodes {
        let id = node.id;
        let is_admitted = image.broker(id).is_some_and(|broker| broker.admitted);
        require!(node.is_healthy() && is_admitted, "broker {id} does not serve");
        require!(image.deletions_awaiting(id).count() == 0, "broker {id} ends no deletion");
    }
    require!(image.pending_work().count() == 0, "{:?} waits", image.pending_work().next());
    require!(image.balance().is_none_or(|it| it.state.has_ended()), "a balance does not end");
    for topic in image.topics() {
        for partition in &topic.partitions {
            let in_sync = partition.state.as_ref().map_or(0, |state| state.isr.len());
            require!(
                in_sync == partition.replicas.len() && !partition.is_being_reassigned(),
                "{}-{} {}",
                topic.name,
                partition.index,
                describe(partition)
            );
        }
    }
    logs_end_alike(image, nodes)
}

fn logs_end_alike(image: &ClusterImage, nodes: &[Node]) -> Verdict {
    let mut ends = BTreeMap::new();
    for node in nodes {
        let id = node.id;
        if let Some(partition) = node.unreadable_log() {
            return Err(format!("broker {id} cannot read all of {partition}"));
        }
        let partitions = image.topics().flat_map(|topic| &topic.partitions);
        let assigned = partitions.filter(|it| it.replicas.contains(&id)).count();
        require!(node.logs().count() >= assigned, "broker {id} lacks one of its {assigned} logs");
        for (partition, view) in node.logs() {
            let stored =
                image.topic_by_id(partition.id).and_then(|it| it.partition(partition.index));
            let is_assigned = stored.is_some_and(|stored| stored.replicas.contains(&id));
            require!(is_assigned, "broker {id} keeps a log of {partition} that is not its own");
            let end = *ends.entry(partition).or_insert(view.end_offset);
            require!(
                (view.end_offset, view.bounds.last_stable_offset) == (end, end),
                "{partition} ends at {end}, but on broker {id} at {} with {:?}",
                view.end_offset,
                view.bounds
            );
        }
    }
    Ok(())
}
