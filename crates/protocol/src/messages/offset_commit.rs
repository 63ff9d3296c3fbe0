//! OffsetCommit. The library lacks versions 0, 1 and 10.

use super::declare::*;

api!(8: OffsetCommitRequest -> OffsetCommitResponse, versions 0..=10, flexible from 8);

structures! {
    struct OffsetCommitRequest {
        group_id: GroupId,
        generation_id_or_member_epoch: i32 [1..] = -1,
        member_id: StrBytes [1..],
        group_instance_id: Option<StrBytes> [7..],
        retention_time_ms: i64 [2..=4] = -1,
        topics: Vec<OffsetCommitRequestTopic>,
    }
    struct OffsetCommitRequestTopic {
        name: TopicName [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetCommitRequestPartition>,
    }
    struct OffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [6..] = -1,
        commit_timestamp: i64 [1] = -1,
        committed_metadata: Option<StrBytes> = empty(),
    }

    struct OffsetCommitResponse {
        throttle_time_ms: i32 [3..],
        topics: Vec<OffsetCommitResponseTopic>,
    }
    struct OffsetCommitResponseTopic {
        name: TopicName [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetCommitResponsePartition>,
    }
    struct OffsetCommitResponsePartition {
        partition_index: i32,
        error_code: i16,
    }
}
