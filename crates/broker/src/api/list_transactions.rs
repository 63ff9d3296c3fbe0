//! ListTransactions: the transactional ids that this broker coordinates.
//!
//! They are filtered by state and producer id, from v1 by age, and from v2 by a regular expression.

use kafka_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};

use super::Context;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListTransactionsRequest,
) -> ListTransactionsResponse {
    let listed = context.services.transactions.list(&request).await;
    listed.unwrap_or_else(|code| ListTransactionsResponse::default().with_error_code(code.code()))
}
