//! TxnOffsetCommit. The library lacks version 6.

use super::declare::*;

api!(28: TxnOffsetCommitRequest -> TxnOffsetCommitResponse, versions 0..=6, flexible from 3);

structures! {
    struct TxnOffsetCommitRequest {
        transactional_id: TransactionalId,
        group_id: GroupId,
        producer_id: ProducerId,
        producer_epoch: i16,
        generation_id: i32 [3..] = -1,
        member_id: StrBytes [3..],
        group_instance_id: Option<StrBytes> [3..],
        topics: Vec<TxnOffsetCommitRequestTopic>,
    }
    struct TxnOffsetCommitRequestTopic {
        name: TopicName [0..=5],
        topic_id: Uuid [6..],
        partitions: Vec<TxnOffsetCommitRequestPartition>,
    }
    struct TxnOffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [2..] = -1,
        committed_metadata: Option<StrBytes> = empty(),
    }

    struct TxnOffsetCommitResponse {
        throttle_time_ms: i32,
        topics: Vec<TxnOffsetCommitResponseTopic>,
    }
    struct TxnOffsetCommitResponseTopic {
        name: TopicName [0..=5],
        topic_id: Uuid [6..],
        partitions: Vec<TxnOffsetCommitResponsePartition>,
    }
    struct TxnOffsetCommitResponsePartition {
        partition_index: i32,
        error_code: i16,
    }
}
