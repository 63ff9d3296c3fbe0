//! DescribeAcls: the ACLs that match a filter, by pattern.

use klamm_metadata::acl::{Entry, Pattern};
use klamm_protocol::ApiError;
use klamm_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use klamm_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};
use klamm_security::acl::{AclFilter, Operation, WireAcl};

use super::Context;
use super::shared::code_and_message;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeAclsRequest,
) -> DescribeAclsResponse {
    let found = find(context, &request).await;
    let (code, message) = code_and_message(&found);
    DescribeAclsResponse::default()
        .with_error_code(code)
        .with_error_message(message)
        .with_resources(found.into_iter().flatten().map(describe).collect())
}

async fn find(
    context: &Context<'_>,
    request: &DescribeAclsRequest,
) -> Result<Vec<(Pattern, Vec<Entry>)>, ApiError> {
    context.authorize_for_acls(Operation::Describe)?;
    let filter = AclFilter::new(WireAcl {
        resource_type: request.resource_type_filter,
        name: request.resource_name_filter.as_deref(),
        pattern_type: request.pattern_type_filter,
        principal: request.principal_filter.as_deref(),
        host: request.host_filter.as_deref(),
        operation: request.operation,
        permission: request.permission_type,
    })?;
    // A tool lists what it has just added, perhaps through another broker.
    context.services.cluster.catch_up().await;
    Ok(filter.select(context.services.cluster.image().acls()))
}

fn describe((pattern, entries): (Pattern, Vec<Entry>)) -> DescribeAclsResource {
    let acls = entries.into_iter().map(|entry| {
        AclDescription::default()
            .with_principal(entry.principal.into())
            .with_host(entry.host.into())
            .with_operation(entry.operation as i8)
            .with_permission_type(entry.permission as i8)
    });
    DescribeAclsResource::default()
        .with_resource_type(pattern.resource_type as i8)
        .with_resource_name(pattern.name.to_string().into())
        .with_pattern_type(pattern.pattern_type as i8)
        .with_acls(acls.collect())
}
