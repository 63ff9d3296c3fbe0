//! DescribeLogDirs: each log directory of this broker, with the size of the logs in it.
//!
//! A null list of topics asks for all. Partitions that are not here are left out, with no error.
//! From v2, a directory that is full, offline or has damaged logs says so in a [`DirTrouble`].

use std::collections::BTreeSet;

use klamm_log::DirState;
use klamm_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic, DirTrouble,
};
use klamm_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};
use klamm_protocol::{ErrorCode, TopicPartition};
use klamm_replication::{DirUsage, LogUsage};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::topic_partitions;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeLogDirsRequest,
) -> DescribeLogDirsResponse {
    if let Err(denied) = context.authorize(Operation::Describe, Resource::Cluster) {
        // Before v3 the only sign of it is that there are no directories.
        return DescribeLogDirsResponse::default().with_error_code(denied.code());
    }
    let topics = request.topics.iter().flatten();
    let named: BTreeSet<_> =
        topics.flat_map(|it| topic_partitions(&it.topic, &it.partitions)).collect();
    let is_wanted = |it: &TopicPartition| request.topics.is_none() || named.contains(it);
    let replicas = &context.services.replicas;
    replicas.settle().await;
    let dirs = replicas.describe_log_dirs(is_wanted).await;
    let config = context.services.config();
    let describe =
        |dir: &DirUsage| describe_dir(dir).with_is_cordoned(config.is_cordoned(&dir.status.path));
    DescribeLogDirsResponse::default().with_results(dirs.iter().map(describe).collect())
}

fn describe_dir(dir: &DirUsage) -> DescribeLogDirsResult {
    let path = dir.status.path.to_string_lossy().into_owned();
    let damaged = dir.damaged.iter().map(|(_, cause)| cause.clone().into());
    let mut trouble = DirTrouble::default().with_damaged(damaged.collect());
    match &dir.status.state {
        DirState::Online(_) => {}
        DirState::Full(_) => trouble.is_full = true,
        DirState::Offline(reason) => trouble.offline_reason = Some(reason.clone().into()),
    }
    let result = DescribeLogDirsResult::default().with_log_dir(path.into()).with_trouble(trouble);
    let Some(capacity) = dir.status.state.capacity() else {
        return result.with_error_code(ErrorCode::KafkaStorageError.code());
    };
    let topics = dir.logs.chunk_by(|a, b| a.partition.topic == b.partition.topic).map(|logs| {
        DescribeLogDirsTopic::default()
            .with_name((&logs[0].partition.topic).into())
            .with_partitions(logs.iter().map(describe_log).collect())
    });
    result
        .with_topics(topics.collect())
        .with_total_bytes(signed(capacity.total))
        .with_usable_bytes(signed(capacity.usable))
}

fn describe_log(log: &LogUsage) -> DescribeLogDirsPartition {
    DescribeLogDirsPartition::default()
        .with_partition_index(log.partition.partition)
        .with_partition_size(signed(log.size))
        .with_offset_lag(log.lag.unwrap_or(0))
        .with_is_future_key(log.lag.is_some())
}

fn signed(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}
