//! ListGroups: the groups that this broker coordinates, by state from v4 and by type from v5.

use kafka_protocol::messages::{ListGroupsRequest, ListGroupsResponse};

use super::Context;
use super::shared::error_code;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListGroupsRequest,
) -> ListGroupsResponse {
    let listed = context.services.groups.list_groups(&request).await;
    ListGroupsResponse::default()
        .with_error_code(error_code(&listed))
        .with_groups(listed.unwrap_or_default())
}
