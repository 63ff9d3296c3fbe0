//! ListPartitionReassignments: the moves in progress. A partition that is unknown or is not being
//! moved is left out.

use klamm_metadata::{Partition, Topic};
use klamm_protocol::ApiError;
use klamm_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use klamm_protocol::messages::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::broker_ids_to_wire;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    if let Err(denied) = context.authorize(Operation::Describe, Resource::Cluster) {
        return ListPartitionReassignmentsResponse::default()
            .with_error_code(denied.code())
            .with_error_message(ApiError::from(denied).wire_message());
    }
    // A tool takes an empty list to mean that the move it began through another broker is over.
    context.services.cluster.catch_up().await;
    let image = context.services.cluster.image();
    let topics = match request.topics {
        None => {
            image.topics().filter_map(|topic| ongoing(topic, topic.partitions.iter())).collect()
        }
        Some(wanted) => {
            let listed = wanted.iter().filter_map(|wanted| {
                let topic = image.topic(&wanted.name)?;
                ongoing(
                    topic,
                    wanted.partition_indexes.iter().filter_map(|&index| topic.partition(index)),
                )
            });
            listed.collect()
        }
    };
    ListPartitionReassignmentsResponse::default().with_error_message(None).with_topics(topics)
}

fn ongoing<'a>(
    topic: &Topic,
    partitions: impl Iterator<Item = &'a Partition>,
) -> Option<OngoingTopicReassignment> {
    let moving = partitions.filter(|partition| partition.is_being_reassigned()).map(|partition| {
        OngoingPartitionReassignment::default()
            .with_partition_index(partition.index)
            .with_replicas(broker_ids_to_wire(&partition.replicas))
            .with_adding_replicas(broker_ids_to_wire(&partition.adding))
            .with_removing_replicas(broker_ids_to_wire(&partition.removing))
    });
    let moving: Vec<_> = moving.collect();
    (!moving.is_empty()).then(|| {
        OngoingTopicReassignment::default().with_name((&topic.name).into()).with_partitions(moving)
    })
}
