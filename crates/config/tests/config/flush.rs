//! Which settings make a topic acknowledge from the page cache.

use klamm_config::{Properties, TopicConfig};
use klamm_protocol::TopicName;

use super::{assert_refused, config, properties};

#[test]
fn a_topic_syncs_unless_kafka_would_not_under_the_flush_settings_that_are_given() {
    for (broker, topic, syncs) in [
        ("", "", true),
        ("", "flush.messages=1", true),
        ("", "flush.ms=0", true),
        ("", "flush.messages=2", false),
        ("", "flush.ms=1", false),
        ("", "flush.ms=9223372036854775807", false),
        ("", "flush.messages=1 flush.ms=1000", true),
        ("", "flush.messages=1000 flush.ms=0", true),
        ("", "flush.ms=soon", true),
        ("log.flush.interval.messages=1000", "", false),
        ("log.flush.interval.messages=1000", "flush.messages=1", true),
        ("log.flush.interval.messages=1000", "flush.ms=0", true),
        ("log.flush.interval.messages=1", "flush.ms=1000", true),
        ("log.flush.interval.ms=1000", "", false),
        ("log.flush.interval.ms=1000", "flush.ms=0", true),
        ("log.flush.interval.ms=1000", "flush.messages=1", true),
        ("log.flush.scheduler.interval.ms=1000", "", false),
    ] {
        let (config, overrides) = (config(broker), properties(topic));
        assert_eq!(config.topic_config(&overrides).syncs_every_write(), syncs, "{broker}; {topic}");

        let described = config.describe_topic(&overrides).into_iter();
        let values: Properties = described.filter_map(|it| Some((it.name, it.value?))).collect();
        let shown = TopicConfig::described_as(&values);
        assert_eq!(shown.syncs_every_write(), syncs, "{broker}; {topic}");
    }
}

#[test]
fn a_broker_describes_the_default_of_flush_messages_that_is_in_force() {
    for (broker, value) in [("", "1"), ("log.flush.interval.ms=5", "9223372036854775807")] {
        let described = config(broker).describe_broker();
        let setting = described.iter().find(|it| it.name == "log.flush.interval.messages");
        assert_eq!(setting.unwrap().value.as_deref(), Some(value));
    }
}

#[test]
fn only_the_broker_can_make_an_internal_topic_use_the_page_cache() {
    let offsets = TopicName::from(TopicName::CONSUMER_OFFSETS);
    for (broker, topic, syncs) in [
        ("", "flush.messages=1000 flush.ms=1000", true),
        ("log.flush.interval.messages=1000", "", false),
        ("log.flush.interval.messages=1000", "flush.messages=1", true),
    ] {
        let (config, stored) = (config(broker), properties(topic));
        let in_force = config.topic_config(&config.topic_overrides(&offsets, &stored));
        assert_eq!(in_force.syncs_every_write(), syncs, "{broker}; {topic}");
    }
}

#[test]
fn a_mistyped_key_that_would_sync_a_broker_which_does_not_stops_start_up() {
    let text = "log.flush.interval.ms=1000 flush.messages=1";
    assert_refused(text, "flush.messages", "log.flush.interval.messages");
}
