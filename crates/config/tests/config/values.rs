use std::path::PathBuf;
use std::time::Duration;

use klamm_config::{BrokerConfig, CleanupPolicy, Properties, TopicConfig};
use klamm_protocol::BrokerId;
use klamm_protocol::records::{Compression, TimestampType};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{assert_refused, config, properties};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn defaults_are_kafkas() {
    let config = BrokerConfig::default();
    assert_eq!(config.broker_id, None);
    assert_eq!(config.offsets_retention, 168 * HOUR);
    assert_eq!(config.leader_imbalance_check_interval, Duration::from_secs(300));
    assert_eq!(config.topic_defaults, TopicConfig::default());
    let topic = config.topic_defaults;
    assert_eq!((topic.retention, topic.retention_bytes), (Some(168 * HOUR), None));
    assert_eq!((topic.segment, topic.segment_bytes), (168 * HOUR, 1 << 30));
    assert_eq!(topic.cleanup_policy, CleanupPolicy { delete: true, compact: false });
    assert_eq!(topic.compression_type, None);
}

#[test]
fn internal_topics_need_one_replica_only_on_the_embedded_store() {
    let needs = |config: BrokerConfig| {
        let offsets = config.offsets_topic_replication_factor;
        let transactions = config.transaction_state_log_replication_factor;
        (offsets, transactions, config.transaction_state_log_min_isr)
    };
    assert_eq!(needs(config("")), (1, 1, 1));
    assert_eq!(needs(config("zookeeper.connect=")), (1, 1, 1));
    assert_eq!(needs(config("zookeeper.connect=zk:2181")), (3, 3, 2));
    assert_eq!(needs(config("offsets.topic.replication.factor=2")), (2, 1, 1));
}

#[test]
fn the_finest_unit_of_retention_wins() {
    let retention = |text| config(text).topic_defaults.retention;
    assert_eq!(retention("log.retention.hours=2"), Some(2 * HOUR));
    assert_eq!(retention("log.retention.hours=2 log.retention.minutes=60"), Some(HOUR));
    assert_eq!(retention("log.retention.minutes=9 log.retention.ms=3600000"), Some(HOUR));
    assert_eq!(retention("log.retention.hours=-5"), None);
    assert_eq!(retention("log.retention.hours=2 log.retention.ms=-1"), None);
}

#[test]
fn start_up_forgives_letter_case_and_stray_commas() {
    let config = config(
        "compression.type=ZSTD log.cleanup.policy=Compact,,DELETE, delete.topic.enable=False \
         log.message.timestamp.type=logappendtime log.dirs=/a,/b,",
    );
    let topic = &config.topic_defaults;
    assert_eq!(
        (topic.compression_type, topic.compression_level()),
        (Some(Compression::Zstd), Some(3))
    );
    assert_eq!(topic.cleanup_policy, CleanupPolicy { delete: true, compact: true });
    assert_eq!(topic.message_timestamp_type, TimestampType::LogAppendTime);
    assert!(!config.delete_topic_enable);
    assert_eq!(config.log_dirs, ["/a", "/b"].map(PathBuf::from));
}

#[test]
fn a_bad_value_names_its_key_and_what_is_allowed() {
    for (key, value, reason) in [
        ("num.partitions", "0", "at least 1"),
        ("num.partitions", "3000000000", "type INT"),
        ("num.io.threads", "many", "type INT"),
        ("offsets.topic.segment.bytes", "13", "at least 14"),
        ("transaction.state.log.segment.bytes", "13", "at least 14"),
        ("delete.topic.enable", "yes", "true or false"),
        ("compression.type", "brotli", "one of: uncompressed, zstd"),
        ("log.cleaner.min.cleanable.ratio", "NaN", "type DOUBLE"),
        ("log.cleaner.min.cleanable.ratio", "1.5", "no more than 1"),
        ("log.retention.hours", "0", "-1 or at least 1"),
        ("log.dir", "'/a'", "without quotes"),
        ("log.dirs", "/a,/a/", "only once"),
        ("replica.selector.class", "my.Selector", "RackAwareReplicaSelector"),
        ("max.connections.per.ip.overrides", "somewhere", "host:count"),
        ("replica.lag.time.max.ms", "100", "replica.fetch.wait.max.ms"),
        ("group.min.session.timeout.ms", "2000000", "group.max.session.timeout.ms"),
        ("broker.id.generation.enable", "false", "broker.id"),
    ] {
        assert_refused(&format!("{key}={value}"), key, reason);
    }
}

#[test]
fn security_settings_stop_start_up_unless_they_ask_for_nothing() {
    for (key, value) in [
        ("zookeeper.ssl.crl.enable", "TRUE"),
        ("listener.name.in.principal.builder.class", "my.Builder"),
        ("create.topic.policy.class.name", "my.Policy"),
        ("listener.name.in.plain.sasl.login.class", "my.Login"),
    ] {
        assert_refused(&format!("{key}={value}"), key, "does not support");
    }
    assert_refused("authorizer.class.name=my.Authorizer", "authorizer.class.name", "AclAuthorizer");
    assert_refused("super.users=admin", "super.users", "User:alice");
    config("authorizer.class.name= zookeeper.set.acl=False ssl.keystore.password=unused");
}

#[test]
fn either_key_gives_the_broker_id() {
    assert_eq!(config("node.id=0").broker_id, Some(BrokerId(0)));
    assert_eq!(config("broker.id=-1 node.id=5000").broker_id, Some(BrokerId(5000)));
    assert_refused("broker.id=1 node.id=2", "node.id", "must equal broker.id");
    assert_refused("broker.id=1001 zookeeper.connect=zk", "broker.id", "reserved.broker.max.id");
}

#[test]
fn a_node_of_a_kraft_cluster_does_not_become_a_cluster_of_its_own() {
    let voters = "controller.quorum.voters=1@a:9093,2@b:9093";
    assert_refused(voters, "controller.quorum.voters", "zookeeper.connect");
    assert_refused("process.roles=broker", "process.roles", "zookeeper.connect");
    assert_refused("process.roles=controller", "process.roles", "no separate controllers");
    config(&format!("{voters} zookeeper.connect=zk:2181"));
}

#[test]
fn a_topic_overrides_the_broker_and_a_bad_stored_value_deletes_nothing() {
    let topic = config("message.max.bytes=7 log.retention.hours=1").topic_config(&properties(
        "max.message.bytes=9 retention.ms=soon segment.ms=soon internal.segment.bytes=100 gone=1 \
         leader.replication.throttled.replicas=0:1,2:3",
    ));
    assert_eq!((topic.max_message_bytes, topic.retention), (9, None));
    assert_eq!(topic.segment, 168 * HOUR);
    assert_eq!(topic.segment_bytes, 100);
    assert!(topic.leader_replication_throttled_replicas.contains(2, BrokerId(3)));
    assert!(!topic.leader_replication_throttled_replicas.contains(2, BrokerId(1)));
}

#[test]
fn kafka_3s_timestamp_difference_applies_to_each_limit_that_is_not_set() {
    let limits = |broker: &BrokerConfig, overrides: &str| {
        let topic = broker.topic_config(&properties(overrides));
        [topic.message_timestamp_before_max, topic.message_timestamp_after_max]
            .map(|limit| limit.as_millis() as i64)
    };
    let (plain, difference) = (config(""), "message.timestamp.difference.max.ms");
    assert_eq!(limits(&plain, ""), [i64::MAX, 3_600_000]);
    assert_eq!(limits(&plain.after_takeover(), ""), [i64::MAX; 2]);
    assert_eq!(limits(&plain, &format!("{difference}=5")), [5, 5]);
    assert_eq!(limits(&plain, &format!("{difference}={}", i64::MAX)), [i64::MAX; 2]);
    assert_eq!(limits(&plain, &format!("{difference}=5 message.timestamp.after.max.ms=7")), [5, 7]);
    let limited = config(&format!("log.{difference}=9 log.message.timestamp.before.max.ms=8"));
    assert_eq!(limits(&limited.after_takeover(), ""), [8, 9]);
}

#[test]
fn stored_settings_win_in_order_and_leave_no_trace_once_deleted() {
    let mut fixed = config("max.connections=1 message.max.bytes=1");
    fixed.broker_id = Some(BrokerId(1001));
    let cluster = properties("max.connections=2 message.max.bytes=2 num.partitions=2");
    let live = fixed.with_dynamic(&cluster, &properties("max.connections=3 message.max.bytes=x"));
    assert_eq!((live.max_connections, live.topic_defaults.max_message_bytes), (3, 2));
    assert_eq!((live.num_partitions, live.broker_id), (1, Some(BrokerId(1001))));

    let cleared = live.with_dynamic(&Properties::new(), &Properties::new());
    assert_eq!((cleared.max_connections, cleared.topic_defaults.max_message_bytes), (1, 1));
}

fn broker_key() -> impl Strategy<Value = String> {
    let described = BrokerConfig::default().describe_broker();
    let shown = described.into_iter().filter(|entry| !entry.sensitive);
    prop::sample::select(shown.map(|entry| entry.name).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_text_is_refused_in_one_line_or_described_as_an_equivalent(
        key in broker_key(),
        text in r"-?[0-9]{1,20}|[A-Z]{1,3}://[a-z:\[\]]{0,5}:[0-9]{1,5}|(?s:.{0,8})",
    ) {
        match BrokerConfig::from_properties(&Properties::from([(key.clone(), text)])) {
            Err(error) => prop_assert!(!error.to_string().contains(['\n', '\r'])),
            Ok(config) => {
                let described = config.describe_broker();
                let value = described.iter().find(|entry| entry.name == key).unwrap().value.clone();
                let again = BrokerConfig::from_properties(&Properties::from([(key, value.unwrap())]));
                prop_assert_eq!(again.unwrap().describe_broker(), described);
            }
        }
    }
}
