//! What the cluster's metadata says of a partition.

use std::time::Duration;

use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch};

/// The partition's stored state and its settings.
#[derive(Clone, Debug)]
pub struct PartitionMetadata<Version> {
    pub replicas: Vec<AssignedReplica>,
    pub leader: Option<BrokerId>,
    pub leader_epoch: LeaderEpoch,
    pub isr: Vec<BrokerId>,
    /// Rises with every write of the leader or the ISR to the store.
    pub version: Version,
    /// `min.insync.replicas`, capped at the number of replicas.
    pub min_isr: usize,
    /// `replica.lag.time.max.ms`.
    pub max_lag: Duration,
    /// The incarnation of this broker that the controller has admitted.
    pub incarnation: Incarnation,
}

/// One of the partition's replicas, and the state of its broker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AssignedReplica {
    pub id: BrokerId,
    pub is_registered: bool,
    /// The broker's incarnation, if the replica may be in the ISR: the broker is admitted and not
    /// stopping, and the replica's log directory is online.
    pub candidate: Option<Incarnation>,
}
