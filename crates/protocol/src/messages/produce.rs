//! Produce. The library lacks versions 0 to 2.

use super::declare::*;

api!(0: ProduceRequest -> ProduceResponse, versions 0..=13, flexible from 9);

structures! {
    struct ProduceRequest {
        transactional_id: Option<TransactionalId> [3..],
        acks: i16,
        timeout_ms: i32,
        topic_data: Vec<TopicProduceData>,
    }
    struct TopicProduceData {
        name: TopicName [0..=12],
        topic_id: Uuid [13..],
        partition_data: Vec<PartitionProduceData>,
    }
    struct PartitionProduceData {
        index: i32,
        records: Option<Bytes> = empty(),
    }

    struct ProduceResponse {
        responses: Vec<TopicProduceResponse>,
        throttle_time_ms: i32 [1..],
        node_endpoints: Vec<NodeEndpoint> [10.., tag 0],
    }
    struct TopicProduceResponse {
        name: TopicName [0..=12],
        topic_id: Uuid [13..],
        partition_responses: Vec<PartitionProduceResponse>,
    }
    struct PartitionProduceResponse {
        index: i32,
        error_code: i16,
        base_offset: i64,
        log_append_time_ms: i64 [2..] = -1,
        log_start_offset: i64 [5..] = -1,
        record_errors: Vec<BatchIndexAndErrorMessage> [8..],
        error_message: Option<StrBytes> [8..],
        current_leader: LeaderIdAndEpoch [10.., tag 0],
    }
    struct BatchIndexAndErrorMessage {
        batch_index: i32,
        batch_index_error_message: Option<StrBytes>,
    }
    struct LeaderIdAndEpoch {
        leader_id: BrokerId = BrokerId(-1),
        leader_epoch: i32 = -1,
    }
    struct NodeEndpoint {
        node_id: BrokerId,
        host: StrBytes,
        port: i32,
        rack: Option<StrBytes>,
    }
}
