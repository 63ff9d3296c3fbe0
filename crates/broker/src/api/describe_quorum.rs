//! DescribeQuorum: who the controller is, as the store says now.
//!
//! Metadata names a broker even while there is no controller, so `kafka-metadata-quorum` asks this
//! instead. It is not advertised, since clients take it as the sign of a KRaft cluster. There is no
//! metadata log, so every offset is -1, and every registered broker stands for election.

use std::time::Duration;

use klamm_protocol::messages::DescribeQuorumResponse;
use klamm_protocol::messages::describe_quorum_response::{PartitionData, ReplicaState, TopicData};
use klamm_protocol::{ApiError, ErrorCode, TopicName};
use klamm_security::acl::{Operation, Resource};
use tokio::time::timeout;

use super::Context;

const STORE_TIMEOUT: Duration = Duration::from_secs(3);

/// Version 2 is the first in which an error has a message.
pub(super) fn is_served(context: &Context<'_>) -> bool {
    context.version == 2
}

pub(super) async fn handle(context: &Context<'_>) -> DescribeQuorumResponse {
    let response = DescribeQuorumResponse::default();
    match describe(context).await {
        Ok(quorum) => response.with_topics(vec![
            TopicData::default()
                .with_topic_name((&TopicName::from("__cluster_metadata")).into())
                .with_partitions(vec![quorum]),
        ]),
        Err(error) => {
            response.with_error_code(error.code.code()).with_error_message(error.wire_message())
        }
    }
}

async fn describe(context: &Context<'_>) -> Result<PartitionData, ApiError> {
    context.authorize(Operation::Describe, Resource::Cluster)?;
    let Ok(Ok(image)) = timeout(STORE_TIMEOUT, context.services.cluster.sync()).await else {
        let id = context.services.id;
        let message = format!("No controller is known: broker {id} cannot reach its store.");
        return Err(ApiError::new(ErrorCode::LeaderNotAvailable, message));
    };
    let controller = image.controller().filter(|id| image.broker(*id).is_some());
    let controller = controller.ok_or_else(|| {
        ApiError::new(ErrorCode::LeaderNotAvailable, "The cluster has no controller.")
    })?;
    let voters = image.brokers().map(|broker| {
        ReplicaState::default().with_replica_id(broker.id.into()).with_log_end_offset(-1)
    });
    Ok(PartitionData::default()
        .with_leader_id(controller.into())
        .with_leader_epoch(image.controller_epoch())
        .with_high_watermark(-1)
        .with_current_voters(voters.collect()))
}
