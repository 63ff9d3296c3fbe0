//! What this broker's replicas have to tell the controller.

use std::collections::BTreeMap;

use klamm_metadata::{BrokerStatus, LogEnd, Membership};
use klamm_protocol::TopicId;

use crate::replica::Duty;
use crate::{Replica, Replicas};

#[derive(Default)]
pub(super) struct Report {
    pub(super) stopping: bool,
    /// For each partition without a leader: if no replica is known to be complete, the controller
    /// elects the one whose log goes furthest.
    log_ends: BTreeMap<(TopicId, i32), LogEnd>,
}

impl Report {
    pub(super) fn on_duty(&mut self, replica: &Replica, duty: Duty) {
        let (topic_id, partition) = replica.key();
        self.log_ends.remove(&(topic_id, partition));
        if let Duty::AwaitLeader(leader_epoch) = duty
            && let Ok(tail) = replica.tail(leader_epoch)
        {
            let (last_epoch, end_offset) = (tail.last_epoch, tail.end_offset);
            let high_watermark = Some(tail.known_committed);
            let end = LogEnd {
                topic_id,
                partition,
                leader_epoch,
                last_epoch,
                end_offset,
                high_watermark,
            };
            self.log_ends.insert((topic_id, partition), end);
        }
    }

    pub(super) fn publish(&self, replicas: &Replicas, membership: &Membership) {
        let offline = replicas.index.read().offline.iter().copied().collect();
        let log_ends = self.log_ends.values().copied().collect();
        membership.publish(BrokerStatus { stopping: self.stopping, offline, log_ends });
    }
}
