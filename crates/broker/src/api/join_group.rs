//! JoinGroup: waits for the group's next generation, and gives its leader the members.
//!
//! v0 has no rebalance timeout. From v4 a dynamic member is first refused with the id to use. A
//! refusal's protocol name is null from v7, and empty before.

use klamm_groups::Client;
use klamm_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::member_host;

pub(super) async fn handle(context: &Context<'_>, request: JoinGroupRequest) -> JoinGroupResponse {
    let host = member_host(context.client.address.ip());
    let client = Client { id: &context.client_id, host: &host, version: context.version };
    let mut response = match context.authorize(Operation::Read, Resource::Group(&request.group_id))
    {
        Ok(()) => {
            context.services.catch_up_for_group(&request.group_id).await;
            context.services.groups.join(&request, client).await
        }
        Err(denied) => {
            JoinGroupResponse::default().with_error_code(denied.code()).with_protocol_name(None)
        }
    };
    if context.version < 7 {
        response.protocol_name.get_or_insert_default();
    }
    response
}
