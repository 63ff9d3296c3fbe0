//! AlterReplicaLogDirs. The library lacks version 0.

use super::declare::*;

api!(34: AlterReplicaLogDirsRequest -> AlterReplicaLogDirsResponse, versions 0..=2, flexible from 2);

structures! {
    struct AlterReplicaLogDirsRequest {
        dirs: Vec<AlterReplicaLogDir>,
    }
    struct AlterReplicaLogDir {
        path: StrBytes,
        topics: Vec<AlterReplicaLogDirTopic>,
    }
    struct AlterReplicaLogDirTopic {
        name: TopicName,
        partitions: Vec<i32>,
    }

    struct AlterReplicaLogDirsResponse {
        throttle_time_ms: i32,
        results: Vec<AlterReplicaLogDirTopicResult>,
    }
    struct AlterReplicaLogDirTopicResult {
        topic_name: TopicName,
        partitions: Vec<AlterReplicaLogDirPartitionResult>,
    }
    struct AlterReplicaLogDirPartitionResult {
        partition_index: i32,
        error_code: i16,
    }
}
