//! TxnOffsetCommit: offsets that take effect when a producer's transaction commits.
//!
//! From v3 the producer names the member that it commits for, and is fenced with it. Clients
//! before v2 cannot be told that the coordinator is loading. From v6 topics go by id, and a missing
//! group and a stale member epoch have errors of their own.

use klamm_groups::{Caller, CommitKind, Outcomes};
use klamm_metadata::Feature;
use klamm_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use klamm_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use klamm_protocol::{ErrorCode, TopicId};
use klamm_security::acl::{Operation, Resource};
use klamm_transactions::{ClientProtocol, Producer, TransactionalClient};

use super::Context;
use super::shared::{TopicRef, commit_offsets, error_code, refuse_all};

/// From this version on, committing adds the group's partition to the transaction.
const FIRST_V2: i16 = 5;

pub(super) async fn handle(
    context: &Context<'_>,
    request: TxnOffsetCommitRequest,
) -> TxnOffsetCommitResponse {
    let outcomes = commit(context, &request).await;
    let mut codes = outcomes.into_iter().map(|outcome| match outcome {
        Err(ErrorCode::GroupIdNotFound | ErrorCode::StaleMemberEpoch) if context.version < 6 => {
            ErrorCode::IllegalGeneration.code()
        }
        Err(ErrorCode::CoordinatorLoadInProgress) if context.version < 2 => {
            ErrorCode::CoordinatorNotAvailable.code()
        }
        outcome => error_code(&outcome),
    });
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(partition, code)| {
            TxnOffsetCommitResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(code)
        });
        TxnOffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
            .with_topic_id(topic.topic_id)
    });
    TxnOffsetCommitResponse::default().with_topics(topics.collect())
}

async fn commit(context: &Context<'_>, request: &TxnOffsetCommitRequest) -> Outcomes {
    let by_id = context.version >= 6;
    let topics = request.topics.iter();
    let topics: Vec<_> = topics
        .map(|it| (TopicRef::new(by_id, &it.name, TopicId(it.topic_id)), &*it.partitions))
        .collect();
    if let Err(denied) =
        context.authorize(Operation::Write, Resource::TransactionalId(&request.transactional_id))
    {
        return refuse_all(&topics, denied);
    }
    let producer = Producer::from_wire(request.producer_id.0, request.producer_epoch);
    let has_v2 = context.services.has_feature(Feature::TransactionVersion);
    let protocol = ClientProtocol::of(context.version, FIRST_V2, has_v2);
    let client = TransactionalClient { transactional_id: &request.transactional_id, protocol };
    let admission = context.services.verifier.admit_offsets(client, producer, &request.group_id);
    let caller = Caller {
        group_id: &request.group_id,
        member_id: &request.member_id,
        instance_id: request.group_instance_id.as_deref(),
        generation: request.generation_id,
    };
    let kind = CommitKind::Transactional(producer.id, producer.epoch);
    commit_offsets(context, caller, kind, &topics, admission).await
}
