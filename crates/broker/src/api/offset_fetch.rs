//! OffsetFetch: where groups will go on reading. A partition with no commit is at -1.
//!
//! From v8 a request has several groups. From v2 a null list of topics means all that the group has
//! offsets for, and the group has an error code; v1 repeats that code in each partition. From v9
//! a member of a consumer group names itself and its epoch.

use std::collections::{HashMap, HashSet};

use futures_util::future::join_all;
use klamm_groups::{FetchedOffset, Isolation};
use klamm_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics,
};
use klamm_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use klamm_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::{error_code, topic_partitions};

pub(super) async fn handle(
    context: &Context<'_>,
    request: OffsetFetchRequest,
) -> OffsetFetchResponse {
    let isolation =
        if request.require_stable { Isolation::Stable } else { Isolation::LastCommitted };
    let mut groups = if context.version < 8 { vec![sole_group(request)] } else { request.groups };
    drop_repeats(&mut groups);
    let fetches = groups.into_iter().map(|group| fetch(context, group, isolation));
    let mut groups = join_all(fetches).await;
    match groups.pop_if(|_| context.version < 8) {
        Some(group) => sole_response(group),
        None => OffsetFetchResponse::default().with_groups(groups),
    }
}

/// Asking for the same offsets many times must not make a small request's reply huge.
fn drop_repeats(groups: &mut Vec<OffsetFetchRequestGroup>) {
    let mut fetched_whole = HashSet::new();
    groups.retain(|group| group.topics.is_some() || fetched_whole.insert(group.group_id.clone()));
    let mut seen = HashMap::<_, HashMap<_, HashSet<i32>>>::new();
    for group in groups {
        let seen = seen.entry(group.group_id.clone()).or_default();
        for topic in group.topics.iter_mut().flatten() {
            let seen = seen.entry(topic.name.clone()).or_default();
            topic.partition_indexes.retain(|&index| seen.insert(index));
        }
    }
}

async fn fetch(
    context: &Context<'_>,
    group: OffsetFetchRequestGroup,
    isolation: Isolation,
) -> OffsetFetchResponseGroup {
    let partitions = group.topics.as_deref().map(partitions_of);
    let fetched = visible_offsets(context, &group, partitions.as_deref(), isolation).await;
    let code = error_code(&fetched);
    let topics = match (fetched, group.topics.zip(partitions)) {
        (Ok(fetched), None) => by_topic(fetched),
        (Ok(fetched), Some((topics, _))) => as_requested(topics, fetched),
        (Err(code), Some((topics, partitions))) if context.version < 2 => {
            let failed = |partition| FetchedOffset { partition, offset: Err(code) };
            as_requested(topics, partitions.into_iter().map(failed).collect())
        }
        (Err(_), _) => Vec::new(),
    };
    OffsetFetchResponseGroup::default()
        .with_group_id(group.group_id)
        .with_topics(topics)
        .with_error_code(code)
}

/// A topic that the client may not describe is refused if it was named, and left out if not.
async fn visible_offsets(
    context: &Context<'_>,
    group: &OffsetFetchRequestGroup,
    partitions: Option<&[TopicPartition]>,
    isolation: Isolation,
) -> Result<Vec<FetchedOffset>, ErrorCode> {
    context.authorize(Operation::Describe, Resource::Group(&group.group_id))?;
    let member = (group.member_id.is_some() || group.member_epoch >= 0)
        .then(|| (group.member_id.as_deref().unwrap_or_default(), group.member_epoch));
    let groups = &context.services.groups;
    let mut fetched = groups.fetch_offsets(&group.group_id, member, partitions, isolation).await?;
    if partitions.is_none() {
        fetched
            .retain(|it| context.allows(Operation::Describe, Resource::Topic(&it.partition.topic)));
        return Ok(fetched);
    }
    for it in &mut fetched {
        if let Err(denied) =
            context.authorize(Operation::Describe, Resource::Topic(&it.partition.topic))
        {
            it.offset = Err(denied.into());
        }
    }
    Ok(fetched)
}

fn partitions_of(topics: &[OffsetFetchRequestTopics]) -> Vec<TopicPartition> {
    topics.iter().flat_map(|it| topic_partitions(&it.name, &it.partition_indexes)).collect()
}

fn as_requested(
    topics: Vec<OffsetFetchRequestTopics>,
    fetched: Vec<FetchedOffset>,
) -> Vec<OffsetFetchResponseTopics> {
    let mut fetched = fetched.iter();
    let topics = topics.into_iter().map(|topic| {
        let partitions = fetched.by_ref().take(topic.partition_indexes.len()).map(partition);
        OffsetFetchResponseTopics::default()
            .with_name(topic.name)
            .with_partitions(partitions.collect())
    });
    topics.collect()
}

fn by_topic(fetched: Vec<FetchedOffset>) -> Vec<OffsetFetchResponseTopics> {
    let topics = fetched.chunk_by(|a, b| a.partition.topic == b.partition.topic).map(|topic| {
        OffsetFetchResponseTopics::default()
            .with_name((&topic[0].partition.topic).into())
            .with_partitions(topic.iter().map(partition).collect())
    });
    topics.collect()
}

fn partition(fetched: &FetchedOffset) -> OffsetFetchResponsePartitions {
    let committed = fetched.offset.as_ref().ok().and_then(Option::as_ref);
    OffsetFetchResponsePartitions::default()
        .with_partition_index(fetched.partition.partition)
        .with_committed_offset(Offset::to_wire(committed.map(|it| it.offset)))
        .with_committed_leader_epoch(LeaderEpoch::to_wire(committed.and_then(|it| it.leader_epoch)))
        .with_metadata(Some(committed.map(|it| it.metadata.to_string().into()).unwrap_or_default()))
        .with_error_code(error_code(&fetched.offset))
}

fn sole_group(request: OffsetFetchRequest) -> OffsetFetchRequestGroup {
    let topics = request.topics.map(|topics| {
        let topics = topics.into_iter().map(|topic| {
            OffsetFetchRequestTopics::default()
                .with_name(topic.name)
                .with_partition_indexes(topic.partition_indexes)
        });
        topics.collect()
    });
    OffsetFetchRequestGroup::default().with_group_id(request.group_id).with_topics(topics)
}

fn sole_response(group: OffsetFetchResponseGroup) -> OffsetFetchResponse {
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|partition| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_committed_offset(partition.committed_offset)
                .with_committed_leader_epoch(partition.committed_leader_epoch)
                .with_metadata(partition.metadata)
                .with_error_code(partition.error_code)
        });
        OffsetFetchResponseTopic::default()
            .with_name(topic.name)
            .with_partitions(partitions.collect())
    });
    OffsetFetchResponse::default().with_topics(topics.collect()).with_error_code(group.error_code)
}
