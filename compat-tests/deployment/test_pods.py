"""The chart's rendered commands, variables, files and probes, on real brokers."""

import pytest

from harness.process import ProgramFailed
from support.chart import HOST, render
from support.credentials import Authority
from support.pods import Node

pytestmark = pytest.mark.klamm_only("our own chart")

BOOTSTRAP = f"{HOST}:9092"
AS_BROKER = ["--bootstrap-server", BOOTSTRAP, "--command-config", "/run/klamm/client.properties"]
TRUSTING = {"ssl.ca.location": "/etc/klamm/tls/ca.crt"}
# Each of these characters means something to a shell, to JAAS or in a properties file.
BROKER_PASSWORD = ' a"; user_x="y\\n ${login:b} $(c) é\\'


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    node.close()


@pytest.fixture
def tls_secret(tmp_path):
    authority = Authority(tmp_path / "authority")
    combined = authority.issue("kafka", "/CN=kafka", host=f"DNS:{HOST},DNS:*.{HOST}").read_text()
    key, mark, rest = combined.partition("-----BEGIN CERTIFICATE")
    entries = {"tls.key": key.strip(), "tls.crt": mark + rest, "combined.pem": combined}
    return entries | {"ca.crt": authority.certificate.read_text()}


def start(pods):
    for pod in pods:
        pod.start()
    for pod in pods:
        pod.wait_ready()
        assert pod.passes("livenessProbe")
        assert "Ignoring" not in pod.container.output()


def replace(pod):
    assert pod.container.stop() == 0
    start([pod])


def read(pod, options=None):
    return pod.container.kcat(BOOTSTRAP, "-C", "-e", "-t", "events", options=options).splitlines()


def refusal(pod, options):
    with pytest.raises(ProgramFailed) as failure:
        pod.container.run(
            "kcat", "-L", "-m2", "-b", BOOTSTRAP, *(f"-X{k}={v}" for k, v in options.items())
        )
    return failure.value.output


def scram(user, password, protocol="SASL_SSL"):
    login = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": user, "sasl.password": password}
    return login | {"security.protocol": protocol} | (TRUSTING if "SSL" in protocol else {})


def test_one_plain_broker_keeps_its_records_and_takes_settings_as_text(node):
    rack = "a\\b\nnum.partitions=7"
    settings = {"log.retention.bytes": 50_000_000_000, "broker.rack": rack}
    (pod,) = node.install(render({"allowAnonymous": True, "settings": settings}))
    start([pod])
    pod.container.produce(["kept"], BOOTSTRAP)

    replace(pod)

    assert read(pod) == ["kept"]
    assert pod.container.uid() == 1000
    assert pod.container.partitions(BOOTSTRAP)["events"] == [1]
    described = pod.exec("klamm", "configs", *AS_BROKER, "--describe", "--all", "--broker", "0")
    assert " log.retention.bytes=50000000000 " in described
    assert f" broker.rack={rack} " in described


def test_one_broker_with_sasl_has_its_users_in_the_embedded_store(node):
    objects = render({"sasl": {"secret": "users", "superUsers": ["admin"]}})
    (pod,) = node.install(objects, {"users": {"broker": "one", "admin": "two\n"}})
    start([pod])
    admin = scram("admin", "two", "SASL_PLAINTEXT")
    pod.container.produce(["kept"], BOOTSTRAP, admin)

    replace(pod)

    assert read(pod, admin) == ["kept"]


def test_a_secret_without_the_brokers_password_stops_the_pod(node):
    (pod,) = node.install(render({"sasl": {"secret": "users"}}), {"users": {"admin": "two"}})

    with pytest.raises(ProgramFailed, match='no entry "broker"'):
        pod.start()


def test_a_client_needs_a_certificate_where_the_probes_do_not(node, tls_secret):
    tls = {"secret": "tls", "combinedEntry": "combined.pem", "requireClientCertificate": True}
    (pod,) = node.install(render({"tls": tls}), {"tls": tls_secret})

    start([pod])

    pod.exec("klamm", "topics", *AS_BROKER, "--create", "--topic", "events")
    assert pod.exec("klamm", "topics", *AS_BROKER, "--list").split() == ["events"]
    assert "certificate required" in refusal(pod, TRUSTING | {"security.protocol": "SSL"})


def test_three_brokers_with_tls_and_sasl_replicate_and_roll(node, tls_secret):
    values = {
        "brokers": 3,
        "zookeeper": {"connect": f"{node.start_zookeeper()}/klamm"},
        "tls": {"secret": "tls"},
        "sasl": {"secret": "users", "superUsers": ["admin"]},
        "secrets": ["zookeeper"],
        "settings": {
            "min.insync.replicas": 2,
            "zookeeper.set.acl": True,
            "klamm.zookeeper.digest": "${secret:/etc/klamm/secrets/zookeeper:digest}",
        },
    }
    users = {"broker": f"{BROKER_PASSWORD}\r\n", "admin": "first", "guest": "second"}
    secrets = {"tls": tls_secret, "users": users, "zookeeper": {"digest": "klamm:third"}}
    pods = node.install(render(values), secrets)
    start(pods)
    admin = scram("admin", "first")
    pods[0].exec("klamm", "topics", *AS_BROKER, "--create", "--topic", "events")

    for pod in reversed(pods):
        pod.container.produce([pod.name], BOOTSTRAP, admin)
        replace(pod)
        (topic,) = pod.container.metadata(f"{pod.name}.{BOOTSTRAP}", admin)["topics"]
        assert {it["id"] for it in topic["partitions"][0]["isrs"]} == {0, 1, 2}

    assert read(pods[0], admin) == ["kafka-2", "kafka-1", "kafka-0"]
    assert pods[0].container.metadata(BOOTSTRAP, scram("guest", "second"))["topics"] == []
    assert "Authentication failed" in refusal(pods[0], scram("admin", "second"))


@pytest.mark.long
def test_the_brokers_password_is_changed_by_way_of_a_second_user(node):
    cluster = {"brokers": 2, "zookeeper": {"connect": node.start_zookeeper()}}

    def release(broker_user, super_users, users):
        sasl = {"secret": "users", "brokerUser": broker_user, "superUsers": super_users}
        return render(cluster | {"sasl": sasl}), {"users": users}

    old, new = {"broker": "old"}, {"next": "new"}
    pods = node.install(*release("broker", [], old))
    start(pods)
    pods[0].exec("klamm", "topics", *AS_BROKER, "--create", "--topic", "events", "--partitions=2")

    for step in [
        ("broker", ["next"], old | new),
        ("next", ["broker"], old | new),
        ("next", [], new),
    ]:
        for pod in reversed(pods):
            pod.upgrade(*release(*step))
            replace(pod)
    user = ["--entity-type", "users", "--entity-name", "broker"]
    removal = ["--alter", "--delete-config", "SCRAM-SHA-256,SCRAM-SHA-512"]
    pods[0].exec("klamm", "configs", *AS_BROKER, *user, *removal)

    login = scram("next", "new", "SASL_PLAINTEXT")
    pods[0].container.produce(["after"], BOOTSTRAP, login)
    assert read(pods[1], login) == ["after"]
    assert "Authentication failed" in refusal(pods[1], scram("broker", "old", "SASL_PLAINTEXT"))
