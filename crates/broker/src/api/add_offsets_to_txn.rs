//! AddOffsetsToTxn: puts a group's partition of `__consumer_offsets` in a classic transaction.

use klamm_coordinator::InternalTopic;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use klamm_protocol::records::TxnProtocol;
use klamm_security::acl::{Operation, Resource};
use klamm_transactions::Producer;

use super::Context;
use super::shared::{error_code, fenced_since};

pub(super) async fn handle(
    context: &Context<'_>,
    request: AddOffsetsToTxnRequest,
) -> AddOffsetsToTxnResponse {
    let added = add(context, &request).await.map_err(|code| fenced_since(2, context.version, code));
    AddOffsetsToTxnResponse::default().with_error_code(error_code(&added))
}

async fn add(context: &Context<'_>, request: &AddOffsetsToTxnRequest) -> Result<(), ErrorCode> {
    context.authorize(Operation::Write, Resource::TransactionalId(&request.transactional_id))?;
    context.authorize(Operation::Read, Resource::Group(&request.group_id))?;
    let (services, topic) = (context.services, InternalTopic::ConsumerOffsets);
    // A producer sends this before it looks for the group's coordinator, which creates the topic.
    services.ensure_internal_topic(topic.name()).await;
    let partition = topic.partition_of(&request.group_id, &services.cluster.image());
    let partitions = [partition.ok_or(ErrorCode::CoordinatorLoadInProgress)?];
    let producer = Producer::from_wire(request.producer_id.0, request.producer_epoch);
    let id = &request.transactional_id;
    services.transactions.add_partitions(id, producer, TxnProtocol::Classic, &partitions).await
}
