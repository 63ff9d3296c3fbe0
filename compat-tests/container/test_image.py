"""The image and the compose files, on a real Docker engine."""

import json
import os
from pathlib import Path

import pytest

from harness.cache import CHECKOUT
from harness.wait import wait_until

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600), pytest.mark.klamm_only("our own image")]

# debian:bookworm-slim has 75 MB.
MOST_ADDED_BYTES, MOST_BYTES_OF_JAVA = 25_000_000, 50_000_000


@pytest.mark.parametrize(
    ("file", "service", "outside"),
    [
        ("compose.yaml", "kafka", "127.0.0.1:9092"),
        ("compose.cluster.yaml", "kafka-1", "127.0.0.1:9092,127.0.0.1:9093,127.0.0.1:9094"),
    ],
)
def test_records_outlive_a_kill_and_a_down(project, file, service, outside):
    compose, inside = project(CHECKOUT / "docker" / file), f"--bootstrap-server {service}:19092"

    def from_outside(count):
        return compose.outside("-b", outside, "-C", "-c", str(count)).split()

    def from_inside(count):
        read = f"--topic events --from-beginning --max-messages {count}"
        return compose.inside(service, f"kafka-console-consumer {inside} {read}").split()

    compose.up()
    compose.outside("-b", outside, "-P", stdin="one")
    compose.inside(service, f"kafka-console-producer.sh {inside} --topic events", stdin="two\n")
    assert from_outside(2) == from_inside(2) == ["one", "two"]
    assert compose("exec", "-T", service, "stat", "-c%u", "/proc/1").split() == ["1000"]

    compose("kill", service)
    if "," not in outside:
        compose.up()
    compose.outside("-b", outside, "-P", stdin="three")
    compose.up()

    compose("stop")
    assert set(compose.exit_statuses().values()) == {0}
    compose("down")
    compose.up()
    assert from_outside(3) == from_inside(3) == ["one", "two", "three"]


def test_the_commands_of_other_images_work(project):
    compose = project(Path(__file__).parent / "compose.others.yaml")

    compose.up()

    listed = compose("logs", "--no-log-prefix", "init")
    assert "Topic: made-by-init" in listed and "cleanup.policy=compact" in listed, listed
    for service, uid in [("bitnami", "1001"), ("unprivileged", "4242")]:
        assert compose("exec", "-T", service, "stat", "-c%u", "/proc/1").split() == [uid]


def test_data_in_an_anonymous_volume_outlives_a_new_container(project):
    compose = project(Path(__file__).parent / "compose.others.yaml")
    topics = ["exec", "-T", "wurstmeister", "kafka-topics.sh", "--bootstrap-server=localhost:9092"]
    compose("up", "--wait", "wurstmeister")
    compose(*topics, "--create", "--topic", "kept")

    compose("up", "--wait", "--force-recreate", "wurstmeister")

    assert "kept" in compose(*topics, "--list").split()


def test_it_is_not_healthy_while_it_waits_for_zookeeper(engine):
    variable = "--env=KAFKA_ZOOKEEPER_CONNECT=localhost:2181"
    name = engine.docker("run", "--detach", "--health-interval=1s", variable, "klamm").strip()

    def health():
        return json.loads(engine.docker("inspect", "--format={{json .State.Health}}", name))

    checks = wait_until("a health check", lambda: health()["Log"])
    engine.docker("stop", name)

    assert checks[0]["ExitCode"] == 1
    assert engine.docker("wait", name).strip() == "0"


def test_debeziums_commands_reach_the_broker_that_a_variable_names(project):
    compose = project(Path(__file__).parent / "compose.others.yaml")
    compose("up", "--wait", "wurstmeister")

    def command(*words):
        broker = "--env=KAFKA_BROKER=wurstmeister:9092"
        return compose("run", "--rm", "--no-deps", "-T", broker, "application", *words)

    command("create-topic", "-p", "2", "-c", "compact", "events")
    producer = ["kafka-console-producer", "--bootstrap-server=localhost:9092", "--topic=events"]
    compose.execute("wurstmeister", *producer, "--property=parse.key=true", stdin="key\tvalue\n")

    assert "events" in command("/docker-entrypoint.sh", "list-topics").split()
    watched = command("watch-topic", "-a", "-k", "events", "--max-messages", "1")
    assert watched.splitlines() == ["Contents of topic events:", "key\tvalue"]


def test_wurstmeisters_broker_advertises_the_port_that_the_engine_has_published(engine):
    socket = f"--volume={engine.host.removeprefix('unix://')}:/var/run/docker.sock"
    host = "--env=KAFKA_ADVERTISED_HOST_NAME=127.0.0.1"
    name = engine.docker("run", "--detach", "--publish=127.0.0.1::9092", socket, host, "klamm")
    published = engine.docker("port", name.strip(), "9092").strip()

    wait_until("the broker", lambda: "is serving" in engine.docker("logs", name.strip()))

    assert f"on PLAINTEXT://{published}" in engine.docker("logs", name.strip())
    engine.docker("rm", "--force", name.strip())


def test_the_full_image_adds_only_a_trimmed_java_to_the_slim_one(engine):
    binary = int(engine.docker("run", "--rm", "klamm", "stat", "-c%s", "/usr/bin/klamm"))
    slim, full = (engine.size(it) - engine.size("debian") for it in ["klamm:slim", "klamm"])

    print(f"Besides its binary of {binary} bytes, slim adds {slim - binary}, full {full - binary}")
    assert full - slim < MOST_BYTES_OF_JAVA


@pytest.mark.skipif("KLAMM_BIN" in os.environ, reason="the size is that of the image's own build")
def test_the_slim_image_stays_under_100_mb_on_a_slim_debian(engine):
    assert engine.size("klamm:slim") - engine.size("debian") < MOST_ADDED_BYTES
