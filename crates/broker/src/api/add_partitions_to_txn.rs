//! AddPartitionsToTxn: puts partitions in a producer's transaction, all or none.
//!
//! Up to v3 it comes from a classic producer. From v4 it comes from the leaders of partitions, for
//! several transactions, each either to be verified (classic) or to be added to (v2).

use futures_util::future::join_all;
use klamm_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTransaction;
use klamm_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use klamm_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ErrorCode, TopicName};
use klamm_security::acl::{Denied, Operation, Resource};
use klamm_transactions::{Outcomes, Producer};

use super::Context;
use super::shared::{Existence, TopicRef, error_code, fenced_since, refuse_all};

pub(super) async fn handle(
    context: &Context<'_>,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let response = AddPartitionsToTxnResponse::default();
    if context.version >= 4 {
        if let Err(denied) = context.authorize_broker() {
            return response.with_error_code(denied.code());
        }
        let results =
            request.transactions.into_iter().map(|it| serve(context, it, TxnProtocol::V2));
        return response.with_results_by_transaction(join_all(results).await);
    }
    let transaction = AddPartitionsToTxnTransaction::default()
        .with_transactional_id(request.v3_and_below_transactional_id)
        .with_producer_id(request.v3_and_below_producer_id)
        .with_producer_epoch(request.v3_and_below_producer_epoch)
        .with_topics(request.v3_and_below_topics);
    let result = serve(context, transaction, TxnProtocol::Classic).await;
    response.with_results_by_topic_v3_and_below(result.topic_results)
}

async fn serve(
    context: &Context<'_>,
    transaction: AddPartitionsToTxnTransaction,
    protocol: TxnProtocol,
) -> AddPartitionsToTxnResult {
    let outcomes = add(context, &transaction, protocol).await.into_iter();
    let mut outcomes = outcomes.map(|it| it.map_err(|code| fenced_since(2, context.version, code)));
    let topics = transaction.topics.into_iter().map(|topic| {
        let results = topic.partitions.into_iter().zip(&mut outcomes).map(|(index, outcome)| {
            AddPartitionsToTxnPartitionResult::default()
                .with_partition_index(index)
                .with_partition_error_code(error_code(&outcome))
        });
        AddPartitionsToTxnTopicResult::default()
            .with_results_by_partition(results.collect())
            .with_name(topic.name)
    });
    AddPartitionsToTxnResult::default()
        .with_topic_results(topics.collect())
        .with_transactional_id(transaction.transactional_id)
}

async fn add(
    context: &Context<'_>,
    transaction: &AddPartitionsToTxnTransaction,
    protocol: TxnProtocol,
) -> Outcomes {
    let topics: Vec<_> =
        transaction.topics.iter().map(|it| (TopicRef::Name(&it.name), &*it.partitions)).collect();
    let is_client = context.version < 4;
    if is_client
        && let Err(denied) = context
            .authorize(Operation::Write, Resource::TransactionalId(&transaction.transactional_id))
    {
        return refuse_all(&topics, denied);
    }
    let authorize = |topic: &str| match topic {
        _ if !is_client => Ok(()),
        // Only AddOffsetsToTxn puts an internal topic in a client's transaction.
        _ if TopicName::from(topic).is_internal() => Err(Denied::Topic),
        _ => context.authorize(Operation::Write, Resource::Topic(topic)),
    };
    let (existence, existing) = Existence::of(context, &topics, |index| *index, authorize).await;
    let partitions: Vec<_> = existing.into_iter().map(|(partition, ..)| partition).collect();
    let (coordinator, id) = (&context.services.transactions, &transaction.transactional_id);
    let producer = Producer::from_wire(transaction.producer_id.0, transaction.producer_epoch);
    let outcomes = if !existence.is_complete() {
        vec![Err(ErrorCode::OperationNotAttempted); partitions.len()]
    } else if transaction.verify_only {
        coordinator.verify_partitions(id, producer, &partitions).await
    } else {
        let added = coordinator.add_partitions(id, producer, protocol, &partitions).await;
        vec![added; partitions.len()]
    };
    existence.merge(outcomes).collect()
}
