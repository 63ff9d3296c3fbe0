//! EndTxn: commits or aborts. The reply comes when the decision is safe, before the markers.
//!
//! From v5 the transaction is of v2, and the reply has the producer's next id and epoch.

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};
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
    let outcome = if request.committed { TxnOutcome::Commit } else { TxnOutcome::Abort };
    let (coordinator, response) = (&context.services.transactions, EndTxnResponse::default());
    match coordinator.end_transaction(&request.transactional_id, producer, protocol, outcome).await
    {
        Ok(next) => response.with_producer_id(next.id.0.into()).with_producer_epoch(next.epoch.0),
        Err(code) => response.with_error_code(fenced_since(2, context.version, code).code()),
    }
}
