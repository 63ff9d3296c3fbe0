"""A setting that was to keep strangers out does so, or the broker does not start."""

import ssl

import pytest
from kafka.protocol.metadata import ApiVersionsRequest

from harness.wire import Connection
from support.credentials import Authority
from support.secured import listen
from support.startup import refusal

pytestmark = pytest.mark.klamm_only("Kafka ignores these mistakes")

DEMAND = "listener.name.in_side.ssl.client.auth"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("authority"))
    authority.own, authority.alice = (authority.issue(it, f"/CN={it}") for it in ("own", "alice"))
    return authority


@pytest.fixture
def broker(new_cluster, authority):
    """Has a TLS listener at `broker.tls`, which as yet asks for no certificate."""
    (broker,) = new_cluster().brokers
    broker.tls = listen(broker, IN_SIDE="SSL")["IN_SIDE"]
    broker.settings |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": authority.own,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.certificate,
    }
    return broker


def is_served(broker, authority, certificate=None):
    context = ssl.create_default_context(cafile=authority.certificate)
    if certificate:
        context.load_cert_chain(certificate)
    with Connection(broker.tls) as connection:
        try:
            connection.socket = context.wrap_socket(connection.socket, server_hostname="127.0.0.1")
            return connection.call(ApiVersionsRequest[0]()).error_code == 0
        except (ssl.SSLError, ConnectionError):
            return False


def check_only_alice_is_served(broker, authority):
    broker.start()
    assert is_served(broker, authority, authority.alice)
    assert not is_served(broker, authority)


@pytest.mark.parametrize(
    ("mistyped", "advice"),
    [
        ("ssl.client.authentication", "write ssl.client.auth"),
        ("listener.name.ssl.ssl.client.auth", "plaintext, in_side"),
        ("listener.name.in_side.ssl.client.authentication", "such as ssl.client.auth"),
    ],
)
def test_a_demand_for_certificates_stops_start_up_until_it_takes_effect(
    broker, authority, mistyped, advice
):
    broker.settings[mistyped] = "required"

    message = refusal(broker)

    assert f"{mistyped} (from line" in message and advice in message
    broker.settings[DEMAND] = broker.settings.pop(mistyped)
    check_only_alice_is_served(broker, authority)


@pytest.mark.parametrize(
    ("variable", "advice"),
    [
        ("KAFKA_AUTHORIZER_CLASS=kafka.security.authorizer.AclAuthorizer", "authorizer.class.name"),
        ("KAFKA_ALLOW_EVERYONE_IF_NO_ACL_FOUND=false", "authorizer.class.name="),
        ("KAFKA_RETENTION_MS=-1", "log.retention.ms"),
    ],
)
def test_a_variable_that_protects_nothing_as_it_stands_is_named(broker, variable, advice):
    broker.wrapper = ["env", variable]

    message = refusal(broker)

    assert f"the variable {variable.partition('=')[0]})" in message and advice in message


def test_keys_of_clients_and_other_products_only_warn(broker):
    keys = ["security.protocol", "sasl.mechanism", "ssl.ca.location", "rest.ssl.client.auth"]
    broker.settings |= dict.fromkeys(keys, "theirs")

    broker.start()

    assert all(f'Ignoring the unknown setting "{key}"' in broker.output() for key in keys)


def test_an_override_beats_a_variable_that_spells_the_listener_otherwise(broker, authority):
    broker.wrapper = ["env", "KAFKA_LISTENER_NAME_IN_SIDE_SSL_CLIENT_AUTH=none"]
    serve = broker.command()
    broker.command = lambda: [*serve, "--override", f"{DEMAND}=required"]

    check_only_alice_is_served(broker, authority)
