//! DescribeTopicPartitions: topics in the order of their names, a page of partitions at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as PartitionReply,
    DescribeTopicPartitionsResponseTopic as TopicReply,
};
use kafka_protocol::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
use klamm_metadata::Topic;
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch, TopicName};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::{Nodes, unknown_topic};

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    let mut names: BTreeSet<TopicName> =
        request.topics.iter().map(|it| (&it.name).into()).collect();
    let Some((first_topic, first_partition)) = start(&request, &names) else {
        let refuse = |name| failed(name, ErrorCode::InvalidRequest);
        return response.with_topics(names.iter().map(refuse).collect());
    };
    let lists_all = names.is_empty();
    names.retain(|name| {
        let denied = context.authorize(Operation::Describe, Resource::Topic(name)).err();
        response.topics.extend(denied.map(|denied| failed(name, denied.into())));
        denied.is_none()
    });
    context.services.image_with(|image| names.iter().all(|name| image.topic(name).is_some())).await;
    let nodes = Nodes::of(context);
    if lists_all {
        let all = nodes.image.topics().map(|topic| topic.name.clone());
        names.extend(all.filter(|name| context.allows(Operation::Describe, Resource::Topic(name))));
    }
    let limit = context.services.config().max_request_partition_size_limit;
    let mut room = usize::try_from(request.response_partition_limit).unwrap_or(0).clamp(1, limit);
    for name in names.range::<TopicName, _>(&first_topic..) {
        let cursor = |index: usize| {
            Some(Cursor::default().with_topic_name(name.into()).with_partition_index(index as i32))
        };
        if room == 0 {
            return response.with_next_cursor(cursor(0));
        }
        let operations = context.authorized_operations(Resource::Topic(name), true);
        let Some(topic) = nodes.image.topic(name) else {
            let unknown = failed(name, unknown_topic(name));
            response.topics.push(unknown.with_topic_authorized_operations(operations));
            continue;
        };
        let count = topic.partitions.len();
        let from = if *name == first_topic { first_partition.min(count) } else { 0 };
        let page = from..count.min(from + room);
        room -= page.len();
        response.topics.push(
            describe(&nodes, topic, page.clone()).with_topic_authorized_operations(operations),
        );
        if page.end < count {
            return response.with_next_cursor(cursor(page.end));
        }
    }
    response
}

/// Where the page starts, unless the cursor points outside the request.
fn start(
    request: &DescribeTopicPartitionsRequest,
    names: &BTreeSet<TopicName>,
) -> Option<(TopicName, usize)> {
    let Some(cursor) = &request.cursor else { return Some(("".into(), 0)) };
    let topic = TopicName::from(&cursor.topic_name);
    let partition = cursor.partition_index.try_into().ok()?;
    (names.is_empty() || names.contains(&topic)).then_some((topic, partition))
}

fn failed(name: &TopicName, error: ErrorCode) -> TopicReply {
    TopicReply::default().with_error_code(error.code()).with_name(Some(name.into()))
}

fn describe(nodes: &Nodes, topic: &Topic, page: Range<usize>) -> TopicReply {
    let wire = |ids: &[BrokerId]| ids.iter().map(|id| (*id).into()).collect::<Vec<_>>();
    let partitions = page.map(|index| {
        let partition = &topic.partitions[index];
        let state = partition.state.as_ref();
        PartitionReply::default()
            .with_partition_index(index as i32)
            .with_leader_id(BrokerId::to_wire(nodes.leader(partition).ok()).into())
            .with_leader_epoch(LeaderEpoch::to_wire(state.map(|state| state.leader_epoch)))
            .with_replica_nodes(wire(&partition.replicas))
            .with_isr_nodes(state.map(|state| wire(&state.isr)).unwrap_or_default())
            .with_eligible_leader_replicas(Some(
                state.map(|it| wire(&it.eligible)).unwrap_or_default(),
            ))
            .with_last_known_elr(Some(Vec::new()))
            .with_offline_replicas(nodes.offline_replicas(topic, index as i32))
    });
    TopicReply::default()
        .with_name(Some((&topic.name).into()))
        .with_topic_id(topic.id.0)
        .with_is_internal(topic.name.is_internal())
        .with_partitions(partitions.collect())
}
