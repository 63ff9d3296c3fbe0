//! CreateAcls: answers once the new ACLs are in force on this broker. One that exists is no error.

use std::collections::{BTreeMap, BTreeSet};

use klamm_controller::AclEdit;
use klamm_metadata::acl::{Entry, Pattern};
use klamm_protocol::ApiError;
use klamm_protocol::messages::create_acls_request::AclCreation;
use klamm_protocol::messages::create_acls_response::AclCreationResult;
use klamm_protocol::messages::{CreateAclsRequest, CreateAclsResponse};
use klamm_security::acl::{Operation, WireAcl, new_acl};

use super::Context;
use super::shared::code_and_message;

pub(super) async fn handle(
    context: &Context<'_>,
    request: CreateAclsRequest,
) -> CreateAclsResponse {
    let permitted = context.authorize_for_acls(Operation::Alter);
    let acls = request.creations.iter().map(|it| permitted.clone().and_then(|()| read(it)));
    let acls: Vec<_> = acls.collect();
    let mut additions = BTreeMap::<_, BTreeSet<_>>::new();
    for (pattern, entry) in acls.iter().flatten().cloned() {
        additions.entry(pattern).or_default().insert(entry);
    }
    let outcomes = context.services.admin.alter_acls(additions, AclEdit::Add).await;
    let results = acls.into_iter().map(|acl| {
        let outcome = acl.and_then(|(pattern, _)| outcomes[&pattern].clone());
        let (code, message) = code_and_message(&outcome);
        AclCreationResult::default().with_error_code(code).with_error_message(message)
    });
    CreateAclsResponse::default().with_results(results.collect())
}

fn read(creation: &AclCreation) -> Result<(Pattern, Entry), ApiError> {
    new_acl(WireAcl {
        resource_type: creation.resource_type,
        name: &creation.resource_name,
        pattern_type: creation.resource_pattern_type,
        principal: &creation.principal,
        host: &creation.host,
        operation: creation.operation,
        permission: creation.permission_type,
    })
}
