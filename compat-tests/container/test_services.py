"""Whole service definitions, as people write them for Kafka's images."""

from pathlib import Path

import pytest

from harness.process import ProgramFailed
from harness.wait import wait_until
from support.credentials import PASSWORD, Authority, jks

SERVICES = Path(__file__).parent / "services"
JAAS = """KafkaServer {
  org.apache.kafka.common.security.plain.PlainLoginModule required
  username="admin" password="admin-secret" user_admin="admin-secret" user_alice="alice-secret";
};
Client {};
"""
TRUST = {"ssl.ca.location": "/ca.crt"}


def login(mechanism, protocol="SASL_PLAINTEXT", user="alice", password="alice-secret"):
    account = {"sasl.username": user, "sasl.password": password}
    return {"security.protocol": protocol, "sasl.mechanism": mechanism, **account}


# For each service: where a producer connects and how, and the same for a consumer.
CLIENTS = {
    "bitnami-kraft-users": [
        ("localhost:9093", login("PLAIN")),
        ("localhost:9093", login("SCRAM-SHA-512")),
    ],
    "bitnami-zookeeper": [("kafka:9092", {}), ("localhost:9092", {})],
    "confluent-kraft-sasl": [("kafka:19092", {}), ("localhost:9092", login("PLAIN"))],
    "confluent-zookeeper-acls-and-kraft-leftovers": [("kafka:29092", login("PLAIN"))] * 2,
    "confluent-zookeeper-inline-jaas": [("localhost:29092", login("PLAIN"))] * 2,
    "confluent-zookeeper-tls": [
        ("kafka:29093", {"security.protocol": "SSL", **TRUST}),
        ("localhost:9094", login("PLAIN", "SASL_SSL") | TRUST),
    ],
    "confluent-zookeeper-tuned": [("kafka:9092", {})] * 2,
    "debezium": [("kafka:9092", {}), ("localhost:9093", {})],
    "wurstmeister": [("kafka:9092", {}), ("localhost:9094", {})],
}

# Variables that look as if they protected a service and do not, in the order of their refusal.
UNSAFE = {
    "confluent-kraft-sasl": [
        "KAFKA_SASL_OAUTHBEARER_EXPECTED_SCOPE",
        "KAFKA_ALLOW_EVERYONE_IF_NO_ACL_FOUND",
    ],
}


def variables_of(service):
    lines = (SERVICES / f"{service}.env").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


def certified(broker, directory):
    """An authority that the container's clients trust, and the broker's key and certificate."""
    authority = Authority(directory / "authority")
    broker.write("/ca.crt", authority.certificate.read_bytes())
    return authority, authority.issue("broker", "/CN=kafka", host="DNS:kafka,DNS:localhost")


def check_refused(broker, address, options, reason):
    def is_refused():
        with pytest.raises(ProgramFailed):
            broker.kcat(address, "-L", "-m1", options=options)
        return reason in broker.output()

    wait_until(f"the broker to log {reason!r}", is_refused)


@pytest.mark.parametrize("service", sorted(path.stem for path in SERVICES.glob("*.env")))
def test_a_group_reads_what_was_produced(container, service, tmp_path):
    broker = container(variables_of(service))
    broker.write("/etc/kafka/jaas.conf", JAAS)
    if "KAFKA_SSL_KEYSTORE_FILENAME" in broker.variables:
        authority, keys = certified(broker, tmp_path)
        broker.write("/etc/kafka/secrets/keys.jks", jks(keys, "key-secret").read_bytes())
        broker.write("/etc/kafka/secrets/trust.jks", authority.trust_store("JKS").read_bytes())
        broker.write("/etc/kafka/secrets/store-password", f"{PASSWORD}\n")
        broker.write("/etc/kafka/secrets/key-password", "key-secret\r\n")
    producer, consumer = CLIENTS[service]
    for variable in UNSAFE.get(service, []):
        assert variable in broker.refusal()
        del broker.variables[variable]
    broker.start()

    broker.produce(["one", "two"], *producer)

    assert broker.consume(*consumer) == ["one", "two"]
    assert broker.uid() == 1000
    assert "-secret" not in broker.output()


def test_stray_spaces_commas_and_line_ends_change_nothing(container):
    clean = variables_of("wurstmeister")
    untidy = {f"{name} ": f" {text.replace(',', ' , ')} \r" for name, text in clean.items()}
    untidy["KAFKA_ADVERTISED_LISTENERS "] += ","

    broker = container(untidy, KAFKA_BROKER_ID="", KAFKA_LOG_DIRS=" ").start()

    assert broker.partitions() == {"orders": [1, 1], "prices": [1, 1, 1]}
    assert broker.metadata("localhost:9094")["brokers"] == [{"id": 1001, "name": "kafka:9094"}]
    assert " WARN Ignoring" not in broker.output()


BITNAMI_SASL = {
    "KAFKA_CFG_LISTENERS": "INTERNAL://:9092,CLIENT://:9093",
    "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP": "INTERNAL:SASL_PLAINTEXT,CLIENT:SASL_PLAINTEXT",
    "KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL": "PLAIN",
    "KAFKA_INTER_BROKER_USER": "peer",
    "KAFKA_INTER_BROKER_PASSWORD": "peer secret",
}


def test_bitnamis_accounts_open_only_their_own_listeners(container):
    password = 'a"b\\c'
    broker = container(BITNAMI_SASL, KAFKA_CLIENT_PASSWORDS_FILE="/run/secrets/passwords")
    broker.write("/run/secrets/passwords", f"{password}\n")
    broker.start()
    peer = login("PLAIN", user="peer", password="peer secret")

    for mechanism in ["PLAIN", "SCRAM-SHA-256"]:
        assert broker.metadata("kafka:9093", login(mechanism, user="user", password=password))
    assert broker.metadata("kafka:9092", peer)
    check_refused(broker, "kafka:9093", peer, "Invalid username or password")


def test_bitnamis_users_without_their_passwords_stop_the_start(container):
    broker = container(BITNAMI_SASL, KAFKA_CLIENT_USERS="a,b", KAFKA_CLIENT_PASSWORDS="hush")

    assert "KAFKA_CLIENT_PASSWORDS must give one password for each user" in broker.refusal()
    assert "hush" not in broker.output()


def test_bitnamis_certificates_are_found_and_clients_need_one_too(container, tmp_path):
    broker = container(
        KAFKA_CFG_LISTENERS="SSL://:9092",
        KAFKA_CFG_INTER_BROKER_LISTENER_NAME="SSL",
        KAFKA_TLS_TYPE="PEM",
    )
    authority, keys = certified(broker, tmp_path)
    for name, path in [("keystore.pem", keys), ("keystore.key", keys)]:
        broker.write(f"/bitnami/kafka/config/certs/kafka.{name}", path.read_bytes())
    trusted = authority.certificate.read_bytes()
    broker.write("/bitnami/kafka/config/certs/kafka.truststore.pem", trusted)
    broker.write("/client.pem", authority.issue("client", "/CN=alice").read_bytes())
    anonymous = {"security.protocol": "SSL", **TRUST}
    own = {"ssl.key.location": "/client.pem", "ssl.certificate.location": "/client.pem"}

    assert broker.start().metadata("kafka:9092", anonymous | own)["brokers"]
    check_refused(broker, "kafka:9092", anonymous, "no certificates")
