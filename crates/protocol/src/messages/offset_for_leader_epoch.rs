//! OffsetForLeaderEpoch. The library lacks versions 0 and 1.

use super::declare::*;

api!(23: OffsetForLeaderEpochRequest -> OffsetForLeaderEpochResponse, versions 0..=4, flexible from 4);

structures! {
    struct OffsetForLeaderEpochRequest {
        replica_id: BrokerId [3..] = BrokerId(-2),
        topics: Vec<OffsetForLeaderTopic>,
    }
    struct OffsetForLeaderTopic {
        topic: TopicName,
        partitions: Vec<OffsetForLeaderPartition>,
    }
    struct OffsetForLeaderPartition {
        partition: i32,
        current_leader_epoch: i32 [2..] = -1,
        leader_epoch: i32,
    }

    struct OffsetForLeaderEpochResponse {
        throttle_time_ms: i32 [2..],
        topics: Vec<OffsetForLeaderTopicResult>,
    }
    struct OffsetForLeaderTopicResult {
        topic: TopicName,
        partitions: Vec<EpochEndOffset>,
    }
    struct EpochEndOffset {
        error_code: i16,
        partition: i32,
        leader_epoch: i32 [1..] = -1,
        end_offset: i64 = -1,
    }
}
