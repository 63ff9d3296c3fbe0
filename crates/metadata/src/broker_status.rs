//! What a broker tells the controller about itself.

use klamm_protocol::{LeaderEpoch, Offset, TopicId};

/// A broker keeps this in the znode of its incarnation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BrokerStatus {
    pub stopping: bool,
    /// All its log directories are cordoned, so it takes no new replicas.
    pub cordoned: bool,
    /// Its replicas that are damaged, or in log directories that have failed.
    pub offline: Vec<(TopicId, i32)>,
    /// Those of them that may lack records which they had counted as held.
    pub incomplete: Vec<(TopicId, i32)>,
    /// Where its logs end, for the partitions that have no leader.
    pub log_ends: Vec<LogEnd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogEnd {
    pub topic_id: TopicId,
    pub partition: i32,
    /// The leader epoch in which the partition has no leader, and for which this end is reported.
    pub leader_epoch: LeaderEpoch,
    /// The epoch of the log's last record.
    pub last_epoch: Option<LeaderEpoch>,
    pub end_offset: Offset,
    /// As far as the replica knows, which is past its log's end if it has lost committed records.
    pub high_watermark: Offset,
}
