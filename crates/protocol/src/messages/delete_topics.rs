//! DeleteTopics. The library lacks version 0.

use super::declare::*;

api!(20: DeleteTopicsRequest -> DeleteTopicsResponse, versions 0..=6, flexible from 4);

structures! {
    struct DeleteTopicsRequest {
        topics: Vec<DeleteTopicState> [6..],
        topic_names: Vec<TopicName> [0..=5],
        timeout_ms: i32,
    }
    struct DeleteTopicState {
        name: Option<TopicName>,
        topic_id: Uuid,
    }

    struct DeleteTopicsResponse {
        throttle_time_ms: i32 [1..],
        responses: Vec<DeletableTopicResult>,
    }
    struct DeletableTopicResult {
        name: Option<TopicName> = empty(),
        topic_id: Uuid [6..],
        error_code: i16,
        error_message: Option<StrBytes> [5..],
    }
}
