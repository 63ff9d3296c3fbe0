//! AlterReplicaLogDirs: starts moving replicas between this broker's log directories.
//!
//! It answers at once. DescribeLogDirs lists a future log for each move that has not ended. Of
//! several directories for one partition, the last counts.

use std::collections::BTreeMap;

use klamm_protocol::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use klamm_protocol::messages::{AlterReplicaLogDirsRequest, AlterReplicaLogDirsResponse};
use klamm_protocol::{ErrorCode, TopicName, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::error_code;

pub(super) async fn handle(
    context: &Context<'_>,
    request: AlterReplicaLogDirsRequest,
) -> AlterReplicaLogDirsResponse {
    let mut wanted = BTreeMap::<TopicName, BTreeMap<i32, &str>>::new();
    for dir in &request.dirs {
        for topic in dir.topics.iter().filter(|topic| !topic.partitions.is_empty()) {
            let paths = topic.partitions.iter().map(|partition| (*partition, dir.path.as_str()));
            wanted.entry((&topic.name).into()).or_default().extend(paths);
        }
    }
    let permitted = context.authorize(Operation::Alter, Resource::Cluster).map_err(ErrorCode::from);
    let replicas = &context.services.replicas;
    replicas.settle().await;
    let results = wanted.into_iter().map(|(topic, paths)| {
        let partitions = paths.into_iter().map(|(partition, path)| {
            let moving = TopicPartition::new(topic.clone(), partition);
            let moved = permitted.and_then(|()| replicas.move_replica(&moving, path));
            AlterReplicaLogDirPartitionResult::default()
                .with_partition_index(partition)
                .with_error_code(error_code(&moved))
        });
        AlterReplicaLogDirTopicResult::default()
            .with_partitions(partitions.collect())
            .with_topic_name((&topic).into())
    });
    AlterReplicaLogDirsResponse::default().with_results(results.collect())
}
