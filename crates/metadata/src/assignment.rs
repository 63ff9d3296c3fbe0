//! The brokers that a partition is assigned to.

use klamm_protocol::BrokerId;

/// One partition's entry in its topic's znode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    pub replicas: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
}

impl Assignment {
    /// The replicas once any reassignment in progress is over.
    pub fn target(&self) -> Vec<BrokerId> {
        self.replicas.iter().copied().filter(|id| !self.removing.contains(id)).collect()
    }
}

impl From<Vec<BrokerId>> for Assignment {
    fn from(replicas: Vec<BrokerId>) -> Self {
        Self { replicas, ..Self::default() }
    }
}
