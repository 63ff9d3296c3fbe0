//! Why the controller writes a change. It decides what is logged, and what is tried again.

use klamm_protocol::{BrokerId, TopicName, TopicPartition};

use super::leadership::ElectionRisk;

pub(crate) enum Purpose {
    /// Until this applies, the topic's leaders or ISRs may name a broker that is gone.
    Repair(TopicName),
    Election(TopicPartition, BrokerId, ElectionRisk),
    /// Finishes some or all of the topic's reassignments.
    Reassignment(TopicName),
    /// Undoes a tool's write to an internal topic.
    AddedPartitions(TopicName),
    /// Adds replicas to these partitions of an internal topic.
    MoreReplicas(TopicName, Vec<i32>),
    /// Sets an internal topic's min ISR. `None` follows the brokers' setting.
    MinIsr(TopicName, Option<usize>),
    Housekeeping,
}
