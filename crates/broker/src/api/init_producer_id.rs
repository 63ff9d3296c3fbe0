//! InitProducerId: a producer's id and epoch.
//!
//! An idempotent producer gets a new id from any broker. A transactional one gets its transactional
//! id's next epoch from the coordinator, and from v3 may say which it had.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_security::acl::{Operation, Resource};
use klamm_transactions::{Producer, ProducerIds};

use super::Context;
use super::shared::{fenced_since, millis};

pub(super) async fn handle(
    context: &Context<'_>,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let response = InitProducerIdResponse::default();
    match init(context, &request).await {
        Ok(Producer { id, epoch }) => {
            response.with_producer_id(id.0.into()).with_producer_epoch(epoch.0)
        }
        Err(code) => {
            let code = fenced_since(4, context.version, code);
            response.with_error_code(code.code()).with_producer_epoch(-1)
        }
    }
}

async fn init(
    context: &Context<'_>,
    request: &InitProducerIdRequest,
) -> Result<Producer, ErrorCode> {
    match &request.transactional_id {
        Some(id) => context.authorize(Operation::Write, Resource::TransactionalId(id))?,
        None if context.may_write_some_topic() => {}
        None => context.authorize(Operation::IdempotentWrite, Resource::Cluster)?,
    }
    let claim = match (request.producer_id.0, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(ErrorCode::InvalidRequest),
        (id, epoch) => Some(Producer::from_wire(id, epoch)),
    };
    let (services, timeout) = (context.services, millis(request.transaction_timeout_ms));
    match &request.transactional_id {
        Some(id) => services.transactions.init_producer(id, timeout, claim).await,
        None => services.producer_ids.next().await.map(Producer::first),
    }
}
