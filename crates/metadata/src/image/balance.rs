//! The plan of moves, and how far each of them has come.

use klamm_config::CORDONED;
use klamm_protocol::{BrokerId, PartitionId};

use super::{ClusterImage, Partition};
use crate::balance::{Balance, Move, MoveState};
use crate::znode::Path;
use crate::znode::balance::StoredBalance;

impl ClusterImage {
    /// The plan that is running, or else the last.
    pub fn balance(&self) -> Option<&Balance> {
        self.znodes.get::<StoredBalance>(&Path::Balance).map(|stored| &stored.balance)
    }

    /// The bytes per second for a replica that the running plan is adding now.
    pub fn balance_throttle(&self, partition: PartitionId, replica: BrokerId) -> Option<u64> {
        let StoredBalance { balance, places } = self.znodes.get(&Path::Balance)?;
        let planned = &balance.moves[*places.get(&partition)?];
        let is_added =
            planned.partition_in(self)?.adding.contains(&replica) && planned.to.contains(&replica);
        is_added.then_some(balance.pace.bytes_per_second)
    }

    /// Whether a broker gets no new replicas. One that is down is known by its stored settings.
    pub fn is_cordoned(&self, id: BrokerId) -> bool {
        self.broker(id).is_some_and(|broker| broker.cordoned)
            || self.broker_config(Some(id)).get(CORDONED).is_some_and(|dirs| dirs.trim() == "*")
    }
}

impl Move {
    pub fn partition_in<'a>(&self, image: &'a ClusterImage) -> Option<&'a Partition> {
        image.topic_by_id(self.partition.0)?.partition(self.partition.1)
    }

    pub fn state(&self, image: &ClusterImage) -> MoveState {
        let Some(partition) = self.partition_in(image) else { return MoveState::Skipped };
        let takes_replicas = |id| image.knows_broker(id) && !image.is_cordoned(id);
        if partition.is_being_reassigned() {
            let is_this_move = partition.assignment().target() == self.to;
            if is_this_move { MoveState::UnderWay } else { MoveState::Skipped }
        } else if partition.replicas == self.to {
            MoveState::Made
        } else if partition.replicas == self.from && self.added().all(takes_replicas) {
            MoveState::Waiting
        } else {
            MoveState::Skipped
        }
    }
}
