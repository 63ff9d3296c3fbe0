//! OffsetFetch: where groups will go on reading. A partition with no commit is at -1.
//!
//! v0 reads what OffsetCommit v0 stored in znodes. From v2 a null list of topics means all that the
//! group has offsets for, and the group has an error code; before, each partition repeats that code.
//! From v8 a request has several groups, from v9 a member of a consumer group names itself and its
//! epoch, and from v10 topics go by id.

use std::collections::{HashMap, HashSet};

use futures_util::future::join_all;
use klamm_groups::{CommittedOffset, FetchedOffset, Isolation};
use klamm_metadata::ClusterImage;
use klamm_protocol::messages::offset_fetch::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchResponseGroup,
    OffsetFetchResponsePartition, OffsetFetchResponseTopic,
};
use klamm_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse, text};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, TopicId, TopicName, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::{TopicRef, error_code};

const FIRST_BY_ID: i16 = 10;

pub(super) async fn handle(
    context: &Context<'_>,
    request: OffsetFetchRequest,
) -> OffsetFetchResponse {
    let OffsetFetchRequest { group_id, topics, mut groups, require_stable } = request;
    let isolation = if require_stable { Isolation::Stable } else { Isolation::LastCommitted };
    if context.version < 8 {
        groups = vec![OffsetFetchRequestGroup { group_id, topics, ..Default::default() }];
    }
    drop_repeats(&mut groups);
    let fetches = groups.into_iter().map(|group| fetch(context, group, isolation));
    let mut groups = join_all(fetches).await;
    let response = OffsetFetchResponse::default();
    match groups.pop_if(|_| context.version < 8) {
        Some(group) => response.with_topics(group.topics).with_error_code(group.error_code),
        None => response.with_groups(groups),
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
            let seen = seen.entry((topic.name.clone(), topic.topic_id)).or_default();
            topic.partition_indexes.retain(|&index| seen.insert(index));
        }
    }
}

async fn fetch(
    context: &Context<'_>,
    group: OffsetFetchRequestGroup,
    isolation: Isolation,
) -> OffsetFetchResponseGroup {
    let fetched = async {
        context.authorize(Operation::Describe, Resource::Group(&group.group_id))?;
        match &group.topics {
            Some(topics) => fetch_named(context, &group, topics, isolation).await,
            None => fetch_all(context, &group, isolation).await,
        }
    };
    let fetched = fetched.await;
    let error_code = error_code(&fetched);
    let topics = match fetched {
        Ok(topics) => topics,
        Err(code) if context.version < 2 => {
            group.topics.iter().flatten().map(|topic| refused(topic, code)).collect()
        }
        Err(_) => Vec::new(),
    };
    OffsetFetchResponseGroup { group_id: group.group_id, topics, error_code }
}

/// A topic that the client may not describe is refused.
async fn fetch_named(
    context: &Context<'_>,
    group: &OffsetFetchRequestGroup,
    topics: &[OffsetFetchRequestTopic],
    isolation: Isolation,
) -> Result<Vec<OffsetFetchResponseTopic>, ErrorCode> {
    let by_id = context.version >= FIRST_BY_ID;
    let refs =
        || topics.iter().map(|topic| TopicRef::new(by_id, &topic.name, TopicId(topic.topic_id)));
    let knows_all = |image: &ClusterImage| refs().all(|topic| topic.name(image).is_ok());
    let image = context.services.image_with(knows_all).await;
    let permitted_name = |topic: TopicRef| {
        let name = topic.name(&image)?;
        context.authorize(Operation::Describe, Resource::Topic(name))?;
        Ok(TopicName::from(name))
    };
    let names: Vec<Result<_, ErrorCode>> = refs().map(permitted_name).collect();
    let mut partitions = Vec::new();
    for (topic, name) in topics.iter().zip(&names) {
        if let Ok(name) = name {
            let indexes = topic.partition_indexes.iter();
            partitions.extend(indexes.map(|&index| TopicPartition::new(name.clone(), index)));
        }
    }
    let fetched = match context.version {
        0 => read_znodes(context, &group.group_id, &partitions).await?,
        _ => {
            let fetched = ask_coordinator(context, group, Some(&partitions), isolation).await?;
            fetched.iter().map(partition).collect()
        }
    };
    let mut fetched = fetched.into_iter();
    let topics = topics.iter().zip(names).map(|(topic, name)| match name {
        Ok(_) => answered(topic, fetched.by_ref().take(topic.partition_indexes.len())),
        Err(code) => refused(topic, code),
    });
    Ok(topics.collect())
}

/// A topic that the client may not describe is left out, as is one that has no id to go by.
async fn fetch_all(
    context: &Context<'_>,
    group: &OffsetFetchRequestGroup,
    isolation: Isolation,
) -> Result<Vec<OffsetFetchResponseTopic>, ErrorCode> {
    let fetched = ask_coordinator(context, group, None, isolation).await?;
    let image = context.services.cluster.image();
    let mut topics = Vec::new();
    for offsets in fetched.chunk_by(|a, b| a.partition.topic == b.partition.topic) {
        let name = &offsets[0].partition.topic;
        let id = image.topic(name).map(|topic| topic.id.0);
        let can_be_named = id.is_some() || context.version < FIRST_BY_ID;
        if can_be_named && context.allows(Operation::Describe, Resource::Topic(name)) {
            topics.push(OffsetFetchResponseTopic {
                name: name.into(),
                topic_id: id.unwrap_or_default(),
                partitions: offsets.iter().map(partition).collect(),
            });
        }
    }
    Ok(topics)
}

async fn ask_coordinator(
    context: &Context<'_>,
    group: &OffsetFetchRequestGroup,
    partitions: Option<&[TopicPartition]>,
    isolation: Isolation,
) -> Result<Vec<FetchedOffset>, ErrorCode> {
    let member = (group.member_id.is_some() || group.member_epoch >= 0)
        .then(|| (group.member_id.as_deref().unwrap_or_default(), group.member_epoch));
    context.services.groups.fetch_offsets(&group.group_id, member, partitions, isolation).await
}

/// v0 calls a partition without a commit unknown.
async fn read_znodes(
    context: &Context<'_>,
    group_id: &str,
    partitions: &[TopicPartition],
) -> Result<Vec<OffsetFetchResponsePartition>, ErrorCode> {
    let offsets = context.services.cluster.znode_offsets(group_id, partitions).await?;
    let replies = partitions.iter().zip(offsets).map(|(key, offset)| match offset {
        Some(offset) => no_offset(key.partition, Ok(())).with_committed_offset(offset.0),
        None => no_offset(key.partition, Err(ErrorCode::UnknownTopicOrPartition)),
    });
    Ok(replies.collect())
}

fn answered(
    topic: &OffsetFetchRequestTopic,
    partitions: impl Iterator<Item = OffsetFetchResponsePartition>,
) -> OffsetFetchResponseTopic {
    let (name, topic_id) = (topic.name.clone(), topic.topic_id);
    OffsetFetchResponseTopic { name, topic_id, partitions: partitions.collect() }
}

fn refused(topic: &OffsetFetchRequestTopic, code: ErrorCode) -> OffsetFetchResponseTopic {
    answered(topic, topic.partition_indexes.iter().map(|&index| no_offset(index, Err(code))))
}

fn partition(fetched: &FetchedOffset) -> OffsetFetchResponsePartition {
    let index = fetched.partition.partition;
    match &fetched.offset {
        Ok(Some(CommittedOffset { offset, leader_epoch, metadata, .. })) => {
            no_offset(index, Ok(()))
                .with_committed_offset(offset.0)
                .with_committed_leader_epoch(LeaderEpoch::to_wire(*leader_epoch))
                .with_metadata(Some(text(metadata)))
        }
        Ok(None) => no_offset(index, Ok(())),
        Err(code) => no_offset(index, Err(*code)),
    }
}

fn no_offset(index: i32, outcome: Result<(), ErrorCode>) -> OffsetFetchResponsePartition {
    OffsetFetchResponsePartition::default()
        .with_partition_index(index)
        .with_committed_offset(Offset::to_wire(None))
        .with_error_code(error_code(&outcome))
}
