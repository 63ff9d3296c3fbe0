use std::sync::Arc;

use klamm_metadata::acl::Operation::*;
use klamm_metadata::acl::PatternType::{Literal, Prefixed};
use klamm_metadata::acl::Permission::{Allow, Deny};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

type Acl<'a> = (PatternType, &'a str, Permission, &'a str, &'a str, Operation);

fn topic_pattern(pattern_type: PatternType, name: &str) -> Pattern {
    Pattern { resource_type: ResourceType::Topic, pattern_type, name: name.into() }
}

fn topic_acls(list: &[Acl]) -> Acls {
    let mut acls = Acls::default();
    for &(pattern_type, name, permission, principal, host, operation) in list {
        let mut entries = match acls.get(ResourceType::Topic, pattern_type, name) {
            Some(PatternAcls::Entries(entries)) => (**entries).clone(),
            _ => BTreeSet::new(),
        };
        entries.insert(Entry {
            principal: principal.into(),
            host: host.into(),
            operation,
            permission,
        });
        acls.set(topic_pattern(pattern_type, name), Some(PatternAcls::Entries(Arc::new(entries))));
    }
    acls
}

fn authorizer(allows_without_acls: bool) -> Authorizer {
    let mut config = BrokerConfig::default();
    config.authorizer_class_name = Some("kafka.security.authorizer.AclAuthorizer".into());
    config.super_users = Some("User:root ; User:CN=a,O=b".into());
    config.allow_everyone_if_no_acl_found = allows_without_acls;
    Authorizer::new(&config).unwrap()
}

fn asks(
    authorizer: &Authorizer,
    acls: &Acls,
    who: &str,
    operation: Operation,
    topic: &str,
) -> bool {
    let (user, address) = who.split_once('@').unwrap_or((who, "10.0.0.1"));
    let caller = Caller { principal: &Principal::user(user), address: address.parse().unwrap() };
    authorizer.allows(acls, caller, operation, Resource::Topic(topic))
}

fn may(acls: &Acls, who: &str, operation: Operation, topic: &str) -> bool {
    asks(&authorizer(false), acls, who, operation, topic)
}

#[test]
fn a_deny_on_any_covering_pattern_wins() {
    let acls = topic_acls(&[
        (Literal, "*", Allow, "User:*", "*", All),
        (Prefixed, "pay", Deny, "User:ann", "*", Write),
        (Literal, "payroll", Allow, "User:ann", "*", Write),
    ]);
    assert!(!may(&acls, "ann", Write, "payroll"));
    assert!(may(&acls, "ann", Read, "payroll"));
    assert!(may(&acls, "ann", Write, "pa"));
    assert!(may(&acls, "bob", Write, "payroll"));
}

#[test]
fn only_an_allow_implies_describing() {
    for (granted, implied) in [
        (Read, Describe),
        (Write, Describe),
        (Delete, Describe),
        (Alter, Describe),
        (AlterConfigs, DescribeConfigs),
    ] {
        let allow = (Literal, "t", Allow, "User:ann", "*", granted);
        let acls = topic_acls(&[allow, (Literal, "t", Deny, "User:ann", "*", granted)]);
        assert!(may(&acls, "ann", implied, "t"));
        assert!(!may(&acls, "ann", granted, "t"));
        assert!(!may(&acls, "ann", Create, "t"));
    }
}

#[test]
fn hosts_are_compared_as_addresses() {
    let acls = topic_acls(&[
        (Literal, "t", Allow, "User:ann", "0:0:0:0:0:0:0:1", Read),
        (Literal, "t", Allow, "User:ann", "10.0.0.2", Read),
    ]);
    assert!(may(&acls, "ann@::1", Read, "t"));
    assert!(may(&acls, "ann@::ffff:10.0.0.2", Read, "t"));
    assert!(!may(&acls, "ann@10.0.0.3", Read, "t"));
}

#[test]
fn any_acl_on_a_resource_ends_the_default_for_everyone() {
    let acls = topic_acls(&[(Prefixed, "t", Allow, "User:ann", "*", Read)]);
    assert!(asks(&authorizer(true), &acls, "bob", Write, "other"));
    assert!(!asks(&authorizer(true), &acls, "bob", Write, "t1"));
    assert!(!may(&acls, "bob", Write, "other"));
}

#[test]
fn a_malformed_pattern_admits_only_super_users() {
    let mut acls = topic_acls(&[(Literal, "*", Allow, "User:*", "*", All)]);
    acls.set(topic_pattern(Prefixed, "t"), Some(PatternAcls::Malformed));
    assert!(!asks(&authorizer(true), &acls, "ann", Read, "t1"));
    assert!(may(&acls, "ann", Read, "other"));
    assert!(may(&acls, "root", Read, "t1") && may(&acls, "CN=a,O=b", Read, "t1"));
}

#[test]
fn writing_some_topic_needs_an_allow_that_no_deny_covers_whole() {
    let caller = Caller { principal: &Principal::user("ann"), address: [10, 0, 0, 1].into() };
    let may_write = |allow: (PatternType, &str), deny: (PatternType, &str)| {
        let acls = topic_acls(&[
            (allow.0, allow.1, Allow, "User:ann", "*", Write),
            (deny.0, deny.1, Deny, "User:ann", "*", All),
        ]);
        authorizer(false).allows_writing_a_topic(&acls, caller)
    };
    assert!(may_write((Prefixed, "ab"), (Literal, "ab")));
    assert!(may_write((Prefixed, "ab"), (Prefixed, "abc")));
    assert!(may_write((Literal, "*"), (Prefixed, "a")));
    assert!(!may_write((Prefixed, "ab"), (Prefixed, "a")));
    assert!(!may_write((Literal, "ab"), (Literal, "ab")));
    assert!(!may_write((Literal, "ab"), (Literal, "*")));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_index_finds_exactly_the_prefixes_of_a_name(
        prefixes in prop::collection::btree_set("[aéè]{1,4}", 0..40),
        name in "[aéè]{0,6}",
    ) {
        let list = prefixes.iter().map(|it| (Prefixed, &**it, Allow, "User:*", "*", All));
        let acls = topic_acls(&list.collect::<Vec<_>>());
        let found = acls.prefixes_of(ResourceType::Topic, &name).map(|(it, _)| it.to_string());
        let expected = prefixes.iter().rev().filter(|it| name.starts_with(*it)).cloned();
        prop_assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }
}
