"""The programs that Kafka's system tests run. Each prints its own verdict."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kafka.admin import KafkaAdminClient, NewTopic

from harness.cluster import Cluster, Product
from harness.java import client_command
from harness.process import Command, Process
from upstream.java import build
from upstream.program import execute
from upstream.suite import Outcome, Result, Run

_BROKERS = 3
_COMPATIBILITY = "ClientCompatibilityTest"
_SMOKE = "StreamsSmokeTest"
_SMOKE_TOPICS = (
    *("data", "fk", "echo", "max", "min", "min-suppressed", "min-raw", "dif", "sum"),
    *("sws-raw", "sws-suppressed", "cnt", "avg", "tagg"),
)
_FEATURES = (
    "offsets-for-times",
    "cluster-id",
    "create-topics",
    "describe-acls",
    "describe-configs",
    "idempotent-producer",
)


class Programs:
    name = "java-programs"
    version = build.VERSION
    jobs = 1
    slice = (_COMPATIBILITY,)  # The smoke test produces for 90 seconds.
    expected = Path(__file__).with_name("expected-programs.toml")

    def units(self) -> list[str]:
        build.runner()
        return [_COMPATIBILITY, f"{_SMOKE}[at_least_once]", f"{_SMOKE}[exactly_once_v2]"]

    @contextmanager
    def running(self, product: Product) -> Iterator[Run]:
        def run(unit: str, log: Path) -> list[Result]:
            # The programs fix their topics' names, so each needs a cluster of its own.
            with Cluster(product, _BROKERS, settings={"default.replication.factor": 3}) as cluster:
                if unit == _COMPATIBILITY:
                    _check_compatibility(cluster, log)
                else:
                    _smoke(cluster, unit.removeprefix(_SMOKE).strip("[]"), log)
            return [_verdict(unit, log.read_text(errors="replace").splitlines())]

        yield run


def _verdict(unit: str, lines: list[str]) -> Result:
    failures = [line for line in lines if re.search("FAIL|FATAL|verification failed", line)]
    if failures or not {"SUCCESS", "SUCCESS."} & set(lines):
        return Result(unit, Outcome.FAILED, failures[0] if failures else "it printed no SUCCESS")
    return Result(unit, Outcome.PASSED)


def _check_compatibility(cluster: Cluster, log: Path) -> None:
    # It gives itself ten seconds, so it needs the JVM that starts quickly.
    command = client_command(
        f"org.apache.kafka.tools.{_COMPATIBILITY}",
        f"--bootstrap-server={cluster.bootstrap}",
        f"--num-cluster-nodes={_BROKERS}",
        "--topic=compatibility",
        "--expect-record-too-large-exception=false",
        *(f"--{feature}-supported=true" for feature in _FEATURES),
    )
    execute(command, log, timeout=300)


def _smoke(cluster: Cluster, guarantee: str, log: Path) -> None:
    """Two instances process what the driver produces, and the driver checks their output."""
    admin = KafkaAdminClient(bootstrap_servers=cluster.bootstrap)
    admin.create_topics([NewTopic(name, 5, _BROKERS) for name in _SMOKE_TOPICS])
    admin.close()
    settings = cluster.directory / "streams.properties"
    settings.write_text(
        f"bootstrap.servers={cluster.bootstrap}\nprocessing.guarantee={guarantee}\n"
        "commit.interval.ms=1000\nauto.offset.reset=earliest\n"
    )
    main = f"org.apache.kafka.streams.tests.{_SMOKE}"
    instances = [Process(log), Process(log)]
    try:
        for instance in instances:
            instance.spawn(_java(cluster, main, settings, "process"))
        execute(_java(cluster, main, settings, "run"), log, timeout=900)
    finally:
        for instance in instances:
            instance.kill()


def _java(cluster: Cluster, main_class: str, *arguments: str | Path) -> Command:
    java, *rest = build.JARS.command(main_class, *arguments, classes=[build.runner()])
    return [java, build.LOGGING, f"-Djava.io.tmpdir={cluster.directory}", *rest]
