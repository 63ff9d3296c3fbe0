//! What a checker sees of a replica, from outside any runtime.

use std::sync::Arc;

use bytes::Bytes;
use klamm_log::ReadLimit;
use klamm_protocol::{LeaderEpoch, Offset, TopicId};

use super::{Duty, Replica};
use crate::{Bounds, Replicas};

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
        let with_view = |replica: Arc<Replica>| replica.view().map(|view| (replica, view));
        self.all().into_iter().filter_map(with_view).collect()
    }
}

impl Replica {
    fn view(&self) -> Option<ReplicaView> {
        let state = self.lock().ok().filter(|state| state.log.is_usable())?;
        Some(ReplicaView {
            topic_id: self.topic_id,
            leads: if let Duty::Lead(epoch) = state.duty() { Some(epoch) } else { None },
            bounds: state.bounds(),
            end_offset: state.log.end_offset(),
        })
    }

    /// The batches of one segment between two offsets. `None` if the disk fails.
    pub fn peek(&self, from: Offset, upto: Offset) -> Option<Bytes> {
        let limit = ReadLimit { max_bytes: 1 << 30, at_least_one_batch: true };
        let pending = self.lock().ok()?.log.read(from, upto, limit).ok()?;
        pending.run().ok()?.read().ok()
    }
}
