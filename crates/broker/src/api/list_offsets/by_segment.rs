//! Version 0 of ListOffsets, which lists the offsets at which segments start.
//!
//! A partition may be named more than once, since one query gives only one end of its log.

use std::collections::HashMap;

use klamm_protocol::messages::list_offsets_request::ListOffsetsPartition;
use klamm_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use klamm_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};
use klamm_protocol::{ErrorCode, Offset, Timestamp};
use klamm_replication::{OffsetTarget, SegmentQuery, TopicKey};
use klamm_security::acl::Operation;

use crate::api::Context;

const CONSUMER_REPLICA_ID: i32 = -1;
const DEBUGGING_REPLICA_ID: i32 = -2;
/// Once a reply has this many offsets, each further partition gets only its first.
const MAX_OFFSETS: usize = 100_000;
/// Each mention of a partition looks at all its segments.
const MAX_MENTIONS: usize = 8;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListOffsetsRequest,
) -> ListOffsetsResponse {
    let keys: Vec<_> = request.topics.iter().map(|it| TopicKey::Name((&it.name).into())).collect();
    let partitions = keys.iter().zip(&request.topics).flat_map(|(key, topic)| {
        topic.partitions.iter().map(move |partition| (key, partition.partition_index))
    });
    context.services.replicas.catch_up_for(partitions).await;
    let (mut response, mut room) = (ListOffsetsResponse::default(), MAX_OFFSETS);
    let mut mentions = HashMap::new();
    for (key, topic) in keys.iter().zip(&request.topics) {
        let mut replies = ListOffsetsTopicResponse::default().with_name(topic.name.clone());
        let permitted = context.authorize_topic(Operation::Describe, key).map_err(|it| it.code());
        for partition in &topic.partitions {
            let count = mentions.entry((key, partition.partition_index)).or_insert(0);
            *count += 1;
            let found = match permitted {
                Ok(()) if *count > MAX_MENTIONS => Err(ErrorCode::InvalidRequest),
                Ok(()) => find(context, key, partition, request.replica_id.0, room).await,
                Err(code) => Err(code),
            };
            let mut reply = ListOffsetsPartitionResponse::default()
                .with_partition_index(partition.partition_index);
            match found {
                Ok(offsets) => reply.old_style_offsets.extend(offsets.iter().map(|it| it.0)),
                Err(error) => reply.error_code = error.code(),
            }
            room = room.saturating_sub(reply.old_style_offsets.len());
            replies.partitions.push(reply);
        }
        response.topics.push(replies);
    }
    response
}

async fn find(
    context: &Context<'_>,
    topic: &TopicKey,
    partition: &ListOffsetsPartition,
    replica_id: i32,
    room: usize,
) -> Result<Vec<Offset>, ErrorCode> {
    let target = match partition.timestamp {
        time @ 0.. => OffsetTarget::Time(Timestamp(time)),
        -1 => OffsetTarget::Latest,
        -2 => OffsetTarget::Earliest,
        _ => return Err(ErrorCode::UnsupportedVersion),
    };
    let query = SegmentQuery {
        target,
        max_offsets: usize::try_from(partition.max_num_offsets).unwrap_or(0).min(room.max(1)),
        is_consumer: replica_id == CONSUMER_REPLICA_ID,
        may_ask_follower: replica_id == DEBUGGING_REPLICA_ID,
    };
    let replicas = &context.services.replicas;
    let replica = replicas.get(topic, partition.partition_index).map_err(|error| error.code())?;
    replicas.list_segment_starts(&replica, query).await.map_err(|error| match error.code() {
        ErrorCode::OffsetNotAvailable => ErrorCode::LeaderNotAvailable,
        code => code,
    })
}
