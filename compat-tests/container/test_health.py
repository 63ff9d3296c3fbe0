"""The image's health check, with the image's own scripts and without Docker."""

import os
from signal import SIGKILL

import pytest

from harness.wait import wait_until

# It says that it waits, and goes on once the test writes to the pipe.
WAIT = "echo waiting; read </go"
LOGIN = {
    "KAFKA_CFG_LISTENERS": "SASL_PLAINTEXT://:9092",
    "KAFKA_CFG_INTER_BROKER_LISTENER_NAME": "SASL_PLAINTEXT",
    "KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL": "PLAIN",
    "KAFKA_INTER_BROKER_PASSWORD": "peer-secret",
}


def waiting(image, *command):
    os.mkfifo(image.path("/go"))
    image.launch_command(*command)
    wait_until("the command to wait", lambda: image.check_running() or "waiting" in image.output())
    return image


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", f"{WAIT} && exec /etc/confluent/docker/run"],
        ["bash", "-c", f"{WAIT}\nexec /docker-entrypoint.sh start"],
        ["bash", "-c", f"{WAIT}; exec klamm serve /server.properties"],
        ["bash", "/wait-then-start"],
        ["bash", "/wait-then-arguments", "start-kafka.sh"],
        ["bash", "-c", f"{WAIT}; exec bash /copied-later.sh"],
    ],
)
def test_it_fails_until_a_command_that_waits_has_started_its_broker(container, command):
    image = container(KAFKA_ADVERTISED_LISTENERS="PLAINTEXT://kafka:9092").lay_out()
    image.write("/server.properties", "log.dirs=/var/lib/kafka/data")
    image.write("/wait-then-start", f'{WAIT}\nexec "/opt/kafka/bin/kafka-server-start.sh"\n')
    image.write("/wait-then-arguments", f'{WAIT}\nexec "$@"\n')

    assert not waiting(image, *command).is_healthy()

    image.write("/copied-later.sh", "exec /etc/kafka/docker/run")
    image.path("/go").write_text("\n")
    wait_until("health", lambda: image.check_running() or image.is_healthy())
    assert image.metadata()["brokers"]


def test_it_passes_in_a_container_of_tools_with_a_brokers_variables(container):
    container().start()
    image = container(KAFKA_ADVERTISED_LISTENERS="PLAINTEXT://kafka:9092").lay_out()
    tools = "kafka-topics --bootstrap-server kafka:9092 --list; klamm --version"
    image.write("/make-topics", f"# After kafka-server-start\n{tools}\necho We start now\n{WAIT}\n")

    is_healthy = waiting(image, "bash", "/make-topics").is_healthy()

    image.stop(SIGKILL)
    assert is_healthy


def test_it_fails_while_the_broker_waits_for_zookeeper(container):
    image = container(KAFKA_ZOOKEEPER_CONNECT="localhost:1").lay_out()
    image.launch()
    wait_until("an attempt at ZooKeeper", lambda: "localhost:1" in image.output())

    assert not image.is_healthy()


def test_it_needs_no_login_and_fails_while_the_broker_hangs(container):
    image = container(LOGIN).lay_out().start()
    assert image.is_healthy()

    image.pause()
    is_healthy_while_stopped = image.is_healthy()
    image.resume()

    assert not is_healthy_while_stopped
    assert image.is_healthy()


def test_it_fails_once_the_broker_has_ended_in_a_container_that_goes_on(container):
    image = container(KAFKA_LISTENERS="malformed").lay_out()

    is_healthy = waiting(image, "bash", "-c", f"start-kafka.sh; {WAIT}").is_healthy()

    image.stop(SIGKILL)
    assert not is_healthy
