//! DescribeTopicPartitions: topics in the order of their names, a page of partitions at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use klamm_metadata::Topic;
use klamm_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as PartitionReply,
    DescribeTopicPartitionsResponseTopic as TopicReply,
};
use klamm_protocol::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch, TopicName};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::{Nodes, broker_ids_to_wire, unknown_topic};

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    let mut names: BTreeSet<TopicName> =
        request.topics.iter().map(|it| (&it.name).into()).collect();
    let Some(start) = start(&request, &names) else {
        let refuse = |name| failed(name, ErrorCode::InvalidRequest);
        return response.with_topics(names.iter().map(refuse).collect());
    };
    let lists_all = names.is_empty();
    names.retain(|name| {
        let denied = context.authorize(Operation::Describe, Resource::Topic(name)).err();
        response.topics.extend(denied.map(|denied| failed(name, denied.into())));
        denied.is_none()
    });
    context
        .services
        .image_with(|image| names.iter().all(|name| image.is_fully_visible(name)))
        .await;
    let nodes = Nodes::of(context);
    if lists_all {
        let all = nodes.image.topics().map(|topic| topic.name.clone());
        let all = all.filter(|name| nodes.image.is_visible(name));
        names.extend(all.filter(|name| context.allows(Operation::Describe, Resource::Topic(name))));
    }
    let limit = context.services.config().max_request_partition_size_limit;
    let room = usize::try_from(request.response_partition_limit).unwrap_or(0).clamp(1, limit);
    response.next_cursor = fill_page(context, &nodes, &names, start, room, &mut response.topics);
    response
}

/// Describes up to `room` partitions, and returns where the next page starts, if there is one.
fn fill_page(
    context: &Context<'_>,
    nodes: &Nodes,
    names: &BTreeSet<TopicName>,
    (first_topic, first_partition): (TopicName, usize),
    mut room: usize,
    replies: &mut Vec<TopicReply>,
) -> Option<Cursor> {
    for name in names.range::<TopicName, _>(&first_topic..) {
        let cursor = |index: usize| {
            Some(Cursor::default().with_topic_name(name.into()).with_partition_index(index as i32))
        };
        if room == 0 {
            return cursor(0);
        }
        let operations = context.authorized_operations(Resource::Topic(name), true);
        let Some(topic) = nodes.image.topic(name).filter(|_| nodes.image.is_visible(name)) else {
            let unknown = failed(name, unknown_topic(name));
            replies.push(unknown.with_topic_authorized_operations(operations));
            continue;
        };
        let count = nodes.image.visible_partitions(topic);
        let from = if *name == first_topic { first_partition.min(count) } else { 0 };
        let page = from..count.min(from + room);
        room -= page.len();
        replies.push(
            describe(nodes, topic, page.clone()).with_topic_authorized_operations(operations),
        );
        if page.end < count {
            return cursor(page.end);
        }
    }
    None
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
    let partitions = page.map(|index| {
        let partition = &topic.partitions[index];
        let state = partition.state.as_ref();
        let (isr, eligible) = state.map(|it| (&it.isr[..], &it.eligible[..])).unwrap_or_default();
        PartitionReply::default()
            .with_partition_index(index as i32)
            .with_leader_id(BrokerId::to_wire(nodes.leader(partition).ok()).into())
            .with_leader_epoch(LeaderEpoch::to_wire(state.map(|state| state.leader_epoch)))
            .with_replica_nodes(broker_ids_to_wire(&partition.replicas))
            .with_isr_nodes(broker_ids_to_wire(isr))
            .with_eligible_leader_replicas(Some(broker_ids_to_wire(eligible)))
            .with_last_known_elr(Some(Vec::new()))
            .with_offline_replicas(nodes.offline_replicas(topic, index as i32))
    });
    TopicReply::default()
        .with_name(Some((&topic.name).into()))
        .with_topic_id(topic.id.0)
        .with_is_internal(topic.name.is_internal())
        .with_partitions(partitions.collect())
}
