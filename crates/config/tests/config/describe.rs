use klamm_config::{Described, Properties, Source};

use crate::{config, properties};

fn find<'a>(described: &'a [Described], name: &str) -> &'a Described {
    described.iter().find(|entry| entry.name == name).unwrap()
}

fn synonyms(entry: &Described) -> Vec<(&str, &str, Source)> {
    let synonyms = entry.synonyms.iter();
    synonyms
        .map(|synonym| (&*synonym.name, synonym.value.as_deref().unwrap(), synonym.source))
        .collect()
}

#[test]
fn a_topic_lists_every_source_in_order_of_precedence() {
    let config = config("log.retention.ms=4 log.retention.minutes=5")
        .with_dynamic(&properties("log.retention.ms=3"), &properties("log.retention.ms=2"));
    let described = config.describe_topic(&properties("retention.ms=1"));
    assert_eq!(
        synonyms(find(&described, "retention.ms")),
        [
            ("retention.ms", "1", Source::Topic),
            ("log.retention.ms", "2", Source::DynamicBroker),
            ("log.retention.ms", "3", Source::DynamicCluster),
            ("log.retention.ms", "4", Source::Static),
            ("log.retention.minutes", "5", Source::Static),
            ("log.retention.hours", "168", Source::Default),
        ]
    );
}

#[test]
fn a_topic_without_overrides_has_a_default_for_each_of_kafkas_keys() {
    let described = config("").describe_topic(&Properties::new());
    assert_eq!(described.len(), 37);
    assert!(
        described.iter().all(|entry| entry.source() == Source::Default && entry.value.is_some())
    );
}

#[test]
fn values_are_printed_as_java_prints_them() {
    for (given, printed) in [("1", "1.0"), ("0", "0.0"), ("1e-4", "1.0E-4"), (".00025", "2.5E-4")] {
        let key = "min.cleanable.dirty.ratio";
        let described = config("").describe_topic(&properties(&format!("{key}={given}")));
        assert_eq!(find(&described, key).value.as_deref(), Some(printed));
    }
}

#[test]
fn a_secret_is_neither_described_nor_printed() {
    let stored = properties("custom.token=hunter2");
    let config = config("ssl.key.password=hunter2 misspelt=hunter2").with_dynamic(&stored, &stored);
    let described = [config.describe_broker(), config.describe_cluster_defaults()].concat();
    assert!(find(&described, "ssl.key.password").sensitive);
    assert!(!format!("{described:?} {config:?}").contains("hunter2"));
}

#[test]
fn the_cluster_default_shows_only_what_is_stored_for_every_broker() {
    let config = config("max.connections=1")
        .with_dynamic(&properties("max.connections=2"), &properties("max.connections=3"));
    let [entry] = &config.describe_cluster_defaults()[..] else { panic!("one key is stored") };
    assert_eq!(entry.value.as_deref(), Some("2"));
    assert_eq!(synonyms(entry), [("max.connections", "2", Source::DynamicCluster)]);
}
