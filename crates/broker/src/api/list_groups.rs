//! ListGroups: the groups that this broker coordinates, by state from v4 and by type from v5.

use klamm_protocol::messages::{ListGroupsRequest, ListGroupsResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::error_code;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListGroupsRequest,
) -> ListGroupsResponse {
    context.client.note_inspection_of_groups();
    let mut listed = context.services.groups.list_groups(&request).await;
    if let Ok(groups) = &mut listed
        && !context.allows(Operation::Describe, Resource::Cluster)
    {
        groups.retain(|it| context.allows(Operation::Describe, Resource::Group(&it.group_id)));
    }
    ListGroupsResponse::default()
        .with_error_code(error_code(&listed))
        .with_groups(listed.unwrap_or_default())
}
