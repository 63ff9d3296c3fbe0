//! AddOffsetsToTxn: puts a group's partition of `__consumer_offsets` in a classic transaction.

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ErrorCode, TopicName};
use klamm_security::acl::{Operation, Resource};
use klamm_transactions::Producer;

use super::Context;
use super::shared::{error_code, fenced_since};
use crate::coordinators::home_of;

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
    let (services, topic) = (context.services, TopicName::CONSUMER_OFFSETS);
    // A producer sends this before it looks for the group's coordinator, which creates the topic.
    services.ensure_internal_topic(topic).await;
    let home = home_of(&services.cluster.image(), topic, &request.group_id);
    let home = [home.ok_or(ErrorCode::CoordinatorLoadInProgress)?];
    let producer = Producer::from_wire(request.producer_id.0, request.producer_epoch);
    let id = &request.transactional_id;
    services.transactions.add_partitions(id, producer, TxnProtocol::Classic, &home).await
}
