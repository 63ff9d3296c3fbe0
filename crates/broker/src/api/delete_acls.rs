//! DeleteAcls: removes the ACLs that match each filter, and lists them under every such filter.

use std::collections::{BTreeMap, BTreeSet};

use klamm_controller::AclEdit;
use klamm_metadata::acl::{Entry, Pattern};
use klamm_protocol::ApiError;
use klamm_protocol::messages::delete_acls_request::DeleteAclsFilter;
use klamm_protocol::messages::delete_acls_response::{
    DeleteAclsFilterResult, DeleteAclsMatchingAcl,
};
use klamm_protocol::messages::{DeleteAclsRequest, DeleteAclsResponse};
use klamm_security::acl::{AclFilter, Operation, WireAcl};

use super::Context;
use super::shared::code_and_message;

/// Once the filters of a request have matched this many ACLs, the rest of them are refused.
const MAX_MATCHES: usize = 100_000;

type Matches = Result<Vec<(Pattern, Vec<Entry>)>, ApiError>;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DeleteAclsRequest,
) -> DeleteAclsResponse {
    let matches = find(context, &request.filters).await;
    let mut removals = BTreeMap::<_, BTreeSet<_>>::new();
    for (pattern, entries) in matches.iter().flatten().flatten().cloned() {
        removals.entry(pattern).or_default().extend(entries);
    }
    let outcomes = context.services.admin.alter_acls(removals, AclEdit::Remove).await;
    let results = matches.into_iter().map(|matches| {
        let (code, message) = code_and_message(&matches);
        let mut acls = Vec::new();
        for (pattern, entries) in matches.into_iter().flatten() {
            acls.extend(entries.into_iter().map(|it| matching(&pattern, it, &outcomes[&pattern])));
        }
        DeleteAclsFilterResult::default()
            .with_error_code(code)
            .with_error_message(message)
            .with_matching_acls(acls)
    });
    DeleteAclsResponse::default().with_filter_results(results.collect())
}

async fn find(context: &Context<'_>, filters: &[DeleteAclsFilter]) -> Vec<Matches> {
    let image = async {
        context.authorize_for_acls(Operation::Alter)?;
        context.services.admin.current_image().await
    };
    let image = image.await;
    let (mut all, mut count) = (Vec::new(), 0);
    for filter in filters {
        let matches = image.clone().and_then(|image| {
            if count >= MAX_MATCHES {
                let message = "The filters before this one match too many ACLs.";
                return Err(ApiError::invalid_request(message));
            }
            Ok(read(filter)?.select(image.acls()))
        });
        count += matches.iter().flatten().map(|(_, entries)| entries.len()).sum::<usize>();
        all.push(matches);
        tokio::task::consume_budget().await;
    }
    all
}

fn read(filter: &DeleteAclsFilter) -> Result<AclFilter<'_>, ApiError> {
    AclFilter::new(WireAcl {
        resource_type: filter.resource_type_filter,
        name: filter.resource_name_filter.as_deref(),
        pattern_type: filter.pattern_type_filter,
        principal: filter.principal_filter.as_deref(),
        host: filter.host_filter.as_deref(),
        operation: filter.operation,
        permission: filter.permission_type,
    })
}

fn matching(
    pattern: &Pattern,
    entry: Entry,
    outcome: &Result<(), ApiError>,
) -> DeleteAclsMatchingAcl {
    let (code, message) = code_and_message(outcome);
    DeleteAclsMatchingAcl::default()
        .with_error_code(code)
        .with_error_message(message)
        .with_resource_type(pattern.resource_type as i8)
        .with_resource_name(pattern.name.to_string().into())
        .with_pattern_type(pattern.pattern_type as i8)
        .with_principal(entry.principal.into())
        .with_host(entry.host.into())
        .with_operation(entry.operation as i8)
        .with_permission_type(entry.permission as i8)
}
