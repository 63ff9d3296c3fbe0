//! What the replicas count, for monitoring.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use klamm_log::{DirState, DirStatus};
use klamm_protocol::{TopicName, TopicPartition};

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Shared by a topic's replicas, so that no total falls when one of them moves away.
#[derive(Default)]
pub struct Traffic {
    /// Appended as leader, and as compressed.
    pub bytes_in: Counter,
    pub records_in: Counter,
    pub bytes_to_consumers: Counter,
    pub bytes_to_followers: Counter,
}

/// The changes that this broker made as leader. A dead broker is dropped by the controller.
#[derive(Default)]
pub struct IsrChanges {
    pub shrinks: Counter,
    pub expansions: Counter,
}

/// How well a partition that this broker leads is replicated.
#[derive(Clone, Copy)]
pub struct IsrHealth {
    pub is_under_replicated: bool,
    pub is_under_min_isr: bool,
}

pub struct ReplicaStatistics {
    pub partition: TopicPartition,
    pub size: u64,
    /// `None` unless this broker leads it.
    pub isr: Option<IsrHealth>,
}

pub struct Statistics {
    pub replicas: Vec<ReplicaStatistics>,
    /// The replicas that belong here, and are damaged or in a directory that has failed.
    pub offline_replicas: usize,
    pub damaged_replicas: usize,
    pub healed_replicas: u64,
    pub scrubbed_bytes: u64,
    pub dirs: Vec<DirStatus>,
    pub traffic: BTreeMap<TopicName, Arc<Traffic>>,
    pub isr_changes: Arc<IsrChanges>,
}
