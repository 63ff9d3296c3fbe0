//! ACLs as requests give them: new ones, and filters for those that exist.

use klamm_metadata::acl::{
    Entry, Operation, Pattern, PatternType, Permission, ResourceType, WILDCARD,
};
use klamm_metadata::{Acls, PatternAcls};
use klamm_protocol::ApiError;

use super::Resource;

/// The code that matches every value of its field.
const ANY: i8 = 1;
/// The pattern type of a filter for all the patterns that cover a resource.
const MATCH: i8 = 2;
/// Longer text could not be described in the older versions of DescribeAcls.
const MAX_TEXT: usize = i16::MAX as usize;

/// The fields of an ACL in a request. In a filter, text is optional.
#[derive(Clone, Copy)]
pub struct WireAcl<Text> {
    pub resource_type: i8,
    pub name: Text,
    pub pattern_type: i8,
    pub principal: Text,
    pub host: Text,
    pub operation: i8,
    pub permission: i8,
}

fn known<T>(field: &str, code: i8, parse: fn(i8) -> Option<T>) -> Result<T, ApiError> {
    parse(code).ok_or_else(|| ApiError::invalid_request(format!("Invalid {field} {code}")))
}

fn known_or_any<T>(
    field: &str,
    code: i8,
    parse: fn(i8) -> Option<T>,
) -> Result<Option<T>, ApiError> {
    (code != ANY).then(|| known(field, code, parse)).transpose()
}

/// Checks an ACL that is to be created.
pub fn new_acl(acl: WireAcl<&str>) -> Result<(Pattern, Entry), ApiError> {
    let pattern = Pattern {
        resource_type: known("resourceType", acl.resource_type, ResourceType::from_wire)?,
        pattern_type: known("patternType", acl.pattern_type, PatternType::from_wire)?,
        name: acl.name.into(),
    };
    let entry = Entry {
        principal: acl.principal.into(),
        host: acl.host.into(),
        operation: known("operation", acl.operation, Operation::from_wire)?,
        permission: known("permissionType", acl.permission, Permission::from_wire)?,
    };
    let cluster = Resource::Cluster.name();
    if pattern.resource_type == ResourceType::Cluster && acl.name != cluster {
        Err(ApiError::invalid_request(format!(
            "The only valid name for the CLUSTER resource is {cluster}"
        )))
    } else if acl.name.is_empty() {
        Err(ApiError::invalid_request("Invalid empty resource name"))
    } else if !pattern.is_storable() {
        Err(ApiError::invalid_request(
            "The resource name must be a legal name for a znode, without any '/'",
        ))
    } else if !acl.principal.contains(':') {
        Err(ApiError::invalid_request("A principal must have its type, as in User:alice"))
    } else if [acl.name, acl.principal, acl.host].iter().any(|text| text.len() > MAX_TEXT) {
        Err(ApiError::invalid_request(format!(
            "A name, principal or host may have at most {MAX_TEXT} bytes"
        )))
    } else {
        Ok((pattern, entry))
    }
}

/// Selects ACLs. `None` matches anything.
pub struct AclFilter<'a> {
    resource_type: Option<ResourceType>,
    pattern_type: Option<PatternType>,
    name: Option<&'a str>,
    /// Whether the wildcard and the prefixes of `name` match as well.
    is_covering: bool,
    principal: Option<&'a str>,
    host: Option<&'a str>,
    operation: Option<Operation>,
    permission: Option<Permission>,
}

impl<'a> AclFilter<'a> {
    pub fn new(filter: WireAcl<Option<&'a str>>) -> Result<Self, ApiError> {
        let WireAcl { name, principal, host, .. } = filter;
        let is_covering = filter.pattern_type == MATCH;
        let pattern_type = if is_covering { ANY } else { filter.pattern_type };
        Ok(Self {
            resource_type: known_or_any(
                "resourceType",
                filter.resource_type,
                ResourceType::from_wire,
            )?,
            pattern_type: known_or_any("patternType", pattern_type, PatternType::from_wire)?,
            operation: known_or_any("operation", filter.operation, Operation::from_wire)?,
            permission: known_or_any("permissionType", filter.permission, Permission::from_wire)?,
            name,
            is_covering,
            principal,
            host,
        })
    }

    /// The matching ACLs, by pattern.
    pub fn select(&self, acls: &Acls) -> Vec<(Pattern, Vec<Entry>)> {
        let kinds = ResourceType::ALL.iter().filter(|kind| admits(self.resource_type, **kind));
        let patterns = kinds.flat_map(|&kind| self.patterns(acls, kind));
        let selected = patterns.filter_map(|(pattern, rules)| {
            let PatternAcls::Entries(entries) = rules else { return None };
            let entries: Vec<_> = entries.iter().filter(|it| self.matches(it)).cloned().collect();
            let is_wanted = admits(self.pattern_type, pattern.pattern_type) && !entries.is_empty();
            is_wanted.then_some((pattern, entries))
        });
        selected.collect()
    }

    fn patterns<'b>(&self, acls: &'b Acls, kind: ResourceType) -> Vec<(Pattern, &'b PatternAcls)> {
        use PatternType::{Literal, Prefixed};
        let Some(name) = self.name else { return acls.of_type(kind).collect() };
        let mut wanted = vec![(Literal, name)];
        if self.is_covering {
            wanted.extend((name != WILDCARD).then_some((Literal, WILDCARD)));
            wanted.extend(acls.prefixes_of(kind, name).map(|(prefix, _)| (Prefixed, &**prefix)));
        } else {
            wanted.push((Prefixed, name));
        }
        let found = wanted.into_iter().filter_map(|(pattern_type, name)| {
            let rules = acls.get(kind, pattern_type, name)?;
            Some((Pattern { resource_type: kind, pattern_type, name: name.into() }, rules))
        });
        found.collect()
    }

    fn matches(&self, entry: &Entry) -> bool {
        admits(self.principal, &entry.principal)
            && admits(self.host, &entry.host)
            && admits(self.operation, entry.operation)
            && admits(self.permission, entry.permission)
    }
}

fn admits<T: PartialEq>(wanted: Option<T>, value: T) -> bool {
    wanted.is_none_or(|wanted| wanted == value)
}
