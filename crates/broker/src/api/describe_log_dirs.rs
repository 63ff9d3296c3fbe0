//! DescribeLogDirs: each log directory of this broker, with the size of the logs in it.
//!
//! A null list of topics asks for all. Partitions that are not here are left out, with no error.
//! From v2, a directory that is full, offline or has damaged logs says so in a `DirTrouble`.

use std::collections::BTreeSet;

use klamm_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::topic_partitions;
use crate::log_dirs;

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
    let named = request.topics.is_some().then_some(&named);
    DescribeLogDirsResponse::default()
        .with_results(log_dirs::describe(context.services, named).await)
}
