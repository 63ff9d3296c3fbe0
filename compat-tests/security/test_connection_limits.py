"""The limits on connections to a listener and from an address, and on how fast they are made."""

import socket
import time
from contextlib import ExitStack

import pytest

from differential.messages import build
from harness.process import ProgramFailed
from harness.wait import PATIENCE, wait_until
from harness.wire import Connection
from support.api import Api, Error
from support.connections import admitted, is_served
from support.rights import error_codes, quota_change, succeed
from support.secured import listen
from support.stored import EVERY_BROKER, store
from support.tree import Tree

# A second address of the loopback interface.
STRANGER = "127.0.0.2"
# The resolver refuses an empty label without asking a name server.
NO_SUCH_HOST = "no..such.host"
OVERRIDES = "max.connections.per.ip.overrides"
RATES = ["max.connection.creation.rate", "listener.name.clients.max.connection.creation.rate"]


class Stranger(Connection):
    """A connection from `STRANGER`."""

    def __init__(self, address):
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), PATIENCE, (STRANGER, 0))
        self._correlation_id = 0


class Waiting(Connection):
    """A connection whose first request is unanswered while another listener serves many."""

    def __init__(self, address, other_listener):
        super().__init__(address)
        self.request = build("ApiVersions", 0, {})
        self.send(self.request)
        assert admitted(other_listener, 20) == 20
        self.socket.setblocking(False)
        with pytest.raises(BlockingIOError):
            self.socket.recv(1)
        self.socket.settimeout(PATIENCE)

    def is_answered(self):
        return not error_codes(self.receive(self.request))


def with_two_listeners(new_cluster, settings, **options):
    """A cluster that bootstraps on its inter-broker listener, and the address of CLIENTS."""
    cluster = new_cluster(settings=settings, **options)
    return cluster, listen(cluster.brokers[0], CLIENTS="PLAINTEXT")["CLIENTS"]


def set_rate(api, host, rate):
    entries = [quota_change({"ip": host}, connection_creation_rate=rate)]
    succeed(api, "AlterClientQuotas", 1, {"entries": entries})


def test_a_listener_at_its_max_connections_makes_the_next_client_wait(new_cluster):
    key = "listener.name.clients.max.connections"
    cluster, clients = with_two_listeners(new_cluster, {key: 2})
    cluster.start()
    with ExitStack() as stack:
        first, second = (stack.enter_context(Connection(clients)) for _ in range(2))
        assert is_served(first) and is_served(second)
        third = stack.enter_context(Waiting(clients, cluster.bootstrap))
        first.socket.close()
        assert third.is_answered()

        fourth = stack.enter_context(Waiting(clients, cluster.bootstrap))
        store(Api(cluster.bootstrap), {key: 3})
        assert fourth.is_answered()
        stack.enter_context(Waiting(clients, cluster.bootstrap))


@pytest.mark.parametrize("key", RATES)
def test_connections_are_accepted_no_faster_than_the_creation_rate(new_cluster, key):
    cluster, clients = with_two_listeners(new_cluster, {key: 20, "quota.window.num": 2})
    cluster.start()
    start = time.monotonic()
    assert admitted(clients, 61) == 61
    # A busy machine can only add to the time.
    assert time.monotonic() - start > 1, "20 at once, and then 20 a second"


@pytest.mark.klamm_only("Kafka keeps a connection waiting after the rate is raised")
@pytest.mark.parametrize("key", RATES)
def test_the_creation_rate_is_dynamic_and_spares_the_brokers_listener(new_cluster, key):
    settings = {key: 0, "quota.window.size.seconds": 600}
    cluster, clients = with_two_listeners(new_cluster, settings)
    cluster.start()
    with Waiting(clients, cluster.bootstrap) as waiting:
        store(Api(cluster.bootstrap), {key: 100}, EVERY_BROKER)
        assert waiting.is_answered()
    assert admitted(clients, 20) == 20


def test_an_address_over_its_connection_creation_rate_is_refused(new_cluster):
    def is_refused_soon():
        return admitted(api.address, 3, Stranger) < 3

    cluster = new_cluster(settings={"quota.window.num": 2})
    cluster.start()
    api = Api(cluster.bootstrap)
    set_rate(api, "localhost", 10_000)
    for entity in (STRANGER, None):
        set_rate(api, entity, 1)
        wait_until("the stranger to be refused", is_refused_soon)
        assert admitted(api.address, 20) == 20
        set_rate(api, entity, None)
        wait_until("the stranger to be served", lambda: not is_refused_soon())


@pytest.mark.klamm_only("writes the znodes of Kafka 3.9")
def test_limits_that_kafka_stored_hold_from_the_first_connection(new_cluster):
    cluster, clients = with_two_listeners(new_cluster, {}, zookeeper=True)
    cluster.start()
    (broker,) = cluster.brokers
    broker.terminate()
    stored = {
        f"brokers/{broker.id}": {"listener.name.clients.max.connections": "1"},
        "ips/<default>": {"connection_creation_rate": "0"},
        "ips/localhost": {"connection_creation_rate": "10000"},
        "clients/<default>": {"controller_mutation_rate": "1.0E-4"},
    }
    with Tree(cluster) as tree:
        for entity, config in stored.items():
            tree.write(f"/config/{entity}", {"version": 1, "config": config})
        broker.start()
        assert admitted(broker.address, 1, Stranger) == 0
        with Connection(clients) as only:
            assert is_served(only)
            Waiting(clients, broker.address).socket.close()
        codes = [Api(broker.address).request_topic(name).error_code for name in "ab"]
        assert codes == [Error.NONE, Error.THROTTLING_QUOTA_EXCEEDED]

        broker.terminate()
        config = {"connection_creation_rate": "1"}
        tree.write(f"/config/ips/{NO_SUCH_HOST}", {"version": 1, "config": config})
    with pytest.raises(ProgramFailed, match=f"connection_creation_rate .*/ips/{NO_SUCH_HOST}"):
        broker.start()
    broker.settings["klamm.ignored.stored.settings"] = "connection_creation_rate"
    broker.start()
    assert admitted(broker.address, 1, Stranger) == 0
    set_rate(Api(broker.address), NO_SUCH_HOST, None)
    del broker.settings["klamm.ignored.stored.settings"]
    broker.restart()


def test_an_override_for_a_host_name_applies_to_its_addresses(new_cluster):
    settings = {"max.connections.per.ip": 0, OVERRIDES: "localhost:100"}
    cluster = new_cluster(settings=settings)
    cluster.start()
    assert admitted(cluster.bootstrap, 1, Stranger) == 0
    assert admitted(cluster.bootstrap, 20) == 20
    store(Api(cluster.bootstrap), {OVERRIDES: f"localhost:10,{STRANGER}:1"}, EVERY_BROKER)
    wait_until("the stranger's override", lambda: admitted(cluster.bootstrap, 2, Stranger) == 1)
    assert 0 < admitted(cluster.bootstrap, 20) <= 10


@pytest.mark.klamm_only("Kafka stores the name, and then cannot start")
def test_an_override_for_a_name_that_does_not_resolve_is_refused(new_cluster):
    refusal = f"{NO_SUCH_HOST} for configuration {OVERRIDES}.*: The host name does not resolve"
    cluster = new_cluster()
    cluster.start()
    (broker,) = cluster.brokers
    with pytest.raises(AssertionError, match=refusal):
        store(Api(broker.address), {OVERRIDES: f"{NO_SUCH_HOST}:1"}, EVERY_BROKER)
    broker.restart()
    broker.settings[OVERRIDES] = f"{NO_SUCH_HOST}:1"
    with pytest.raises(ProgramFailed, match=refusal):
        broker.restart()


@pytest.mark.klamm_only("Kafka has its own words")
def test_a_bad_limit_of_a_listener_stops_start_up(new_cluster):
    key = "listener.name.plaintext.max.connections"
    with pytest.raises(ProgramFailed, match=f"{key} .from line"):
        new_cluster(settings={key: "1O"}).start()
