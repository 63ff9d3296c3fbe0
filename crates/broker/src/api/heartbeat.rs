//! Heartbeat: keeps a member's session alive, and tells it when to join again.

use klamm_groups::Caller;
use klamm_protocol::messages::{HeartbeatRequest, HeartbeatResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::error_code;

pub(super) async fn handle(context: &Context<'_>, request: HeartbeatRequest) -> HeartbeatResponse {
    if let Err(denied) = context.authorize(Operation::Read, Resource::Group(&request.group_id)) {
        return HeartbeatResponse::default().with_error_code(denied.code());
    }
    let caller = Caller {
        group_id: &request.group_id,
        member_id: &request.member_id,
        instance_id: request.group_instance_id.as_deref(),
        generation: request.generation_id,
    };
    let outcome = context.services.groups.heartbeat(caller).await;
    HeartbeatResponse::default().with_error_code(error_code(&outcome))
}
