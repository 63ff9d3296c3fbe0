//! What a checker sees of a replica, from outside any runtime.

use std::sync::Arc;

use bytes::Bytes;
use klamm_log::ReadLimit;
use klamm_protocol::{LeaderEpoch, Offset, TopicId};

use crate::bounds::Bounds;
use crate::replica::Replica;
use crate::replicas::Replicas;

#[derive(Clone, Copy, PartialEq)]
pub struct ReplicaView {
    pub topic_id: TopicId,
    /// The epoch that it leads in.
    pub leads: Option<LeaderEpoch>,
    pub bounds: Bounds,
    pub end_offset: Offset,
}

impl Replicas {
    /// Every log on this broker, whether it is served or not.
    pub fn views(&self) -> Vec<(Arc<Replica>, ReplicaView)> {
        let usable = self.index.all().into_iter().filter(|it| !it.has_failed() && !it.is_retired());
        usable.map(|replica| (replica.clone(), view_of(&replica))).collect()
    }
}

fn view_of(replica: &Arc<Replica>) -> ReplicaView {
    let bounds = replica.try_with_log(|locked| locked.bounds()).unwrap_or_else(|| replica.bounds());
    replica.with_partition(|partition| ReplicaView {
        topic_id: replica.topic_id(),
        leads: partition.leader(None).ok().map(|leader| leader.epoch()),
        bounds,
        end_offset: partition.log().end_offset,
    })
}

impl Replica {
    /// The batches of one segment between two offsets. `None` if the disk fails, is damaged there or
    /// is being written.
    pub fn peek(self: &Arc<Self>, from: Offset, upto: Offset) -> Option<Bytes> {
        let limit = ReadLimit { max_bytes: 1 << 30, at_least_one_batch: true };
        let read = self.try_with_log(|locked| locked.log.read(from, upto, limit).ok())??;
        read.run().ok()?.read_verified().ok()
    }
}
