"""The image and the compose files, on a real Docker engine."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from harness.cache import CHECKOUT, install
from harness.java import Jars
from harness.process import run
from harness.wait import wait_until
from support.engine import Engine

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600), pytest.mark.klamm_only("our own image")]

TESTCONTAINERS = Jars(
    "testcontainers",
    (
        "org.testcontainers:kafka:1.21.3",
        "org.apache.kafka:kafka-clients:4.4.0",
        "org.slf4j:slf4j-simple:1.7.36",
    ),
)
# debian:bookworm-slim has 75 MB.
MOST_ADDED_BYTES = 25_000_000


@pytest.fixture(scope="module")
def engine():
    # pytest's own directories are too deep for the engine's sockets.
    with tempfile.TemporaryDirectory(prefix="klamm-docker-") as directory:
        engine = Engine(Path(directory))
        try:
            engine.build_klamm()
            engine.make_zookeeper("zookeeper:3.9")
            yield engine
        finally:
            engine.close()


class Project:
    """The services of one compose file."""

    def __init__(self, engine, file):
        self.engine, self.file = engine, file

    def __call__(self, *arguments, stdin=""):
        return self.engine.compose(self.file, *arguments, stdin=stdin)

    def up(self):
        self("up", "--wait", "--pull=never")

    def inside(self, service, script, stdin=""):
        """Runs a script in one more container of the service's image."""
        return self("run", "--rm", "--no-deps", "-T", service, "bash", "-ec", script, stdin=stdin)

    def outside(self, *arguments, stdin=""):
        return run([*self.engine.enter, "kcat", "-q", "-t", "events", *arguments], stdin)


@pytest.fixture
def project(engine):
    made = []
    yield lambda file: made.append(Project(engine, file)) or made[-1]
    for each in made:
        print(each("logs", "--tail=60"))
        each("down", "--volumes")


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
    stopped = [json.loads(line) for line in compose("ps", "--all", "--format=json").splitlines()]
    assert {it["ExitCode"] for it in stopped if it["Image"] == "klamm"} == {0}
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


def test_testcontainers_takes_it_for_apache_kafka(engine, tmp_path):
    jars, source = TESTCONTAINERS.libs() / "*", Path(__file__).parent / "Containers.java"
    flags = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
    install("javac", *flags, "-cp", jars, "-d", tmp_path, source, cwd=tmp_path)
    # Its reaper and its checks are images that would have to be pulled.
    settings = ["RYUK_DISABLED=true", "CHECKS_DISABLE=true", "HOST_OVERRIDE=127.0.0.1"]
    variables = [f"DOCKER_HOST={engine.host}", *(f"TESTCONTAINERS_{it}" for it in settings)]

    program = TESTCONTAINERS.command("Containers", "hello", classes=[tmp_path])

    assert run([*engine.enter, "env", *variables, *program]).split() == ["hello"]


@pytest.mark.skipif("KLAMM_BIN" in os.environ, reason="the size is that of the image's own build")
def test_it_stays_under_100_mb_on_a_slim_debian(engine):
    added = engine.size("klamm") - engine.size("debian")

    print(f"The image adds {added} bytes to its base")
    assert added < MOST_ADDED_BYTES
