"""Whose rules a container follows, and what becomes of the other vendors' variables."""

import pytest

CONFLUENT = {
    "KAFKA_ZOOKEEPER_CONNECT": "zookeeper:2181",
    "KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://kafka:9092,HOST://localhost:9093",
    "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT",
}
APACHE = {"KAFKA_PROCESS_ROLES": "broker,controller", "CLUSTER_ID": "a2xhbW0tY29udGFpbmVycw"}
# Every image but Debezium's starts with these.
UNCLEAR = {
    "KAFKA_ZOOKEEPER_CONNECT": "zookeeper:2181",
    "KAFKA_LISTENERS": "PLAINTEXT://:9092",
    "KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://kafka:9092",
}
LEFTOVERS = {
    "ALLOW_PLAINTEXT_LISTENER": "no",
    "KAFKA_CFG_NUM_PARTITIONS": "5",
    "KAFKA_CLIENT_PASSWORDS": "hush",
    "KAFKA_OPTS_FILE": "/missing",
    "KAFKA_CREATE_TOPICS": "not:a:list",
    "HOSTNAME_COMMAND": "false",
    "CUSTOM_INIT_SCRIPT": "false",
    "BROKER_ID": "nine",
}


@pytest.mark.parametrize(
    ("variables", "logged"),
    [
        ({}, "Confluent's or Apache's image, as nothing shows another"),
        ({"KAFKA_PORT": "tcp://10.0.0.1:9092"}, "Confluent's or Apache's image"),
        (APACHE | {"KAFKA_CREATE_TOPICS": "a:1:1"}, "because of CLUSTER_ID with KAFKA_PROCESS"),
        (UNCLEAR | {"KAFKA_CREATE_TOPICS": "a:1:1"}, "wurstmeister's image, because of KAFKA_CRE"),
        (UNCLEAR | {"ALLOW_PLAINTEXT_LISTENER": "yes"}, "Bitnami's image, because of ALLOW_"),
        ({"KAFKA_CFG_LISTENERS": "PLAINTEXT://:9092", "KAFKA_PORT": "1"}, "Bitnami's image"),
        ({"NODE_ROLE": "combined", "KAFKA_CFG_NUM_PARTITIONS": "1"}, "Debezium's image"),
        (APACHE | {"KLAMM_VENDOR": " Wurstmeister"}, "wurstmeister's image, because of KLAMM_VE"),
    ],
)
def test_the_vendor_is_logged_with_the_sign_that_showed_it(container, variables, logged):
    assert logged in container(variables).start().output().splitlines()[0]


def test_the_start_script_shows_the_vendor(container):
    image = container(
        KAFKA_CFG_LISTENERS="PLAINTEXT://:9092", KAFKA_CREATE_TOPICS="a:1:1"
    ).lay_out()

    image.launch_command("start-kafka.sh")

    assert image.wait_serving().partitions() == {"a": [1]}


@pytest.mark.parametrize("own", [CONFLUENT, APACHE])
def test_what_a_files_own_image_ignores_does_not_stop_it(container, own):
    broker = container(own | LEFTOVERS, KAFKA_NUM_PARTITIONS="2").start()

    broker.produce(["one"])

    assert broker.partitions() == {"events": [1, 1]}
    for name in ["KAFKA_CFG_NUM_PARTITIONS", "KAFKA_CREATE_TOPICS", "CUSTOM_INIT_SCRIPT"]:
        assert f"Ignoring the variable {name}" in broker.output()
    assert "hush" not in broker.output()


def retention_of(broker):
    server, topic = "--bootstrap-server=localhost:9092", "--topic=events"
    broker.run("/klamm", "topics", server, topic, "--create", "--if-not-exists")
    described = broker.run("/klamm", "configs", server, topic, "--describe", "--all")
    return int(described.split(" retention.ms=")[1].split()[0]) // 3_600_000


@pytest.mark.parametrize(
    ("variables", "hours"),
    [(UNCLEAR, 1), (UNCLEAR, 500), (CONFLUENT, 500)],
    ids=["it would delete sooner", "it would keep longer", "it is a leftover that keeps longer"],
)
def test_readings_that_differ_on_retention_stop_until_the_vendor_is_named(
    container, variables, hours
):
    broker = container(variables, KAFKA_CFG_LOG_RETENTION_HOURS=str(hours))
    message = broker.refusal()
    assert "KAFKA_CFG_LOG_RETENTION_HOURS" in message and "KLAMM_VENDOR" in message, message

    for vendor, expected in [("apache", 168), ("bitnami", hours)]:
        broker.variables["KLAMM_VENDOR"] = vendor
        assert retention_of(broker.start()) == expected
        broker.stop()


def test_readings_that_differ_only_in_tuning_or_in_a_default_do_not_stop(container):
    harmless = {"KAFKA_CFG_NUM_PARTITIONS": "2", "KAFKA_CFG_LOG_RETENTION_HOURS": "168"}
    broker = container(UNCLEAR | harmless).start()

    broker.produce(["one"])

    assert broker.partitions() == {"events": [1, 1]}


def test_an_unknown_vendor_is_refused_with_the_known_ones(container):
    assert "apache, bitnami, confluent" in container(KLAMM_VENDOR="redpanda").refusal()
