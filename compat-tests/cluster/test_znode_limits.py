"""Long names and large znodes, against the limits of ZooKeeper and of Kafka's client for it."""

import json
import socket

import pytest

from differential.messages import build
from differential.scenarios.scram import SHA_256, credential
from harness.broker import klamm_binary
from harness.ports import HOST
from harness.process import run
from harness.wait import wait_until
from harness.zookeeper import ZOOKEEPER_3_4, ZooKeeper
from support.api import GROUP_RESOURCE, TOPIC_RESOURCE, Api
from support.rights import ZOOKEEPER_AUTHORIZER, acl, error_codes, quota_change
from support.site import SESSION
from support.tree import Tree

pytestmark = pytest.mark.klamm_only("Kafka has no such limits")

POLICY_VIOLATION = 44
CLIENT_METRICS_RESOURCE = 16
# The largest reply that Kafka 3.9 takes from ZooKeeper.
KAFKA_MAX_REPLY = 4 * 2**20
AUTHORIZED = {"authorizer.class.name": ZOOKEEPER_AUTHORIZER, "super.users": "User:ANONYMOUS"}


def long_names(count, length=32_000):
    return [f"{number:03}".ljust(length, "x") for number in range(count)]


def create_acls(names):
    creations = [acl("alice", "Group", "Read", name) for name in names]
    return build("CreateAcls", 3, {"creations": creations})


def set_quotas(entities, rate=10**9):
    entries = [quota_change(entity, producer_byte_rate=rate) for entity in entities]
    return build("AlterClientQuotas", 1, {"entries": entries, "validate_only": False})


def configure(kind, names, key, value):
    """A value of None removes the setting."""
    configs = [{"name": key, "config_operation": int(value is None), "value": value}]
    resources = [{"resource_type": kind, "resource_name": n, "configs": configs} for n in names]
    return build("IncrementalAlterConfigs", 1, {"resources": resources, "validate_only": False})


GROWERS = {
    "/kafka-acl/Group": create_acls,
    "/config/users": lambda names: set_quotas({"user": n, "client-id": "c"} for n in names),
    "/config/clients": lambda names: set_quotas({"client-id": n} for n in names),
    "/config/users/u/clients": lambda names: set_quotas(
        {"user": "u", "client-id": n} for n in names
    ),
    "/klamm/groups": lambda names: configure(
        GROUP_RESOURCE, names, "consumer.session.timeout.ms", "50000"
    ),
    "/klamm/client-metrics": lambda names: configure(
        CLIENT_METRICS_RESOURCE, names, "interval.ms", "60000"
    ),
}


@pytest.mark.parametrize("parent", GROWERS)
def test_client_cannot_grow_a_listing_past_what_kafka_reads(new_site, parent):
    site = new_site(1, AUTHORIZED)
    names = long_names(135)
    if parent.startswith("/klamm"):
        # These names may have only 1,000 bytes, so most of the room is taken beforehand.
        names = long_names(20, 1000)
        with site.tree() as tree:
            for name in long_names(5, 798_000):
                tree.write(f"{parent}/{name}", {"version": 1, "config": {}})

    # A debug build takes seconds over each megabyte of names, and a request has 30.
    for start in range(0, len(names) - 20, 23):
        assert not error_codes(site.api.call(GROWERS[parent](names[start : start + 23])))

    reply = site.api.call(GROWERS[parent](names[-20:]))

    assert error_codes(reply) == {POLICY_VIOLATION}
    assert f"The names under the znode {parent} would exceed" in str(reply.to_dict(json=False))
    with site.tree() as tree:
        listed = sum(4 + len(name) for name in tree.client.get_children(parent))
    assert KAFKA_MAX_REPLY * 0.9 < listed < KAFKA_MAX_REPLY - 100
    assert not error_codes(site.api.call(GROWERS[parent](["short"])))


def test_znode_goes_with_its_last_setting_unless_it_has_children(new_site):
    site = new_site(1)
    site.api.create_topic(name="t")
    pairs = [{"user": user, "client-id": client} for user in ("u", "v") for client in "ab"]
    others = [{"user": "u"}, {"user": "w"}, {"client-id": "c"}, {"ip": HOST}]
    parents = ["/config/users", "/config/clients", "/config/ips"]
    parents += ["/klamm/groups", "/klamm/client-metrics"]

    def call(request):
        assert not error_codes(site.api.call(request))

    def set_others(value):
        entries = []
        for entity in others:
            key = "connection_creation_rate" if "ip" in entity else "producer_byte_rate"
            entries.append(quota_change(entity, **{key: value}))
        call(build("AlterClientQuotas", 1, {"entries": entries, "validate_only": False}))
        call(configure(GROUP_RESOURCE, ["g"], "consumer.session.timeout.ms", value))
        call(configure(CLIENT_METRICS_RESOURCE, ["s"], "interval.ms", value))
        call(configure(TOPIC_RESOURCE, ["t"], "retention.ms", value))

    def alter_credentials(upsertions, deletions):
        fields = {"upsertions": upsertions, "deletions": deletions}
        call(build("AlterUserScramCredentials", 0, fields))

    with site.tree() as tree:

        def names():
            return {name for parent in parents for name in tree.client.get_children(parent)}

        call(set_quotas(pairs))
        alter_credentials([credential("w")], [])
        set_others("50000")
        assert names() == {"u", "v", "w", "c", HOST, "g", "s"}

        set_others(None)
        assert names() == {"u", "v", "w"}
        assert tree.read("/config/users/u/clients/a")["config"]
        assert tree.read("/config/topics/t")["config"] == {}

        call(set_quotas(pairs, None))
        alter_credentials([], [{"name": "w", "mechanism": SHA_256}])
        assert names() == set()


def test_topic_is_refused_once_kafka_could_not_list_the_topics(new_site):
    site = new_site(1)
    with site.tree() as tree:
        for number in range(5):
            tree.write(f"/brokers/topics/{number}".ljust(800_000, "x"))

    refused = site.api.request_topic("t" * 249)

    assert refused.error_code == POLICY_VIOLATION
    assert "/brokers/topics would exceed" in refused.error_message


def test_tree_with_long_names_opens_and_is_exported(new_site):
    site = new_site(1)
    (broker,) = site.cluster.brokers
    broker.terminate()
    quota = {"version": 1, "config": {"producer_byte_rate": "1000"}}
    paths = {f"/config/users/{name}" for name in long_names(140)}
    with site.tree() as tree:
        for path in paths:
            tree.client.create(path, json.dumps(quota).encode())

    exported = run([klamm_binary(), "metadata", "export", broker.settings_file])
    broker.start()

    assert paths <= json.loads(exported)["znodes"].keys()
    every_quota = build("DescribeClientQuotas", 1, {"components": [], "strict": False})
    assert len(site.api.call(every_quota).entries) == len(paths)


def test_large_znodes_are_not_asked_for_in_one_reply(new_cluster):
    cluster = new_cluster(zookeeper=True)
    cluster.zookeeper.settings["4lw.commands.whitelist"] = "srvr,mntr"
    cluster.zookeeper.start()
    with Tree(cluster) as tree:
        for number in range(40):
            tree.write(f"/config/clients/{number}", b'{"version":1,"config":{}}'.ljust(750_000))

    cluster.brokers[0].start()

    with socket.create_connection((HOST, cluster.zookeeper.port.number)) as connection:
        connection.sendall(b"mntr")
        figures = dict(line.split("\t") for line in connection.makefile())
    assert 750_000 < int(figures["zk_max_client_response_size"]) <= 16 * 2**20


def test_broker_with_megabytes_of_watches_reconnects_to_an_old_zookeeper(
    new_cluster, tmp_path, request
):
    zookeeper = ZooKeeper(tmp_path, jars=ZOOKEEPER_3_4)
    request.addfinalizer(zookeeper.close)
    zookeeper.start()
    # The client library starts afresh after this timeout, which must not be what helps.
    cluster = new_cluster(zookeeper=zookeeper, settings={SESSION: 300_000})
    cluster.start()
    api = Api(cluster.bootstrap)
    topic = api.create_topic()
    assert not error_codes(api.call(set_quotas({"client-id": n} for n in long_names(50))))

    zookeeper.kill()
    zookeeper.start()
    with Tree(cluster) as tree:
        tree.configure(topic, {"retention.ms": "-1"})

    wait_until(
        "the setting", lambda: api.configs(TOPIC_RESOURCE, topic)["retention.ms"].value == "-1"
    )
    assert "Len error" not in zookeeper.output()
