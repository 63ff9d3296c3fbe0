//! Lists, creates and deletes ACLs.

use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::acl::{Entry, Operation, Pattern, PatternType, Permission, ResourceType};
use klamm_protocol::messages::acls::{AclCreation, AclDescription, DeleteAclsFilter};
use klamm_protocol::messages::{CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest};
use klamm_security::acl::WireAcl;

use crate::client::wire;
use crate::{Client, Error, Result};

/// The code that matches every value of its field.
const ANY: i8 = 1;

pub type Acls = BTreeMap<Pattern, BTreeSet<Entry>>;

/// Which patterns a name in a filter stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameMatch {
    /// The literal and the prefixed pattern of that name.
    #[default]
    Any = 1,
    /// Every pattern that covers a resource of that name.
    Match = 2,
    Literal = 3,
    Prefixed = 4,
}

/// Selects ACLs. `None` matches anything.
#[derive(Clone, Debug, Default)]
pub struct AclFilter {
    pub resource: Option<(ResourceType, String)>,
    pub name_match: NameMatch,
    pub entry: Option<Entry>,
}

impl AclFilter {
    pub fn to_wire(&self) -> WireAcl<Option<&str>> {
        let entry = self.entry.as_ref();
        WireAcl {
            resource_type: self.resource.as_ref().map_or(ANY, |(kind, _)| *kind as i8),
            name: self.resource.as_ref().map(|(_, name)| name.as_str()),
            pattern_type: self.name_match as i8,
            principal: entry.map(|entry| entry.principal.as_str()),
            host: entry.map(|entry| entry.host.as_str()),
            operation: entry.map_or(ANY, |entry| entry.operation as i8),
            permission: entry.map_or(ANY, |entry| entry.permission as i8),
        }
    }
}

impl Client {
    pub async fn acls(&self, filter: &AclFilter) -> Result<Acls> {
        let filter = filter.to_wire();
        let request = DescribeAclsRequest::default()
            .with_resource_type_filter(filter.resource_type)
            .with_resource_name_filter(filter.name.map(wire))
            .with_pattern_type_filter(filter.pattern_type)
            .with_principal_filter(filter.principal.map(wire))
            .with_host_filter(filter.host.map(wire))
            .with_operation(filter.operation)
            .with_permission_type(filter.permission);
        let reply = self.retry(|| self.send_to_any(&request)).await?;
        Error::check_with(reply.error_code, &reply.error_message)?;
        let described = reply.resources.iter().map(|it| {
            let pattern = Pattern {
                resource_type: known("resource type", it.resource_type, ResourceType::from_wire)?,
                pattern_type: known("pattern type", it.pattern_type, PatternType::from_wire)?,
                name: it.resource_name.as_str().into(),
            };
            Ok((pattern, it.acls.iter().map(read_entry).collect::<Result<_>>()?))
        });
        described.collect()
    }

    /// An ACL that exists is no error. After a failure, some of the others may have been created.
    pub async fn create_acls(&self, pattern: &Pattern, entries: &BTreeSet<Entry>) -> Result<()> {
        let creations = entries.iter().map(|entry| {
            AclCreation::default()
                .with_resource_type(pattern.resource_type as i8)
                .with_resource_name(wire(&pattern.name))
                .with_resource_pattern_type(pattern.pattern_type as i8)
                .with_principal(wire(&entry.principal))
                .with_host(wire(&entry.host))
                .with_operation(entry.operation as i8)
                .with_permission_type(entry.permission as i8)
        });
        let request = CreateAclsRequest::default().with_creations(creations.collect());
        let attempt = || async {
            let results = self.send_to_any(&request).await?.results;
            results.iter().try_for_each(|it| Error::check_with(it.error_code, &it.error_message))
        };
        self.retry(attempt).await
    }

    /// Deletes every ACL that one of the filters matches.
    pub async fn delete_acls(&self, filters: &[AclFilter]) -> Result<()> {
        let filters = filters.iter().map(AclFilter::to_wire).map(|filter| {
            DeleteAclsFilter::default()
                .with_resource_type_filter(filter.resource_type)
                .with_resource_name_filter(filter.name.map(wire))
                .with_pattern_type_filter(filter.pattern_type)
                .with_principal_filter(filter.principal.map(wire))
                .with_host_filter(filter.host.map(wire))
                .with_operation(filter.operation)
                .with_permission_type(filter.permission)
        });
        let request = DeleteAclsRequest::default().with_filters(filters.collect());
        let attempt = || async {
            for result in self.send_to_any(&request).await?.filter_results {
                Error::check_with(result.error_code, &result.error_message)?;
                for acl in result.matching_acls {
                    Error::check_with(acl.error_code, &acl.error_message)?;
                }
            }
            Ok(())
        };
        self.retry(attempt).await
    }
}

fn read_entry(acl: &AclDescription) -> Result<Entry> {
    Ok(Entry {
        principal: acl.principal.to_string(),
        host: acl.host.to_string(),
        operation: known("operation", acl.operation, Operation::from_wire)?,
        permission: known("permission type", acl.permission_type, Permission::from_wire)?,
    })
}

fn known<T>(field: &str, code: i8, read: fn(i8) -> Option<T>) -> Result<T> {
    read(code).ok_or_else(|| {
        Error::Malformed(format!("an ACL has the {field} {code}, which this client does not know"))
    })
}
