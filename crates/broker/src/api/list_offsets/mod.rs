//! ListOffsets: finds an offset by time, or at either end of the log.
//!
//! Negative timestamps are named positions, each from the version that brought it. A lookup that
//! finds nothing gives offset -1 and timestamp -1, with no error.

mod by_segment;

use std::collections::{HashMap, HashSet};

use klamm_protocol::messages::list_offsets_request::ListOffsetsPartition;
use klamm_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use klamm_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch, Timestamp};
use klamm_replication::{Isolation, ListedOffset, OffsetQuery, OffsetTarget, TopicKey};
use klamm_security::acl::Operation;

use super::Context;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListOffsetsRequest,
) -> ListOffsetsResponse {
    if context.version == 0 {
        return Box::pin(by_segment::handle(context, request)).await;
    }
    let topics: Vec<_> =
        request.topics.iter().map(|it| (TopicKey::Name((&it.name).into()), it)).collect();
    let mut mentions: HashMap<(&TopicKey, i32), usize> = HashMap::new();
    for (key, topic) in &topics {
        for partition in &topic.partitions {
            *mentions.entry((key, partition.partition_index)).or_default() += 1;
        }
    }
    context.services.replicas.catch_up_for(mentions.keys().copied()).await;
    // A broker is shown the log's end, and a consumer only what it may read.
    let is_consumer = BrokerId::from_wire(request.replica_id.0).is_none();
    let isolation = is_consumer.then(|| Isolation::from_wire(request.isolation_level));
    let mut response = ListOffsetsResponse::default();
    let mut answered = HashSet::new();
    for (key, topic) in &topics {
        let mut replies = ListOffsetsTopicResponse::default().with_name(topic.name.clone());
        let permitted = context.authorize_topic(Operation::Describe, key).map_err(|it| it.code());
        let partitions = topic.partitions.iter();
        for partition in partitions.filter(|it| answered.insert((key, it.partition_index))) {
            let found = match (permitted, mentions[&(key, partition.partition_index)]) {
                (Err(code), _) => Err(code),
                (_, 1) => find(context, key, partition, isolation).await,
                _ => Err(ErrorCode::InvalidRequest),
            };
            let reply = reply(found, context.version);
            replies.partitions.push(reply.with_partition_index(partition.partition_index));
        }
        response.topics.push(replies);
    }
    response.topics.retain(|topic| !topic.partitions.is_empty());
    response
}

async fn find(
    context: &Context<'_>,
    topic: &TopicKey,
    partition: &ListOffsetsPartition,
    isolation: Option<Isolation>,
) -> Result<Option<ListedOffset>, ErrorCode> {
    let target = match (partition.timestamp, context.version) {
        (time @ 0.., _) => OffsetTarget::Time(Timestamp(time)),
        (-1, _) => OffsetTarget::Latest,
        (-2, _) | (-4, 8..) => OffsetTarget::Earliest,
        (-3, 7..) => OffsetTarget::MaxTimestamp,
        (-5, 9..) | (-6, 11..) => OffsetTarget::Tiered,
        _ => return Err(ErrorCode::UnsupportedVersion),
    };
    let leader_epoch = LeaderEpoch::from_wire(partition.current_leader_epoch);
    let found = async {
        let replica = context.services.replicas.get(topic, partition.partition_index)?;
        let query = OffsetQuery { target, isolation, leader_epoch };
        context.services.replicas.list_offset(&replica, query).await
    };
    found.await.map_err(|error| match error.code() {
        ErrorCode::OffsetNotAvailable if context.version < 5 => ErrorCode::LeaderNotAvailable,
        code => code,
    })
}

fn reply(
    found: Result<Option<ListedOffset>, ErrorCode>,
    version: i16,
) -> ListOffsetsPartitionResponse {
    let reply = ListOffsetsPartitionResponse::default();
    match found {
        Ok(Some(found)) => reply
            .with_offset(found.offset.0)
            .with_timestamp(found.timestamp.0)
            .with_leader_epoch(LeaderEpoch::to_wire(found.leader_epoch.filter(|_| version >= 4))),
        Ok(None) => reply,
        Err(error) => reply.with_error_code(error.code()),
    }
}
