//! ElectLeaders: moves leadership to preferred replicas, or forces an unclean election.
//!
//! With no list it covers every partition, and leaves out those that needed no election. v0 knows
//! only preferred elections, and has no error code of its own.

use klamm_controller::ElectionKind;
use klamm_protocol::messages::elect_leaders_request::TopicPartitions;
use klamm_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use klamm_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};
use klamm_protocol::{ApiError, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::{code_and_message, millis, topic_partitions};

pub(super) async fn handle(
    context: &Context<'_>,
    request: ElectLeadersRequest,
) -> ElectLeadersResponse {
    if let Err(denied) = context.authorize(Operation::Alter, Resource::Cluster) {
        return failure(context, &request.topic_partitions.unwrap_or_default(), &denied.into());
    }
    let timeout = millis(request.timeout_ms);
    let kind = match request.election_type {
        0 => ElectionKind::Preferred,
        1 => ElectionKind::Unclean,
        other => {
            let error = ApiError::invalid_request(format!("Unknown election type {other}"));
            return failure(context, &request.topic_partitions.unwrap_or_default(), &error);
        }
    };
    let admin = &context.services.admin;
    if let Some(topics) = request.topic_partitions {
        let results =
            admin.elect_leaders(kind, topics.iter().flat_map(partitions).collect(), timeout).await;
        return response(&topics, |partition| results[partition].clone());
    }
    match admin.elect_all_leaders(kind, timeout).await {
        Ok(results) => {
            let image = context.services.cluster.image();
            let topics = image.topics().map(|topic| {
                let [first, last] =
                    [0, i32::MAX].map(|index| TopicPartition::new(topic.name.clone(), index));
                let held = results.range(first..=last).map(|(held, _)| held.partition);
                TopicPartitions::default()
                    .with_topic((&topic.name).into())
                    .with_partitions(held.collect())
            });
            response(&topics.collect::<Vec<_>>(), |partition| results[partition].clone())
        }
        Err(error) => failure(context, &[], &error),
    }
}

fn partitions(topic: &TopicPartitions) -> impl Iterator<Item = TopicPartition> {
    topic_partitions(&topic.topic, &topic.partitions)
}

fn response(
    topics: &[TopicPartitions],
    result: impl Fn(&TopicPartition) -> Result<(), ApiError>,
) -> ElectLeadersResponse {
    let topics = topics.iter().map(|topic| {
        let results = partitions(topic).map(|partition| {
            let (code, message) = code_and_message(&result(&partition));
            PartitionResult::default()
                .with_partition_id(partition.partition)
                .with_error_code(code)
                .with_error_message(message)
        });
        ReplicaElectionResult::default()
            .with_topic(topic.topic.clone())
            .with_partition_result(results.collect())
    });
    ElectLeadersResponse::default().with_replica_election_results(topics.collect())
}

fn failure(
    context: &Context<'_>,
    topics: &[TopicPartitions],
    error: &ApiError,
) -> ElectLeadersResponse {
    let code = if context.version >= 1 { error.code.code() } else { 0 };
    response(topics, |_| Err(error.clone())).with_error_code(code)
}
