//! EndTxn: commits or aborts. The reply comes when the decision is safe, before the markers.
//!
//! From v5 the transaction is of v2, and the reply has the producer's next id and epoch. That
//! version is refused while the feature is off.

use klamm_metadata::Feature;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{EndTxnRequest, EndTxnResponse};
use klamm_protocol::records::{TxnOutcome, TxnProtocol};
use klamm_security::acl::{Operation, Resource};
use klamm_transactions::Producer;

use super::Context;
use super::shared::fenced_since;

pub(super) async fn handle(context: &Context<'_>, request: EndTxnRequest) -> EndTxnResponse {
    if let Err(denied) =
        context.authorize(Operation::Write, Resource::TransactionalId(&request.transactional_id))
    {
        return EndTxnResponse::default().with_error_code(denied.code());
    }
    let producer = Producer::from_wire(request.producer_id.0, request.producer_epoch);
    let protocol = if context.version >= 5 { TxnProtocol::V2 } else { TxnProtocol::Classic };
    if protocol == TxnProtocol::V2 && !has_v2(context).await {
        return EndTxnResponse::default().with_error_code(ErrorCode::UnsupportedVersion.code());
    }
    let outcome = if request.committed { TxnOutcome::Commit } else { TxnOutcome::Abort };
    let (coordinator, response) = (&context.services.transactions, EndTxnResponse::default());
    match coordinator.end_transaction(&request.transactional_id, producer, protocol, outcome).await
    {
        Ok(next) => response.with_producer_id(next.id.0.into()).with_producer_epoch(next.epoch.0),
        Err(code) => response.with_error_code(fenced_since(2, context.version, code).code()),
    }
}

/// The client may have heard of an upgrade from another broker first.
async fn has_v2(context: &Context<'_>) -> bool {
    let is_on = || context.services.has_feature(Feature::TransactionVersion);
    context.services.image_with(|_| is_on()).await;
    is_on()
}
