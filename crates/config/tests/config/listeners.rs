use klamm_config::Endpoint;

use crate::{assert_refused, config};

const TWO: &str = "listener.security.protocol.map=in:plaintext,OUT:PLAINTEXT,UNUSED:SSL, \
                   inter.broker.listener.name=in";

fn texts(endpoints: &[Endpoint]) -> Vec<String> {
    endpoints.iter().map(Endpoint::to_string).collect()
}

#[test]
fn named_listeners_are_bound_and_advertised_apart() {
    let config = config(&format!(
        "{TWO} listeners=in://:1,OUT://[::]:2 advertised.listeners=IN://kafka:3,out://[::1]:3"
    ));
    assert_eq!(texts(&config.listeners), ["IN://:1", "OUT://[::]:2"]);
    assert_eq!(texts(&config.advertised_listeners), ["IN://kafka:3", "OUT://[::1]:3"]);
    assert_eq!(config.advertised_listeners[1].host, "::1");
    assert_eq!(config.inter_broker_listener.as_str(), "IN");
}

#[test]
fn an_empty_host_is_advertised_as_the_machines_name() {
    let config = config("");
    assert_eq!(texts(&config.listeners), ["PLAINTEXT://:9092"]);
    let name = rustix::system::uname();
    assert_eq!(config.advertised_listeners[0].host, name.nodename().to_str().unwrap());
}

#[test]
fn a_kraft_controller_listener_is_not_served() {
    let config = config(
        "process.roles=broker,controller controller.quorum.voters=1@a:2 \
         controller.listener.names=controller listeners=PLAINTEXT://a:1,CONTROLLER://a:2",
    );
    assert_eq!(texts(&config.listeners), ["PLAINTEXT://a:1"]);
    assert_eq!(config.advertised_listeners, config.listeners);
}

#[test]
fn a_port_is_shared_only_if_it_is_zero_or_across_ip_versions() {
    config(&format!("{TWO} listeners=IN://a:0,OUT://a:0"));
    config(&format!("{TWO} listeners=IN://127.0.0.1:1,OUT://[::1]:1"));
    assert_refused(&format!("{TWO} listeners=IN://a:1,OUT://b:1"), "listeners", "Port 1");
}

#[test]
fn listeners_that_cannot_work_are_refused() {
    for (key, value, reason) in [
        ("listeners", "localhost:9092", "NAME://host:port"),
        ("listeners", "PLAINTEXT://a:65536", "NAME://host:port"),
        ("listeners", "", "is needed"),
        ("listeners", "OTHER://:1", "no entry for OTHER"),
        ("listeners", "PLAINTEXT://:1,plaintext://:2", "listed twice"),
        ("listeners", "PLAINTEXT://0.0.0.0:1", "advertised.listeners"),
        ("advertised.listeners", "PLAINTEXT://[::]:1", "cannot connect"),
        ("advertised.listeners", "SSL://a:1", "not among the listeners"),
        ("inter.broker.listener.name", "OTHER", "advertised listener: PLAINTEXT"),
        ("security.inter.broker.protocol", "SSL", "advertised listener: PLAINTEXT"),
        ("listener.security.protocol.map", "PLAINTEXT:TLS", "NAME:PROTOCOL"),
        ("listener.security.protocol.map", "A:SSL,A:PLAINTEXT", "contradicts"),
    ] {
        assert_refused(&format!("{key}={value}"), key, reason);
    }
    let protocol = "security.inter.broker.protocol";
    let both = format!("{protocol}=PLAINTEXT inter.broker.listener.name=PLAINTEXT");
    assert_refused(&both, protocol, "only one");
}

#[test]
fn the_most_specific_form_of_a_security_key_wins() {
    let config = config(
        "connections.max.reauth.ms=1 listener.name.in_side.connections.max.reauth.ms=2 \
         listener.name.in.side.scram.sha.256.connections.max.reauth.ms=3 \
         listener.name.bad.ssl.client.auth=yes listeners=IN_SIDE://a:1,BAD://a:2 \
         listener.security.protocol.map=IN_SIDE:SASL_SSL,BAD:SSL inter.broker.listener.name=BAD",
    );
    let of = |name| config.authentication().of_listener(&klamm_config::ListenerName::new(name));
    let inside = of("IN_SIDE").unwrap();
    let scram = inside.of_mechanism("SCRAM-SHA-256").unwrap();
    let scopes = [of("OTHER").unwrap(), inside.of_mechanism("PLAIN").unwrap(), scram];
    assert_eq!(scopes.map(|scope| scope.connections_max_reauth.as_millis()), [1, 2, 3]);
    assert!(of("BAD").unwrap_err().to_string().contains("listener.name.bad.ssl.client.auth"));
}
