//! Which stored settings stop start-up.

use klamm_protocol::BrokerId;

use crate::{config, properties};

fn check_broker(given: &str, stored: &str) -> Result<(), String> {
    let checked = config(given).check_stored_for_broker(Some(BrokerId(2)), &properties(stored));
    checked.map_err(|error| error.to_string())
}

#[test]
fn a_stored_protection_that_would_be_ignored_is_refused_with_its_znode() {
    for (stored, advice) in [
        ("listeners=SSL://:9093", "inter.broker.listener.name"),
        ("advertised.listeners=OTHER://a:1", "has no entry for OTHER"),
        (
            "listener.name.plaintext.ssl.principal.mapping.rulez=A",
            "such as ssl.principal.mapping.rules",
        ),
        ("sasl.oauthbearer.jwks.endpoint.url=file:///keys", "in the settings file"),
        ("zookeeper.ssl.keystore.password=secret", "in the settings file"),
        ("log.retention.hours=-1", "in the settings file"),
        ("log.retention.ms=forever", "Not a number"),
        ("retention.ms=-1", "log.retention.ms"),
        ("principal.builder.class=a.B", "does not support"),
    ] {
        let (key, _) = stored.split_once('=').unwrap();
        let message = check_broker("", stored).unwrap_err();
        let source = format!("{key} (from the znode /config/brokers/2)");
        assert!(message.contains(&source) && message.contains(advice), "{message}");
        assert!(!message.contains("secret"), "{message}");
        assert_eq!(check_broker(&format!("klamm.ignored.stored.settings={key}"), stored), Ok(()));
    }
}

#[test]
fn a_stored_setting_passes_if_it_takes_effect_is_given_too_or_protects_nothing() {
    let given = "listeners=PLAINTEXT://a:1,SSL://a:2 listener.name.ssl.ssl.client.auth=Required";
    let stored = "listeners=SSL://a:2,PLAINTEXT://a:1 listener.name.ssl.ssl.client.auth=required \
                  listener.name.ssl.max.connections=5 log.retention.ms=-1 num.partitions=3 a.b=c";
    assert_eq!(check_broker(given, stored), Ok(()));
}

#[test]
fn a_stored_limit_may_name_another_brokers_listener_or_a_removed_one() {
    let stored = "listener.name.theirs.max.connections=5";
    assert_eq!(config("").check_stored_for_broker(None, &properties(stored)), Ok(()));
    assert_eq!(check_broker("", stored), Ok(()));
}

#[test]
fn a_stored_value_that_the_operator_gave_up_takes_no_effect() {
    let keys = "max.connections,listener.name.plaintext.max.connections";
    let stored = properties("max.connections=0 listener.name.plaintext.max.connections=0");
    let given = config(&format!("max.connections=7 klamm.ignored.stored.settings={keys}"));
    let live = given.with_dynamic(&stored, &stored);
    assert_eq!(live.max_connections, 7);
    assert_eq!(live.listener_limits(&live.inter_broker_listener).max_connections, None);
}

#[test]
fn a_topic_that_cannot_be_kept_as_it_asks_is_refused() {
    let check = |stored| config("").check_stored_for_topic("orders", &properties(stored));
    for stored in ["remote.storage.enable=true", "confluent.tier.enable=true", "retention.ms=1y"] {
        assert!(check(stored).unwrap_err().to_string().contains("/config/topics/orders"));
    }
    assert_eq!(check("segment.bytes=14 message.format.version=2.8-IV1 segment.ms=x a=b"), Ok(()));
}
