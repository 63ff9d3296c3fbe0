//! CreateTopics. The library lacks versions 0 and 1.

use super::declare::*;

api!(19: CreateTopicsRequest -> CreateTopicsResponse, versions 0..=7, flexible from 5);

structures! {
    struct CreateTopicsRequest {
        topics: Vec<CreatableTopic>,
        timeout_ms: i32 = 60_000,
        validate_only: bool [1..],
    }
    struct CreatableTopic {
        name: TopicName,
        num_partitions: i32,
        replication_factor: i16,
        assignments: Vec<CreatableReplicaAssignment>,
        configs: Vec<CreatableTopicConfig>,
    }
    struct CreatableReplicaAssignment {
        partition_index: i32,
        broker_ids: Vec<BrokerId>,
    }
    struct CreatableTopicConfig {
        name: StrBytes,
        value: Option<StrBytes> = empty(),
    }

    struct CreateTopicsResponse {
        throttle_time_ms: i32 [2..],
        topics: Vec<CreatableTopicResult>,
    }
    struct CreatableTopicResult {
        name: TopicName,
        topic_id: Uuid [7..],
        error_code: i16,
        error_message: Option<StrBytes> [1..] = empty(),
        num_partitions: i32 [5..] = -1,
        replication_factor: i16 [5..] = -1,
        configs: Option<Vec<CreatableTopicConfigs>> [5..] = empty(),
        topic_config_error_code: i16 [5.., tag 0],
    }
    struct CreatableTopicConfigs {
        name: StrBytes,
        value: Option<StrBytes> = empty(),
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
    }
}
