//! The traffic between transaction coordinators and partition leaders, on one broker or two.
//!
//! Before a transaction's first write to a partition, its leader asks the coordinator. After the
//! last, the coordinator has the leader append a marker.

mod courier;
mod dialect;
mod markers;
mod verifier;

use klamm_metadata::ClusterImage;
use klamm_protocol::{BrokerId, TopicPartition};

pub(crate) use self::dialect::Dialect;
pub(crate) use self::markers::{LateLeaders, MarkerWriter, markers_from_wire};
pub(crate) use self::verifier::{Verifier, Writer};

fn leader_of(image: &ClusterImage, partition: &TopicPartition) -> Option<BrokerId> {
    image.partition(partition)?.leader()
}
