//! DescribeGroups: the state and members of classic groups.
//!
//! A group that does not exist or is not classic is Dead, which is an error only from v6. A group
//! named twice is described once.

use futures_util::future::join_all;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_groups_response::DescribedGroup;
use klamm_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse, GroupId};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::distinct;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeGroupsRequest,
) -> DescribeGroupsResponse {
    context.client.note_inspection_of_groups();
    let mut groups = join_all(distinct(&request.groups).map(|id| describe(context, id))).await;
    for group in groups.iter_mut().filter(|group| group.error_code == 0) {
        group.authorized_operations = context.authorized_operations(
            Resource::Group(&group.group_id),
            request.include_authorized_operations,
        );
    }
    DescribeGroupsResponse::default().with_groups(groups)
}

async fn describe(context: &Context<'_>, id: &GroupId) -> DescribedGroup {
    let bare = || DescribedGroup::default().with_group_id(id.clone());
    if let Err(denied) = context.authorize(Operation::Describe, Resource::Group(id)) {
        return bare().with_error_code(denied.code());
    }
    let dead = || bare().with_group_state("Dead".into());
    match context.services.groups.describe_group(id).await {
        Ok(group) => group,
        Err(error) if error.code != ErrorCode::GroupIdNotFound => {
            bare().with_error_code(error.code.code())
        }
        Err(_) if context.version < 6 => dead(),
        Err(error) => {
            dead().with_error_code(error.code.code()).with_error_message(error.wire_message())
        }
    }
}
