//! OffsetFetch. The library lacks versions 0 and 10.

use super::declare::*;

api!(9: OffsetFetchRequest -> OffsetFetchResponse, versions 0..=10, flexible from 6);

structures! {
    struct OffsetFetchRequest {
        group_id: GroupId [0..=7],
        topics: Option<Vec<OffsetFetchRequestTopic>> [0..=7] = empty(),
        groups: Vec<OffsetFetchRequestGroup> [8..],
        require_stable: bool [7..],
    }
    struct OffsetFetchRequestGroup {
        group_id: GroupId,
        member_id: Option<StrBytes> [9..],
        member_epoch: i32 [9..] = -1,
        topics: Option<Vec<OffsetFetchRequestTopic>> = empty(),
    }
    struct OffsetFetchRequestTopic {
        name: TopicName [0..=9],
        topic_id: Uuid [10..],
        partition_indexes: Vec<i32>,
    }

    struct OffsetFetchResponse {
        throttle_time_ms: i32 [3..],
        topics: Vec<OffsetFetchResponseTopic> [0..=7],
        error_code: i16 [2..=7],
        groups: Vec<OffsetFetchResponseGroup> [8..],
    }
    struct OffsetFetchResponseGroup {
        group_id: GroupId,
        topics: Vec<OffsetFetchResponseTopic>,
        error_code: i16,
    }
    struct OffsetFetchResponseTopic {
        name: TopicName [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetFetchResponsePartition>,
    }
    struct OffsetFetchResponsePartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [5..] = -1,
        metadata: Option<StrBytes> = empty(),
        error_code: i16,
    }
}
