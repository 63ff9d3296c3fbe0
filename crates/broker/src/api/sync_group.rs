//! SyncGroup: the leader hands in the assignment, and each member waits for its part.
//!
//! From v5 a member must say which protocol it believes the group to use.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{SyncGroupRequest, SyncGroupResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;

pub(super) async fn handle(context: &Context<'_>, request: SyncGroupRequest) -> SyncGroupResponse {
    let names_protocol = request.protocol_type.is_some() && request.protocol_name.is_some();
    let synced = if context.version < 5 || names_protocol {
        async {
            context.authorize(Operation::Read, Resource::Group(&request.group_id))?;
            context.services.groups.sync(&request).await
        }
        .await
    } else {
        Err(ErrorCode::InconsistentGroupProtocol)
    };
    synced.unwrap_or_else(|code| SyncGroupResponse::default().with_error_code(code.code()))
}
