//! DescribeTransactions: the producer, state and partitions of transactional ids.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_transactions_response::TransactionState;
use klamm_protocol::messages::{DescribeTransactionsRequest, DescribeTransactionsResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::distinct;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeTransactionsRequest,
) -> DescribeTransactionsResponse {
    let mut states = Vec::new();
    for id in distinct(&request.transactional_ids) {
        let described = describe(context, id).await;
        let refusal = |code: ErrorCode| TransactionState::default().with_error_code(code.code());
        states.push(described.unwrap_or_else(refusal).with_transactional_id(id.clone()));
    }
    DescribeTransactionsResponse::default().with_transaction_states(states)
}

async fn describe(context: &Context<'_>, id: &str) -> Result<TransactionState, ErrorCode> {
    context.authorize(Operation::Describe, Resource::TransactionalId(id))?;
    let mut state = context.services.transactions.describe(id).await?;
    state.topics.retain(|it| context.allows(Operation::Describe, Resource::Topic(&it.topic)));
    Ok(state)
}
