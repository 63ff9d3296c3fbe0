//! Decides what a client may do, by Kafka's rules.
//!
//! A super user may do anything. For anyone else a deny wins, an allow comes next, and a resource
//! with no ACLs at all follows `allow.everyone.if.no.acl.found`. A pattern whose znode is malformed
//! denies everything.

mod binding;
mod resource;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::net::IpAddr;

use klamm_config::BrokerConfig;
use klamm_metadata::acl::{Entry, Pattern, PatternType, Permission, ResourceType, WILDCARD};
use klamm_metadata::{Acls, PatternAcls};

pub use self::binding::{AclFilter, WireAcl, new_acl};
pub use self::resource::{Denied, Resource};
use crate::Principal;
pub use klamm_metadata::acl::Operation;

/// Who asks, and from where.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub principal: &'a Principal,
    pub address: IpAddr,
}

pub struct Authorizer {
    /// Names, without `User:`.
    super_users: BTreeSet<String>,
    allows_without_acls: bool,
}

impl Authorizer {
    /// `None` if the settings ask for no authorizer.
    pub fn new(config: &BrokerConfig) -> Option<Self> {
        config.authorizer_class_name.as_ref().filter(|name| !name.is_empty())?;
        let principals = config.super_users.iter().flat_map(|list| list.split(';'));
        let users = principals.filter_map(|principal| principal.trim().strip_prefix("User:"));
        Some(Self {
            super_users: users.map(String::from).collect(),
            allows_without_acls: config.allow_everyone_if_no_acl_found,
        })
    }

    pub fn allows(
        &self,
        acls: &Acls,
        caller: Caller<'_>,
        operation: Operation,
        resource: Resource<'_>,
    ) -> bool {
        if self.super_users.contains(caller.principal.name()) {
            return true;
        }
        let (mut has_acls, mut is_allowed) = (false, false);
        for rules in acls.covering(resource.kind(), resource.name()) {
            match verdict(rules, caller, operation) {
                Some(Permission::Deny) => return false,
                Some(Permission::Allow) => is_allowed = true,
                None => {}
            }
            has_acls = true;
        }
        is_allowed || (!has_acls && self.allows_without_acls)
    }

    /// Whether there could be a topic to which the caller may write.
    pub fn allows_writing_a_topic(&self, acls: &Acls, caller: Caller<'_>) -> bool {
        let says = |rules, permission| verdict(rules, caller, Operation::Write) == Some(permission);
        let may_write =
            |name: &str| self.allows(acls, caller, Operation::Write, Resource::Topic(name));
        let is_open = |pattern: Pattern| match pattern.pattern_type {
            PatternType::Literal => may_write(&pattern.name),
            // A literal deny takes away only one of the names with this prefix.
            PatternType::Prefixed => may_write(&format!("{}/", pattern.name)),
        };
        // No pattern has a slash, so this name stands for all that have no ACLs of their own.
        may_write("/")
            || acls
                .of_type(ResourceType::Topic)
                .any(|(pattern, rules)| says(rules, Permission::Allow) && is_open(pattern))
    }
}

/// What the ACLs of one pattern say, if any of them applies.
fn verdict(rules: &PatternAcls, caller: Caller<'_>, operation: Operation) -> Option<Permission> {
    let PatternAcls::Entries(entries) = rules else { return Some(Permission::Deny) };
    let applying = entries.iter().filter(|it| covers(it, operation) && names(it, caller));
    applying.map(|entry| entry.permission).min_by_key(|it| *it != Permission::Deny)
}

/// Only an allow implies other operations.
fn covers(entry: &Entry, wanted: Operation) -> bool {
    use Operation::*;
    let implies = matches!(
        (entry.operation, wanted),
        (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
    );
    entry.operation == All
        || entry.operation == wanted
        || (implies && entry.permission == Permission::Allow)
}

/// Hosts are compared as addresses, so that any spelling of an IPv6 address works.
fn names(entry: &Entry, caller: Caller<'_>) -> bool {
    let user = entry.principal.strip_prefix("User:");
    let is_caller = |host: IpAddr| host.to_canonical() == caller.address.to_canonical();
    user.is_some_and(|user| user == WILDCARD || user == caller.principal.name())
        && (entry.host == WILDCARD || entry.host.parse().is_ok_and(is_caller))
}
