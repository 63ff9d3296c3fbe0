//! OffsetForLeaderEpoch: where an epoch ends, by which a consumer finds that a log was truncated.
//!
//! An epoch that the leader cannot place gives -1 for both the epoch and the offset.

use klamm_protocol::LeaderEpoch;
use klamm_protocol::messages::offset_for_leader_epoch_request::OffsetForLeaderPartition;
use klamm_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use klamm_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
use klamm_replication::{Replicas, TopicKey, end_offset_for_epoch};
use klamm_security::acl::Operation;

use super::Context;

pub(super) async fn handle(
    context: &Context<'_>,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let replicas = &context.services.replicas;
    let keys: Vec<_> = request.topics.iter().map(|it| TopicKey::Name((&it.topic).into())).collect();
    let partitions = keys.iter().zip(&request.topics).flat_map(|(key, topic)| {
        topic.partitions.iter().map(move |partition| (key, partition.partition))
    });
    replicas.catch_up_for(partitions).await;
    let mut response = OffsetForLeaderEpochResponse::default();
    for (key, topic) in keys.iter().zip(request.topics) {
        let permitted = context.authorize_topic_or_cluster(
            Operation::Describe,
            &topic.topic,
            Operation::ClusterAction,
        );
        let mut result = OffsetForLeaderTopicResult::default().with_topic(topic.topic);
        for asked in &topic.partitions {
            result.partitions.push(match permitted {
                Ok(()) => end_offset(replicas, key, asked).await,
                Err(denied) => EpochEndOffset::default()
                    .with_partition(asked.partition)
                    .with_error_code(denied.code()),
            });
        }
        response.topics.push(result);
    }
    response
}

async fn end_offset(
    replicas: &Replicas,
    topic: &TopicKey,
    asked: &OffsetForLeaderPartition,
) -> EpochEndOffset {
    let epoch = LeaderEpoch::from_wire(asked.leader_epoch);
    let current = LeaderEpoch::from_wire(asked.current_leader_epoch);
    let found = match replicas.get(topic, asked.partition) {
        Ok(replica) => end_offset_for_epoch(&replica, epoch, current).await,
        Err(error) => Err(error),
    };
    let reply = EpochEndOffset::default().with_partition(asked.partition);
    match found {
        Ok(Some((epoch, offset))) => reply.with_leader_epoch(epoch.0).with_end_offset(offset.0),
        Ok(None) => reply,
        Err(error) => reply.with_error_code(error.code().code()),
    }
}
