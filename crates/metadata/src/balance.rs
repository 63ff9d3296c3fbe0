//! The plan of moves that the controller carries out, in `/klamm/balance`.
//!
//! The znode is written when a plan starts, changes its pace and ends. How far each move has come
//! is read from its partition, and the throttle from the plan, so a new controller goes on where
//! the last one stopped and no setting is left to clean up.

use klamm_protocol::{BrokerId, PartitionId, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Balance {
    /// Chosen by whoever starts it, who can then tell it from another's.
    pub id: i64,
    /// For people, as in "drain of broker 3".
    pub purpose: String,
    pub is_automatic: bool,
    pub started: Timestamp,
    pub pace: Pace,
    pub state: BalanceState,
    /// None are kept once it has ended.
    pub moves: Vec<Move>,
    /// Once it has ended: how many moves were made, and how many were not.
    pub made: usize,
    pub skipped: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    /// What each broker may send, and receive.
    pub bytes_per_second: u64,
    /// How many partitions are copied at a time.
    pub concurrency: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BalanceState {
    Running,
    /// The copies that are under way have yet to be undone.
    Cancelling,
    Finished,
    Cancelled,
}

impl BalanceState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Cancelled)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub partition: PartitionId,
    pub from: Vec<BrokerId>,
    pub to: Vec<BrokerId>,
    /// Of one replica, when the plan was made.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveState {
    Waiting,
    UnderWay,
    Made,
    /// The partition has since been deleted or reassigned, or a broker that was to get it takes no
    /// replicas any more.
    Skipped,
}

impl Move {
    /// The brokers that need a copy.
    pub fn added(&self) -> impl Iterator<Item = BrokerId> {
        self.to.iter().copied().filter(|id| !self.from.contains(id))
    }

    pub fn bytes_to_copy(&self) -> u64 {
        self.bytes.saturating_mul(self.added().count() as u64)
    }
}
