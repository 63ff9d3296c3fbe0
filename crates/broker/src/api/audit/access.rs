//! The lines of requests about ACLs, quotas and credentials.

use klamm_metadata::acl::{Operation, PatternType, Permission, ResourceType};
use klamm_protocol::messages::{
    AlterClientQuotasRequest, AlterUserScramCredentialsRequest, CreateAclsRequest,
    DeleteAclsRequest,
};
use klamm_security::quota::entity_from_wire;

use super::line::{Audited, Codes, Line, State, listed, quoted_key};
use crate::api::Context;

/// An ACL, or a filter for some, from its fields on the wire.
fn acl(
    [permission, operation, pattern, resource]: [i8; 4],
    [principal, host, name]: [Option<&str>; 3],
) -> String {
    let permission = Permission::from_wire(permission).map_or("any", Permission::name);
    let operation = Operation::from_wire(operation).map_or("any", Operation::name);
    let pattern = PatternType::from_wire(pattern).map_or("any", PatternType::name);
    let resource = ResourceType::from_wire(resource).map_or("any", ResourceType::name);
    let [principal, host, name] =
        [principal, host, name].map(|it| it.map_or("any".into(), |it| format!("{it:?}")));
    format!("{permission} {principal} from {host} {operation} on {pattern} {resource} {name}")
}

impl Audited for CreateAclsRequest {
    fn lines(&self, response: Option<&Self::Response>, _: &[State; 2]) -> Vec<Line> {
        let mut codes = response.into_iter().flat_map(|it| &it.results).map(|it| it.error_code);
        let lines = self.creations.iter().map(|it| {
            let coded =
                [it.permission_type, it.operation, it.resource_pattern_type, it.resource_type];
            let named = [&it.principal, &it.host, &it.resource_name].map(|it| Some(it.as_str()));
            Line::new(format!("Create the ACL: {}", acl(coded, named)), codes.next())
        });
        lines.collect()
    }
}

impl Audited for DeleteAclsRequest {
    /// One for each ACL that was found, or else for the filter.
    fn lines(&self, response: Option<&Self::Response>, _: &[State; 2]) -> Vec<Line> {
        let mut results = response.into_iter().flat_map(|it| &it.filter_results);
        let mut lines = Vec::new();
        for filter in &self.filters {
            let result = results.next();
            let found = result.map_or(&[][..], |result| &result.matching_acls);
            lines.extend(found.iter().map(|it| {
                let coded = [it.permission_type, it.operation, it.pattern_type, it.resource_type];
                let named =
                    [&it.principal, &it.host, &it.resource_name].map(|it| Some(it.as_str()));
                Line::new(format!("Delete the ACL: {}", acl(coded, named)), [it.error_code])
            }));
            if found.is_empty() && result.is_none_or(|result| result.error_code != 0) {
                let coded = [
                    filter.permission_type,
                    filter.operation,
                    filter.pattern_type_filter,
                    filter.resource_type_filter,
                ];
                let named =
                    [&filter.principal_filter, &filter.host_filter, &filter.resource_name_filter]
                        .map(Option::as_deref);
                lines.push(Line::new(
                    format!("Delete the ACLs: {}", acl(coded, named)),
                    result.map(|it| it.error_code),
                ));
            }
        }
        lines
    }
}

impl Audited for AlterClientQuotasRequest {
    fn is_a_change(&self, _: &Context<'_>) -> bool {
        !self.validate_only
    }

    fn lines(&self, response: Option<&Self::Response>, [before, _]: &[State; 2]) -> Vec<Line> {
        let mut codes = response.into_iter().flat_map(|it| &it.entries).map(|it| it.error_code);
        let lines = self.entries.iter().map(|asked| {
            let parts =
                asked.entity.iter().map(|it| (it.entity_type.as_str(), it.entity_name.as_deref()));
            let stored =
                entity_from_wire(parts.clone()).ok().map(|it| before.image.entity_config(&it));
            let entity = listed(parts.map(|(kind, name)| match name {
                Some(name) => format!("the {} {name:?}", quoted_key(kind)),
                None => format!("the default {}", quoted_key(kind)),
            }));
            let changes = asked.ops.iter().map(|op| {
                // A user's credentials are stored beside its quotas, and are no numbers.
                let old =
                    stored.and_then(|stored| stored.get(op.key.as_str())?.parse::<f64>().ok());
                let [old, new] = [old, (!op.remove).then_some(op.value)]
                    .map(|it| it.map_or("unset".into(), |it| it.to_string()));
                format!("{} from {old} to {new}", quoted_key(&op.key))
            });
            Line::new(format!("Change the quotas of {entity}: {}", listed(changes)), codes.next())
        });
        lines.collect()
    }
}

impl Audited for AlterUserScramCredentialsRequest {
    fn lines(&self, response: Option<&Self::Response>, _: &[State; 2]) -> Vec<Line> {
        let results = response.into_iter().flat_map(|it| &it.results);
        let mut codes = Codes::new(results.map(|it| (it.user.as_str(), it.error_code)));
        let deletions = self.deletions.iter().map(|it| ("Delete", it.name.as_str(), it.mechanism));
        let upsertions = self.upsertions.iter().map(|it| ("Set", it.name.as_str(), it.mechanism));
        let lines = deletions.chain(upsertions).map(|(verb, user, mechanism)| {
            let mechanism = match mechanism {
                1 => "SCRAM-SHA-256",
                2 => "SCRAM-SHA-512",
                _ => "SCRAM",
            };
            Line::new(
                format!("{verb} the {mechanism} credential of the user {user:?}"),
                codes.take(user),
            )
        });
        lines.collect()
    }
}
