"""From ZooKeeper dropping a killed controller to clients seeing every new leader."""

import json
import time
from contextlib import ExitStack
from functools import partial
from queue import Queue

from kafka.protocol.admin import ElectLeadersRequest
from kafka.protocol.metadata import MetadataRequest, MetadataResponse
from kazoo.client import KazooClient

from bench import topics
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from bench.stopwatch import time_until
from harness.broker import Broker
from harness.cluster import Cluster, Product
from harness.wait import PATIENCE, wait_until
from harness.wire import Connection, call, metadata

_FAILOVER = Figure("Failover of 3,000 partitions (Kafka 3.9)", "ms", at_most=1 / 30)
_TOPICS, _PARTITIONS = 30, 100
_PREFERRED = 0
_SETTINGS = {
    # Waiting for the session to end is not timed, so it may as well be short.
    "zookeeper.session.timeout.ms": 6000,
    "zookeeper.connection.timeout.ms": 60_000,
    "auto.leader.rebalance.enable": False,
}


def row(session: Session) -> list[Line]:
    names = [f"failover-{number}" for number in range(session.amount(_TOPICS))]
    contenders = session.three_brokers(Product.KAFKA_3, _SETTINGS)
    for brokers in contenders:
        topics.create(brokers.cluster, names, _PARTITIONS)
    clusters = [brokers.cluster for brokers in contenders]

    def run(cluster: Cluster) -> Reading:
        # Both, so that the other side is at rest too.
        for each in clusters:
            _restore(each, names)
        return {_FAILOVER: _fail_over(cluster, names) * 1000}

    return alternate(session, {c.side: partial(run, c.cluster) for c in contenders})


def _restore(cluster: Cluster, names: list[str]) -> None:
    """Brings back the broker that was killed, and gives it its third of the leaders."""
    cluster.start()
    wait_until("every replica to be in sync", lambda: topics.in_sync(cluster, names), 3 * PATIENCE)
    if not _is_balanced(cluster, names):
        request = ElectLeadersRequest[2](
            election_type=_PREFERRED, topic_partitions=None, timeout_ms=topics.TIMEOUT_MS
        )
        call(topics.controller(cluster), request)
        wait_until("the preferred leaders", lambda: _is_balanced(cluster, names))


def _is_balanced(cluster: Cluster, names: list[str]) -> bool:
    return all(
        partition.leader_id == partition.replica_nodes[0]
        for broker in cluster.brokers
        for partition in topics.partitions_of(metadata(broker.address, *names))
    )


def _fail_over(cluster: Cluster, names: list[str]) -> float:
    with ExitStack() as stack:
        zookeeper = KazooClient(cluster.zookeeper_connect, timeout=PATIENCE)
        zookeeper.start(PATIENCE)
        stack.callback(zookeeper.close)
        stack.callback(zookeeper.stop)
        victim = cluster.broker(json.loads(zookeeper.get("/controller")[0])["brokerid"])
        clients = [
            _Client(stack.enter_context(Connection(broker.address)), victim, names)
            for broker in cluster.brokers
            if broker is not victim
        ]

        def all_moved() -> float | None:
            # Every broker is asked before any answer is decoded, which takes Python a while.
            for client in clients:
                client.ask()
            moved = [client.sees_new_leaders() for client in clients]
            return max(client.answered for client in clients) if all(moved) else None

        dropped: Queue[float] = Queue()
        zookeeper.get(f"/brokers/ids/{victim.id}", watch=lambda _: dropped.put(time.monotonic()))
        victim.kill()
        return time_until("the new leaders", dropped.get(timeout=PATIENCE), all_moved)


class _Client:
    """Watches one surviving broker's Metadata, and decodes an answer only if it is new."""

    def __init__(self, connection: Connection, victim: Broker, names: list[str]) -> None:
        wanted = [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
        request = MetadataRequest[12](topics=wanted, allow_auto_topic_creation=False)
        self._connection = connection
        self._request = connection.frame(request)
        self._victim = victim
        self._partitions = len(names) * _PARTITIONS
        self._answer = self._decoded = b""
        self._moved = False
        self.answered = 0.0

    def ask(self) -> None:
        if not self._moved:
            self._connection.socket.sendall(self._request)
            self._answer = self._connection.receive_frame()
            self.answered = time.monotonic()

    def sees_new_leaders(self) -> bool:
        if self._answer != self._decoded:
            self._decoded = self._answer
            view = MetadataResponse[12].decode(self._answer, header=True)
            led = [
                p for p in topics.partitions_of(view) if p.leader_id not in (-1, self._victim.id)
            ]
            self._moved = len(led) == self._partitions
        return self._moved
