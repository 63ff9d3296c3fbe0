//! ListTransactions: the transactional ids that this broker coordinates.
//!
//! They are filtered by state and producer id, from v1 by age, and from v2 by a regular expression.

use klamm_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListTransactionsRequest,
) -> ListTransactionsResponse {
    let listed = context.services.transactions.list(&request).await;
    let mut response = listed
        .unwrap_or_else(|code| ListTransactionsResponse::default().with_error_code(code.code()));
    response.transaction_states.retain(|it| {
        context.allows(Operation::Describe, Resource::TransactionalId(&it.transactional_id))
    });
    response
}
