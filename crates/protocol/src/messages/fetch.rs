//! Fetch. The library lacks versions 0 to 3. The tagged fields that only KRaft uses are left out.

use super::declare::*;

pub use super::produce::{LeaderIdAndEpoch, NodeEndpoint};

api!(1: FetchRequest -> FetchResponse, versions 0..=18, flexible from 12);

structures! {
    struct FetchRequest {
        replica_id: BrokerId [0..=14] = BrokerId(-1),
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32 [3..] = i32::MAX,
        isolation_level: i8 [4..],
        session_id: i32 [7..],
        session_epoch: i32 [7..] = -1,
        topics: Vec<FetchTopic>,
        forgotten_topics_data: Vec<ForgottenTopic> [7..],
        rack_id: StrBytes [11..],
        replica_state: ReplicaState [15.., tag 1],
    }
    struct ReplicaState {
        replica_id: BrokerId = BrokerId(-1),
        replica_epoch: i64 = -1,
    }
    struct FetchTopic {
        topic: TopicName [0..=12],
        topic_id: Uuid [13..],
        partitions: Vec<FetchPartition>,
    }
    struct FetchPartition {
        partition: i32,
        current_leader_epoch: i32 [9..] = -1,
        fetch_offset: i64,
        last_fetched_epoch: i32 [12..] = -1,
        log_start_offset: i64 [5..] = -1,
        partition_max_bytes: i32,
    }
    struct ForgottenTopic {
        topic: TopicName [0..=12],
        topic_id: Uuid [13..],
        partitions: Vec<i32>,
    }

    struct FetchResponse {
        throttle_time_ms: i32 [1..],
        error_code: i16 [7..],
        session_id: i32 [7..],
        responses: Vec<FetchableTopicResponse>,
        node_endpoints: Vec<NodeEndpoint> [16.., tag 0],
    }
    struct FetchableTopicResponse {
        topic: TopicName [0..=12],
        topic_id: Uuid [13..],
        partitions: Vec<PartitionData>,
    }
    struct PartitionData {
        partition_index: i32,
        error_code: i16,
        high_watermark: i64,
        last_stable_offset: i64 [4..] = -1,
        log_start_offset: i64 [5..] = -1,
        aborted_transactions: Option<Vec<AbortedTransaction>> [4..] = empty(),
        preferred_read_replica: BrokerId [11..] = BrokerId(-1),
        records: Option<Bytes> = empty(),
        diverging_epoch: EpochEndOffset [12.., tag 0],
        current_leader: LeaderIdAndEpoch [12.., tag 1],
    }
    struct AbortedTransaction {
        producer_id: ProducerId,
        first_offset: i64,
    }
    struct EpochEndOffset {
        epoch: i32 = -1,
        end_offset: i64 = -1,
    }
}
