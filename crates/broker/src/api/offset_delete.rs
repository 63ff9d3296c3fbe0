//! OffsetDelete: removes a group's offsets for topics that none of its members reads.

use klamm_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use klamm_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::{Existence, TopicRef, error_code};

pub(super) async fn handle(
    context: &Context<'_>,
    request: OffsetDeleteRequest,
) -> OffsetDeleteResponse {
    if let Err(denied) = context.authorize(Operation::Delete, Resource::Group(&request.group_id)) {
        return OffsetDeleteResponse::default().with_error_code(denied.code());
    }
    let authorize = |topic: &str| context.authorize(Operation::Read, Resource::Topic(topic));
    let topics: Vec<_> =
        request.topics.iter().map(|it| (TopicRef::Name(&it.name), &*it.partitions)).collect();
    let (existence, existing) =
        Existence::of(context, &topics, |it| it.partition_index, authorize).await;
    let existing: Vec<_> = existing.into_iter().map(|(partition, ..)| partition).collect();
    let mut outcomes =
        match context.services.groups.delete_offsets(&request.group_id, &existing).await {
            Ok(outcomes) => existence.merge(outcomes),
            Err(code) => return OffsetDeleteResponse::default().with_error_code(code.code()),
        };
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(partition, outcome)| {
            OffsetDeleteResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(error_code(&outcome))
        });
        OffsetDeleteResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    OffsetDeleteResponse::default().with_topics(topics.collect())
}
