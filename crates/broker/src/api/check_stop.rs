//! CheckStop: the partitions that would be left below their min ISR if a broker stopped now.
//!
//! Those of topics that the client may not describe are counted, and not named.

use std::time::Duration;

use futures_util::future::join_all;
use klamm_controller::{AtRisk, at_risk_without};
use klamm_protocol::messages::operations::PartitionAtRisk;
use klamm_protocol::messages::{ApiVersionsRequest, CheckStopRequest, CheckStopResponse};
use klamm_protocol::{ApiError, BrokerId};
use klamm_security::acl::{Operation, Resource};
use tokio::time::timeout;

use super::Context;

const MAX_NAMED: usize = 10_000;
/// A broker that has just died stays in its ISRs until its session ends, so each must answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) async fn handle(context: &Context<'_>, request: CheckStopRequest) -> CheckStopResponse {
    answer(context, request).await.unwrap_or_else(|error| {
        CheckStopResponse::default()
            .with_error_code(error.code.code())
            .with_error_message(error.wire_message())
    })
}

async fn answer(
    context: &Context<'_>,
    request: CheckStopRequest,
) -> Result<CheckStopResponse, ApiError> {
    context.authorize(Operation::Describe, Resource::Cluster)?;
    let services = context.services;
    let others = Vec::from_iter(services.cluster.image().brokers().map(|broker| broker.id));
    let probes = others.into_iter().filter(|&id| id != services.id).map(|id| async move {
        let request = ApiVersionsRequest::default();
        let answer = timeout(ANSWER_TIMEOUT, services.node.peers.call(id, &request, 0..=0)).await;
        (!matches!(answer, Ok(Ok(_)))).then_some(id)
    });
    let silent = Vec::from_iter(join_all(probes).await.into_iter().flatten());
    let image = services.admin.current_image().await?;
    let at_risk =
        at_risk_without(&image, &services.config_in(&image), BrokerId(request.broker), &silent)?;
    let visible = at_risk
        .iter()
        .filter(|it| context.allows(Operation::Describe, Resource::Topic(&it.partition.topic)));
    let describe = |AtRisk { partition, left_in_sync, min_isr }: &AtRisk| PartitionAtRisk {
        topic: partition.topic.to_string().into(),
        partition: partition.partition,
        left_in_sync: *left_in_sync as i32,
        min_isr: *min_isr as i32,
    };
    let partitions = visible.take(MAX_NAMED).map(describe).collect();
    Ok(CheckStopResponse::default().with_count(at_risk.len() as i32).with_partitions(partitions))
}
