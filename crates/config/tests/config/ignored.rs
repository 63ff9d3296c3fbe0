//! Which keys without effect stop start-up, and which only warn.

use klamm_config::{BrokerConfig, Properties};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{assert_refused, config};

const LISTENERS: &str = "listeners=OPEN://host:1,SASL://host:2,SASL_SSL://host:3,VOTES://host:4 \
    listener.security.protocol.map=OPEN:PLAINTEXT,SASL:SASL_PLAINTEXT,SASL_SSL:SASL_SSL \
    inter.broker.listener.name=OPEN controller.listener.names=VOTES";

#[test]
fn a_mistyped_key_that_protects_is_refused_with_what_to_write() {
    for (key, value, advice) in [
        ("ssl.client.authentication", "required", "ssl.client.auth"),
        ("authorizer.class", "a.B", "authorizer.class.name"),
        ("SSL_CLIENT_AUTH", "required", "ssl.client.auth"),
        ("KAFKA_SSL_CLIENT_AUTH", "required", "ssl.client.auth"),
        ("cfg.ssl.client.auth", "required", "ssl.client.auth"),
        ("ssl.protocols", "TLSv1.3", "remove it"),
        ("sasl.enabled", "true", "remove it"),
        ("superusers", "User:a", "super.users"),
        ("zookeeper.set.acls", "true", "zookeeper.set.acl"),
        ("listener", "SSL://:1", "listeners"),
        ("listeners.name.plaintext.ssl.client.auth", "required", "remove it"),
        ("create.topic.policy.class", "a.B", "create.topic.policy.class.name"),
        ("host.name", "127.0.0.1", "in listeners"),
        ("klamm.http.anonymus.access", "none", "klamm.http.anonymous.access"),
        ("log.retention.days", "365", "log.retention."),
        ("retention.ms", "-1", "log.retention.ms"),
        ("cleanup.policy", "compact", "log.cleanup.policy"),
        ("min.in.sync.replicas", "2", "min.insync.replicas"),
        ("delete.topic.enabled", "false", "delete.topic.enable"),
        ("client.auth", "required", "ssl.client.auth"),
        ("authoriser.class", "a.B", "authorizer.class.name"),
        ("retention.hours", "8760", "log.retention.hours"),
        ("log.retension.days", "365", "remove it"),
        ("offsets.retention.hours", "8760", "remove it"),
        ("min.isr", "2", "min.insync.replicas"),
        ("klamm.http.login", "SASL", "remove it"),
        ("export", "KAFKA_AUTHORIZER_CLASS_NAME=a.B", "authorizer.class.name"),
        ("javax.net.ssl.trustStore", "/ca", "remove it"),
        ("listeners.name.client.port.ssl.client.auth", "required", "remove it"),
        ("plaintext.max.connections", "5", "listener.name.plaintext.max.connections"),
        ("sasl.enabled.mechanisms", "PLAIN", "No listener asks for a login"),
        ("ssl.keystore.key", "-----BEGIN", "cut short"),
        ("logs.dirs", "/data", "log.dirs"),
    ] {
        assert_refused(&format!("{key}={value}"), key, advice);
    }
}

#[test]
fn an_unknown_key_that_is_someone_elses_or_asks_for_no_more_is_passed_over() {
    config(
        "security.protocol=SSL sasl.mechanism=PLAIN sasl.username=a ssl.ca.location=/ca \
         cruise.control.metrics.reporter.ssl.truststore.location=/ca producer.sasl.jaas.config=x \
         ssl.service.host=10.0.0.1 ssl.port=9093 listener.name=A replication.factor=1 \
         ssl.enabled=false ssl.client.authentication= retention.ms=1000 min.in.sync.replicas=1 \
         delete.topic.enabled=true log.retention.check.interval=5 retention.hours=1 min.isr=1 \
         inter.broker.security.protocol=PLAINTEXT ssl.port.9093.tcp=tcp zookeeper.sasl.enabled=true",
    );
}

#[test]
fn a_listeners_key_that_restricts_and_takes_no_effect_is_refused() {
    for (key, value, advice) in [
        ("ssl.ssl.client.auth", "required", "listeners: open, sasl, sasl_ssl"),
        ("outside.plain.sasl.jaas.config", "users", "listeners: open, sasl, sasl_ssl"),
        ("outside.max.connections", "5", "listeners: open, sasl, sasl_ssl"),
        ("ssl.client.authentication", "required", "listeners: open, sasl, sasl_ssl"),
        ("open.ssl.client.auth", "required", "a protocol with TLS"),
        ("open.plain.sasl.jaas.config", "users", "a protocol with SASL"),
        ("sasl.plian.sasl.jaas.config", "users", "before sasl.jaas.config"),
        ("sasl_ssl.ssl.client.authentication", "required", "such as ssl.client.auth"),
        ("sasl_ssl.plain.ssl.client.auth", "required", "without a mechanism"),
        ("sasl.max.connections.per.ip", "5", "without a listener"),
        ("sasl.authorizer.class.name", "a.B", "without a listener"),
    ] {
        let key = format!("listener.name.{key}");
        assert_refused(&format!("{LISTENERS} {key}={value}"), &key, advice);
    }
}

#[test]
fn a_listeners_key_that_takes_effect_or_keeps_nobody_out_is_accepted() {
    for setting in [
        "sasl_ssl.ssl.client.auth=required",
        "SASL.SSL.scram-sha-512.sasl.jaas.config=module",
        "sasl.connections.max.reauth.ms=5",
        "open.max.connections=5",
        "open.num.network.threads=5",
        "votes.plain.sasl.jaas.config=users",
        "outside.ssl.keystore.location=/keys",
        "outside.ssl.client.auth=none",
    ] {
        config(&format!("{LISTENERS} listener.name.{setting}"));
    }
}

#[test]
fn denying_by_default_needs_an_authorizer() {
    let key = "allow.everyone.if.no.acl.found";
    assert_refused(&format!("{key}=false"), key, "authorizer.class.name=");
    config(&format!("{key}=true"));
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_slip_of_one_letter_drops_a_protection_or_shows_its_value(
        (key, value) in prop::sample::select(vec![
            ("ssl.client.auth", "required"),
            ("ssl.truststore.location", "/secret"),
            ("sasl.enabled.mechanisms", "SCRAM-SHA-512"),
            ("authorizer.class.name", "kafka.security.authorizer.AclAuthorizer"),
            ("zookeeper.set.acl", "true"),
            ("listener.security.protocol.map", "PLAINTEXT:SSL"),
            ("listener.name.plaintext.max.connections", "77"),
            ("log.retention.hours", "-1"),
            ("min.insync.replicas", "22"),
        ]),
        place: prop::sample::Index,
        replacement in "[xq]?",
    ) {
        let mut mistyped = key.to_owned();
        let place = place.index(key.len());
        mistyped.replace_range(place..=place, &replacement);
        prop_assume!(mistyped != key);
        let outcome = BrokerConfig::from_properties(&Properties::from([(mistyped, value.into())]));
        prop_assert!(outcome.is_err_and(|error| !error.to_string().contains(value)));
    }
}
