"""Compose files shaped as the vendors' own examples are, on a real Docker engine."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.wait import wait_until
from support.api import Api
from support.credentials import PASSWORD, Authority, jks
from support.load import Load
from support.namespaces import inside_network_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600), pytest.mark.klamm_only("our own image")]

EXAMPLES = Path(__file__).parent / "examples"
SECRETS = "/etc/kafka/secrets"
MODULES = "org.apache.kafka.common.security"
HOSTS = ["localhost", "node", *(f"{kind}-{n}" for kind in ["node", "broker"] for n in [1, 2, 3])]
TRUST = f"ssl.truststore.location={SECRETS}/trust.jks\nssl.truststore.password={PASSWORD}\n"
KEYS = f"ssl.keystore.location={SECRETS}/keys.jks\nssl.keystore.password={PASSWORD}\n"


def logging_in(protocol, mechanism, module, user):
    account = f'username="{user}" password="{user}-secret"'
    lines = [f"security.protocol={protocol}", f"sasl.mechanism={mechanism}"]
    return "\n".join([*lines, f"sasl.jaas.config={MODULES}.{module} required {account};\n"])


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    """The stores, and the settings of each kind of client that the files' `x-clients` name."""
    authority = Authority(tmp_path_factory.mktemp("authority"))
    hosts = ",".join(f"DNS:{host}" for host in HOSTS)
    jks(authority.issue("keys", "/CN=localhost", host=hosts), PASSWORD)
    for kind in ["JKS", "PKCS12"]:
        authority.trust_store(kind)
    scram = ["SASL_SSL", "SCRAM-SHA-512", "scram.ScramLoginModule"]
    accounts = 'username="alice" password="alice-secret" user_alice="alice-secret"'
    for name, text in {
        "password": f"{PASSWORD}\n",
        "jaas.conf": f"KafkaServer {{ {MODULES}.plain.PlainLoginModule required {accounts}; }};",
        "tls.properties": f"security.protocol=SSL\n{TRUST}{KEYS}",
        "sasl.properties": logging_in("SASL_PLAINTEXT", "PLAIN", "plain.PlainLoginModule", "alice"),
        "scram.properties": logging_in(*scram, "alice") + TRUST,
        "admin.properties": logging_in(*scram, "admin") + TRUST,
    }.items():
        (authority.directory / name).write_text(text)
    for path in [authority.directory, *authority.directory.iterdir()]:
        path.chmod(0o755)
    return authority.directory


@pytest.fixture
def example(tmp_path, secrets, project):
    """The project is taken down before its directory is removed."""

    def prepare(name):
        directory = tmp_path / name
        shutil.copytree(secrets, directory / "secrets")
        return project(Path(shutil.copy(EXAMPLES / f"{name}.yaml", directory)))

    return prepare


def use_tool(compose, client, tool, *arguments, stdin=""):
    command = [f"/opt/kafka/bin/kafka-{tool}.sh", f"--bootstrap-server={client['server']}"]
    if "config" in client:
        command += [f"--command-config={SECRETS}/{client['config']}.properties"]
    return compose.execute(client["service"], *command, *arguments, stdin=stdin)


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.yaml")))
def test_it_starts_and_its_records_outlive_a_down(example, name):
    compose = example(name)
    described = json.loads(compose("config", "--format=json"))
    clients, topic = described["x-clients"], "--topic=events"
    sent = [client["server"] for client in clients]

    compose.up()
    use_tool(compose, clients[0], "topics", "--create", topic, "--partitions=1")
    for client in clients:
        use_tool(compose, client, "console-producer", topic, stdin=f"{client['server']}\n")
    compose("stop")
    statuses = compose.exit_statuses()
    compose("down")
    compose.up()

    for client in clients:
        read = [topic, "--from-beginning", f"--max-messages={len(sent)}"]
        assert use_tool(compose, client, "console-consumer", *read).split() == sent
    listed = use_tool(compose, clients[0], "topics", "--list", "--exclude-internal").split()
    assert listed == ["events", *described.get("x-topics", [])]
    assert {status for it, status in statuses.items() if it != "application"} == {0}, statuses
    assert "-secret" not in compose("logs")


def test_three_combined_nodes_lose_nothing_as_each_is_killed_in_turn(example, engine, monkeypatch):
    monkeypatch.setenv("INTERNAL_REPLICAS", "3")
    compose = example("apache-combined")
    brokers = {n: SimpleNamespace(address=f"127.0.0.1:{9090 + n}") for n in [1, 2, 3]}
    bootstrap = ",".join(broker.address for broker in brokers.values())
    cluster = SimpleNamespace(bootstrap=bootstrap, serving=lambda: [brokers[1]], broker=brokers.get)
    shape = ["--partitions=3", "--replication-factor=3", "--config=min.insync.replicas=2"]
    compose.up()
    use_tool(
        compose,
        {"service": "node-1", "server": "node-1:9192"},
        "topics",
        "--create",
        "--topic=events",
        *shape,
    )

    def is_in_sync(node):
        partitions = Api(brokers[node].address).partitions("events")
        return [sorted(it.isr_nodes) for it in partitions] == [[1, 2, 3]] * 3

    with inside_network_of(engine.pid), Load(cluster, "events", 3) as load:
        load.wait_for_progress()
        for node in brokers:
            compose("kill", f"node-{node}")
            load.wait_for_progress()
            compose.up()
            wait_until(f"node {node} to rejoin", lambda node=node: is_in_sync(node))

        assert load.verify() > 0
