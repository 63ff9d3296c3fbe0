//! LeaveGroup: removes members at once, where their sessions would take a while to expire.
//!
//! From v3 a request has several members, each with its own error code.

use klamm_protocol::messages::leave_group_request::MemberIdentity;
use klamm_protocol::messages::leave_group_response::MemberResponse;
use klamm_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::error_code;

pub(super) async fn handle(
    context: &Context<'_>,
    request: LeaveGroupRequest,
) -> LeaveGroupResponse {
    if let Err(denied) = context.authorize(Operation::Read, Resource::Group(&request.group_id)) {
        return LeaveGroupResponse::default().with_error_code(denied.code());
    }
    let groups = &context.services.groups;
    if context.version < 3 {
        let member = MemberIdentity::default().with_member_id(request.member_id);
        let left = groups.leave(&request.group_id, &[member]).await;
        let outcome = left.and_then(|outcomes| outcomes.into_iter().collect::<Result<(), _>>());
        return LeaveGroupResponse::default().with_error_code(error_code(&outcome));
    }
    let left = groups.leave(&request.group_id, &request.members).await;
    let members =
        request.members.into_iter().zip(left.iter().flatten()).map(|(member, outcome)| {
            MemberResponse::default()
                .with_member_id(member.member_id)
                .with_group_instance_id(member.group_instance_id)
                .with_error_code(error_code(outcome))
        });
    LeaveGroupResponse::default().with_error_code(error_code(&left)).with_members(members.collect())
}
