use klamm_config::{BrokerConfig, Host, ListenerLimits, ListenerName};

use crate::{assert_refused, config, properties};

#[test]
fn overrides_take_addresses_in_any_form_and_host_names() {
    let config =
        config("max.connections.per.ip.overrides=::ffff:127.0.0.1:5,[::1]:6,App-1.Example:7");
    let address = |text: &str| Host::Address(text.parse().unwrap());
    let expected =
        [(address("127.0.0.1"), 5), (address("::1"), 6), (Host::Name("app-1.example".into()), 7)];
    assert_eq!(config.max_connections_per_ip_overrides.by_host(), &expected.into());
    for host in ["", "..", "a/b", "10.0.0.0/8", "[name]"] {
        let key = "max.connections.per.ip.overrides";
        assert_refused(&format!("{key}={host}:1"), key, "host:count");
    }
}

#[test]
fn a_listeners_limit_comes_from_the_first_layer_that_has_it_in_any_spelling() {
    let limits = |config: &BrokerConfig| config.listener_limits(&ListenerName::new("MY_APPS"));
    let fixed = config(
        "listeners=PLAINTEXT://:1,MY_APPS://:2 \
         listener.security.protocol.map=PLAINTEXT:PLAINTEXT,MY_APPS:PLAINTEXT \
         max.connections=9 listener.name.my.apps.max.connections=1 \
         listener.name.MY_APPS.max.connection.creation.rate=4",
    );
    let expected =
        ListenerLimits { max_connections: Some(1), max_connection_creation_rate: Some(4) };
    assert_eq!(limits(&fixed), expected);
    assert_eq!(fixed.listener_limits(&ListenerName::new("APPS")), ListenerLimits::default());

    let cluster = properties("listener.name.my_apps.max.connections=2");
    for (own, wins) in [("3", 3), ("many", 2)] {
        let own = properties(&format!("listener.name.my-apps.max.connections={own}"));
        assert_eq!(limits(&fixed.with_dynamic(&cluster, &own)).max_connections, Some(wins));
    }
}

#[test]
fn a_bad_limit_of_a_listener_is_refused_by_name() {
    for name in ["max.connections", "max.connection.creation.rate"] {
        let key = format!("listener.name.plaintext.{name}");
        assert_refused(&format!("{key}=many"), &key, "Not a number");
        assert_refused(&format!("{key}=-1"), &key, "at least 0");
    }
}
