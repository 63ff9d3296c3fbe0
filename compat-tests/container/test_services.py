"""Whole service definitions, as people write them for Kafka's images."""

from pathlib import Path

import pytest

from support.container_clients import TRUST, certified, login
from support.credentials import PASSWORD, jks

SERVICES = Path(__file__).parent / "services"
JAAS = """KafkaServer {
  org.apache.kafka.common.security.plain.PlainLoginModule required
  username="admin" password="admin-secret" user_admin="admin-secret" user_alice="alice-secret";
};
Client {};
"""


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
