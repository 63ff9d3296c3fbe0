"""The console has the rights of its user, also for what lives on another broker."""

import socket
import struct

import pytest

from differential.messages import build
from harness.wait import wait_until
from harness.wire import Connection
from support.api import Api, Error, fetch_request, fetch_topic, unique
from support.batches import batch
from support.console import CONSOLE, Console
from support.groups import Group
from support.rights import REFUSALS, STANDARD_AUTHORIZER, Guarded, acl
from support.secured import PLAIN_MODULE, listen
from support.site import SETTINGS

pytestmark = pytest.mark.klamm_only("Kafka has no console")

NO_TOPIC, NO_GROUP = (403, "TOPIC_AUTHORIZATION_FAILED"), (403, "GROUP_AUTHORIZATION_FAILED")
ENVELOPE = 58
USERS = ["nobody", "viewer", "reader", "local", "owner", "peer"]


class Site(Guarded):
    """The consoles are broker 1's. The topics, and the group that reads them, are on broker 2."""

    def __init__(self, cluster):
        self.zookeeper, self.far_broker = cluster.zookeeper, cluster.broker(2)
        listen(self.far_broker, SASL="SASL_PLAINTEXT")
        super().__init__(cluster, USERS)
        self.far = Api(self.far_broker.address)
        self.orders, self.secrets = (self.create_topic(assignment=[[2]]) for _ in range(2))
        groups = iter(lambda: Group(self), None)
        self.group = next(group for group in groups if group.api.address == self.far.address)
        for topic, count in [(self.orders, 3), (self.secrets, 50)]:
            self.far.append(topic, batch(*[b"a"] * count))
            assert self.group.commit(topic, 1) == 0

    def console(self, user, *acls, source="127.0.0.1"):
        if acls:
            self.grant(*acls)
            wait_until("the ACLs to spread", lambda: Guarded.acls(self.far) == self.acls())
        console = Console(self.broker, source=source)
        assert console.log_in(username=user, password="secret").status == 200
        return console


@pytest.fixture(scope="module")
def site(new_shared_cluster):
    accounts = " ".join(f'user_{user}="secret"' for user in USERS)
    settings = {
        "authorizer.class.name": STANDARD_AUTHORIZER,
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl.plain.sasl.jaas.config": f"{PLAIN_MODULE} {accounts};",
    }
    return Site(new_shared_cluster(2, settings=SETTINGS | CONSOLE | settings))


def test_a_user_without_rights_sees_and_changes_nothing(site):
    console, topic, group = site.console("nobody"), site.orders, site.group.name
    assert console.get("topics")["topics"] == console.get("groups")["groups"] == []
    cluster = console.get("cluster")
    assert (cluster["topics"], [broker["size"] for broker in cluster["brokers"]]) == (0, [None] * 2)
    assert console.request("GET", "clients").refusal == (403, "CLUSTER_AUTHORIZATION_FAILED")
    assert not any(map(any, console.get("history")["series"].values()))
    for name in [topic, "missing"]:
        for method, path, body in [
            ("GET", "topic", None),
            ("GET", "history", None),
            ("PATCH", "topic", {"partitions": 2}),
            ("PATCH", "topic", {"configs": {"retention.ms": "1"}}),
            ("DELETE", "topic", None),
        ]:
            assert console.request(method, path, body, topic=name).refusal == NO_TOPIC, path
        for path, field in [("topics", "name"), ("produce", "topic"), ("scan", "topic")]:
            assert console.request("POST", path, {field: name}).refusal == NO_TOPIC, path
    for name in [group, "missing"]:
        for method, path in [("GET", "group"), ("GET", "history"), ("DELETE", "group")]:
            assert console.request(method, path, group=name).refusal == NO_GROUP, path
        reset = {"group": name, "to": "latest"}
        assert console.request("POST", "reset", reset).refusal == NO_GROUP


def test_the_right_to_describe_shows_figures_and_no_more(site):
    topic, group = site.orders, site.group.name
    rights = [acl("viewer", "Topic", "Describe", topic), acl("viewer", "Group", "Describe", group)]
    console = site.console("viewer", *rights)

    (listed,) = console.get("topics")["topics"]
    assert (listed["name"], listed["records"], listed["size"]) == (topic, 3, None)
    assert console.get("topic", topic=topic)["configs"] is None
    assert console.get("groups")["groups"][0]["lag"] == 2
    described = console.request("GET", "group", group=group)
    assert described.json()["lag"] == 2
    assert site.secrets.encode() not in described.body
    wait_until("a sample", lambda: console.get("history", group=group)["series"]["lag"][-1:] == [2])

    assert console.request("POST", "scan", {"topic": topic}).refusal == NO_TOPIC
    assert console.request("POST", "produce", {"topic": topic}).refusal == NO_TOPIC
    assert console.request("POST", "reset", {"group": group, "to": "latest"}).refusal == NO_GROUP
    assert console.request("DELETE", "group", group=group).refusal == NO_GROUP


def test_a_live_tail_ends_when_the_right_to_read_is_revoked(site):
    console = site.console("reader", acl("reader", "Topic", "Read", site.orders))
    assert len(console.scan(site.orders)[0]) == 3
    with console.open("POST", "scan", {"topic": site.orders, "from": "live"}) as tail:
        assert b"progress" in tail.readline()
        site.revoke("reader")
        assert NO_TOPIC[1].encode() in tail.readlines()[-1]


def test_an_acl_for_one_address_goes_by_the_browsers(site):
    right = acl("local", "Topic", "Read", site.orders, host="127.0.0.2")
    there, here = site.console("local", right, source="127.0.0.2"), site.console("local")
    assert len(there.scan(site.orders)[0]) == 3
    assert here.request("POST", "scan", {"topic": site.orders}).refusal == NO_TOPIC


def test_an_owner_creates_writes_and_deletes(site):
    topic = unique("owned")
    console = site.console("owner", acl("owner", "Topic", "All", topic))
    console.call("POST", "topics", {"name": topic, "partitions": 2})
    for partition in range(2):
        console.call("POST", "produce", {"topic": topic, "partition": partition})
    assert len(console.scan(topic)[0]) == 2
    console.call("DELETE", "topic", topic=topic)


def test_with_acls_and_no_login_everyone_is_the_anonymous_user(new_cluster):
    settings = {"authorizer.class.name": STANDARD_AUTHORIZER}
    cluster = new_cluster(settings=CONSOLE | settings)
    cluster.start()
    console = Console(cluster.brokers[0])
    assert not console.get("session")["login_required"]
    assert console.request("POST", "topics", {"name": "a"}).refusal == NO_TOPIC


def send_envelope(connection, request):
    """No client library has this request."""

    def compact(data):
        prefix = bytearray()
        size = len(data) + 1
        while size > 0x7F:
            prefix.append(size & 0x7F | 0x80)
            size >>= 7
        return bytes([*prefix, size]) + data

    principal = b"\0\0" + compact(b"User") + compact(b"ANONYMOUS") + b"\0\0"
    fields = map(compact, [connection.frame(request)[4:], principal, bytes([127, 0, 0, 1])])
    frame = struct.pack(">hhihb", ENVELOPE, 0, 1, -1, 0) + b"".join(fields) + b"\0"
    connection.socket.sendall(struct.pack(">i", len(frame)) + frame)


def envelope_error(connection, request):
    send_envelope(connection, request)
    return struct.unpack(">h", connection.receive_frame()[-3:-1])[0]


def test_only_a_broker_on_the_inter_broker_listener_may_act_for_another(site, new_cluster):
    listing = build("ListGroups", 0, {})
    grant = build("CreateAcls", 3, {"creations": [acl("nobody", "Cluster", "All")]})
    assert ENVELOPE not in site.versions and "Envelope" not in site.versions
    with Connection(site.address) as as_broker:
        assert envelope_error(as_broker, listing) == Error.NONE
        assert envelope_error(as_broker, grant) == Error.INVALID_REQUEST
    site.grant(acl("peer", "Cluster", "ClusterAction"))
    with site.login("peer") as elsewhere, pytest.raises(ConnectionError):
        envelope_error(elsewhere, listing)

    settings = {"authorizer.class.name": STANDARD_AUTHORIZER}
    cluster = new_cluster(zookeeper=site.zookeeper, settings=settings)
    cluster.start()
    with Connection(cluster.bootstrap) as stranger:
        assert envelope_error(stranger, listing) == REFUSALS["Cluster"]


def test_a_fetch_in_an_envelope_is_small_and_ends_when_its_sender_hangs_up(site):
    topic = site.create_topic(assignment=[[1]])
    for _ in range(4):
        site.append(topic, batch(bytes(600_000)))

    def fetch(offset, **fields):
        wanted = fetch_topic(topic, {0: offset}, partition_max_bytes=2**25)
        return fetch_request(wanted, max_bytes=2**25, **fields)

    with Connection(site.address) as connection:
        send_envelope(connection, fetch(0))
        assert 600_000 < len(connection.receive_frame()) < 2**20 + 1000
        send_envelope(connection, fetch(4, max_wait_ms=3_600_000))
        connection.socket.shutdown(socket.SHUT_WR)
        assert len(connection.receive_frame()) < 1000
