"""What single variables of Kafka's images mean."""

import pytest

from harness.process import ProgramFailed
from harness.wait import wait_until

ON_ZOOKEEPER = {"KAFKA_ZOOKEEPER_CONNECT": "zookeeper:2181"}
ON_EVERY_ADDRESS = {"KAFKA_LISTENERS": "PLAINTEXT://0.0.0.0:9092"}
NO_DELAY = {"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": "0"}


@pytest.mark.parametrize(
    ("variables", "port", "advertised"),
    [
        ({}, 9092, "localhost:9092"),
        ({"KAFKA_PORT": "tcp://10.0.0.1:9092"}, 9092, "localhost:9092"),
        ({"KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://far:29092"}, 29092, "far:29092"),
        ({"KAFKA_CFG_ADVERTISED_LISTENERS": "PLAINTEXT://far:29092"}, 9092, "far:29092"),
        ({"KAFKA_CFG_LISTENERS": "PLAINTEXT://:1234,CONTROLLER://:9093"}, 1234, "kafka:1234"),
        ({"KAFKA_ADVERTISED_HOST_NAME": "far", "KAFKA_ADVERTISED_PORT": "1"}, 9092, "far:1"),
        ({"KAFKA_ADVERTISED_HOST_NAME": "far", "KAFKA_PORT": "9999"}, 9999, "far:9999"),
        ({"NODE_ROLE": "combined", "ADVERTISED_HOST_NAME": "far"}, 9092, "far:9092"),
        ({"KAFKA_ADVERTISED_HOST_NAME": "far"} | ON_EVERY_ADDRESS, 9092, "far:9092"),
        ({"NODE_ROLE": "combined"} | ON_EVERY_ADDRESS, 9092, "127.0.0.1:9092"),
        ({"KAFKA_CFG_ADVERTISED_HOST_NAME": "far"}, 9092, "kafka:9092"),
        (
            {"KAFKA_LISTENERS": "PLAINTEXT://:2000", "KAFKA_ADVERTISED_LISTENERS": ""},
            2000,
            "kafka:2000",
        ),
        ({"NODE_ROLE": "combined"}, 9092, "127.0.0.1:9092"),
        ({"HOSTNAME_COMMAND": "echo far"}, 9092, "far:9092"),
        (
            {"PORT_COMMAND": "echo 7", "KAFKA_LISTENERS": "PLAINTEXT://:9092"}
            | {"KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://far:_{PORT_COMMAND}"},
            9092,
            "far:7",
        ),
    ],
)
def test_listeners_are_completed_as_their_image_does(container, variables, port, advertised):
    broker = container(variables).start()

    assert [it["name"] for it in broker.metadata(f"localhost:{port}")["brokers"]] == [advertised]


@pytest.mark.parametrize(
    ("variables", "arguments", "expected"),
    [
        ({}, [], 5),
        ({"KAFKA_BROKER_ID": "6", "BROKER_ID": "9"}, [], 6),
        ({"KAFKA_BROKER_ID": "6", "KAFKA_CFG_BROKER_ID": "7"}, [], 6),
        ({"KAFKA_CFG_BROKER_ID": "7"}, [], 7),
        ({"KAFKA_CFG_BROKER_ID": "7"}, ["--override", "broker.id=8"], 8),
        ({"NODE_ROLE": "combined", "NODE_ID": "3", "KAFKA_BROKER_ID": "6"}, [], 3),
    ],
)
def test_the_source_that_wins_in_its_image_wins(container, variables, arguments, expected):
    broker = container(variables)
    broker.write("/mnt/shared/config/server.properties", "broker.id=5\n")

    assert broker.start(*arguments).metadata()["brokers"][0]["id"] == expected


@pytest.mark.parametrize(
    ("variables", "parts"),
    [
        ({"NODE_ROLE": "broker"}, ["NODE_ROLE", "name its controllers"]),
        ({"KAFKA_PROCESS_ROLES": "controller"}, ["KAFKA_PROCESS_ROLES", "name its controllers"]),
        ({"KAFKA_ADVERTISED_LISTENERS": "kafka:9092"}, ["KAFKA_ADVERTISED_LISTENERS", "NAME://"]),
        ({"KAFKA_CREATE_TOPICS": "a:one:1"}, ["KAFKA_CREATE_TOPICS", "name:partitions:replicas"]),
        ({"CUSTOM_INIT_SCRIPT": "false"}, ["CUSTOM_INIT_SCRIPT has failed", "correct it"]),
        ({"KAFKA_LOG_RETENTION_HOURS": ""}, ["KAFKA_LOG_RETENTION_HOURS", "give it a value"]),
        ({"KAFKA_SSL_CLIENT_AUTH": " "}, ["KAFKA_SSL_CLIENT_AUTH", "give it a value"]),
        ({"HOSTNAME_COMMAND": "no-such-program | cat"}, ["HOSTNAME_COMMAND", "printed nothing"]),
        (
            {"ALLOW_PLAINTEXT_LISTENER": "yes", "KAFKA_ZOOKEEPER_PROTOCOL": "SASL"} | ON_ZOOKEEPER,
            ["KAFKA_ZOOKEEPER_PROTOCOL", "KAFKA_ZOOKEEPER_PASSWORD"],
        ),
        (
            {"KAFKA_LISTENERS": "PLAINTEXT://:9092,SSL://:9093", "KAFKA_SSL_KEY_CREDENTIALS": "x"},
            ["KAFKA_SSL_KEY_CREDENTIALS", "/etc/kafka/secrets/x"],
        ),
    ],
)
def test_a_refusal_names_the_variable_and_the_remedy(container, variables, parts):
    message = container(variables).refusal()

    assert all(part in message for part in parts), message


def test_an_empty_variable_does_not_turn_off_what_a_file_secures(container):
    broker = container(KAFKA_AUTHORIZER_CLASS_NAME="")
    line = "authorizer.class.name=kafka.security.authorizer.AclAuthorizer"
    broker.write("/mnt/shared/config/server.properties", line)

    assert "KAFKA_AUTHORIZER_CLASS_NAME): It is empty, and would undo line 1" in broker.refusal()


@pytest.mark.parametrize(
    ("variables", "line"),
    [({"HOST_NAME": "127.0.0.1"}, ""), ({}, "listeners=PLAINTEXT://127.0.0.1:9092")],
)
def test_debeziums_listener_stays_on_the_interface_that_it_is_given(container, variables, line):
    broker = container(variables, NODE_ROLE="combined")
    broker.write("/kafka/config/server.properties", line)

    assert broker.start().metadata("127.0.0.1:9092")["brokers"]
    with pytest.raises(ProgramFailed, match="refused"):
        broker.run("bash", "-c", ": </dev/tcp/127.0.0.2/9092")


def test_the_address_that_debeziums_image_left_in_its_file_is_replaced(container):
    broker = container(NODE_ROLE="combined")
    lines = [f"{key}=PLAINTEXT://192.0.2.1:9092" for key in ["listeners", "advertised.listeners"]]
    broker.write("/kafka/config/server.properties", "\n".join([*lines, "log.dirs=/kafka/data/1"]))

    assert broker.start().metadata()["brokers"] == [{"id": 1, "name": "127.0.0.1:9092"}]


def test_debeziums_nodes_form_a_cluster_once_they_are_given_zookeeper(container):
    broker = container(ON_ZOOKEEPER, NODE_ROLE="broker", NODE_ID="2").start()

    assert broker.metadata()["brokers"][0]["id"] == 2


def test_a_files_log_directory_on_a_volume_is_not_passed_over(container, volume):
    broker = container(volumes={"/data": volume()})
    broker.write("/opt/kafka/config/server.properties", "log.dirs=/data")
    assert "set KAFKA_LOG_DIRS" in broker.refusal()

    broker.variables["KAFKA_LOG_DIRS"] = "/data"

    broker.start()
    assert (broker.volumes["/data"] / "meta.properties").exists()


@pytest.mark.parametrize("name", ["CLUSTER_ID", "KAFKA_KRAFT_CLUSTER_ID"])
def test_a_single_node_takes_the_cluster_id_that_it_is_given(container, name):
    broker = container({name: "a2xhbW0tY29udGFpbmVycw"}).start()

    identity = broker.path("/var/lib/kafka/data/meta.properties").read_text()
    assert "cluster.id=a2xhbW0tY29udGFpbmVycw" in identity


def test_topics_and_internal_replicas_follow_the_brokers_that_come(container):
    shared = ON_ZOOKEEPER | NO_DELAY | {"KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS": "1"}
    first = container(shared, KAFKA_CREATE_TOPICS="now:1:1,later:2:2").start()
    assert first.partitions() == {"now": [1]}

    container(shared, KAFKA_PORT="9093").start()

    wait_until("the topic", lambda: first.partitions().get("later") == [2, 2])
    first.produce(["one"])
    assert first.consume() == ["one"]
    assert first.partitions()["__consumer_offsets"] == [2]


def test_the_port_is_closed_while_zookeeper_is_away(container):
    broker = container(KAFKA_ZOOKEEPER_CONNECT="localhost:1")
    broker.launch()
    wait_until("an attempt at ZooKeeper", lambda: "localhost:1" in broker.output())

    with pytest.raises(ProgramFailed, match="refused"):
        broker.run("bash", "-c", ": </dev/tcp/127.0.0.1/9092")
    assert broker.path("/dev/shm/klamm-address").read_text() == ""
