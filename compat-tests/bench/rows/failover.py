"""From ZooKeeper dropping a killed controller to clients seeing every new leader."""

import json
import time
from bisect import bisect_left
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from queue import Queue

from kafka.protocol.admin import ElectLeadersRequest
from kafka.protocol.metadata import MetadataRequest, MetadataResponse
from kazoo.client import KazooClient

from bench import proc, topics
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from bench.stopwatch import time_until
from harness.broker import Broker
from harness.cluster import Cluster, Product
from harness.wait import PATIENCE, wait_until
from harness.wire import Connection, call, metadata

_FAILOVER = Figure("Controller killed, 3,000 partitions (Kafka 3.9)", "ms", at_most=1 / 30)
_TOPICS, _PARTITIONS = 30, 100
_PREFERRED = 0
_SETTLED_SECONDS = 1
# At rest, each of Kafka's three brokers uses a tenth of a core.
_IDLE_CORES = 0.5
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
        if not session.smoke:
            wait_until("both clusters to be idle", lambda: _busy_cores(clusters) < _IDLE_CORES)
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


def _busy_cores(clusters: list[Cluster]) -> float:
    """A broker that has just come back compiles and checkpoints for a while."""
    pids = [broker.pid for cluster in clusters for broker in cluster.brokers]
    before = sum(map(proc.cpu_seconds, pids))
    time.sleep(_SETTLED_SECONDS)
    return (sum(map(proc.cpu_seconds, pids)) - before) / _SETTLED_SECONDS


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
            for client in clients:
                client.ask()
            # Decoding takes Python a while, so it waits until the brokers have nothing to do.
            if any(time.monotonic() - client.changed < _SETTLED_SECONDS for client in clients):
                return None
            moments = [moment for client in clients if (moment := client.saw_new_leaders())]
            return max(moments) if len(moments) == len(clients) else None

        dropped: Queue[float] = Queue()
        zookeeper.get(f"/brokers/ids/{victim.id}", watch=lambda _: dropped.put(time.monotonic()))
        victim.kill()
        start = dropped.get(timeout=PATIENCE)
        return time_until("the new leaders", start, all_moved, least_pause=0.01)


@dataclass
class _Answer:
    frame: bytes
    arrived: float

    @cached_property
    def leaders(self) -> list[int]:
        view = MetadataResponse[12].decode(self.frame, header=True)
        return [partition.leader_id for partition in topics.partitions_of(view)]


class _Client:
    """Watches one surviving broker's Metadata, and keeps each answer that is new."""

    def __init__(self, connection: Connection, victim: Broker, names: list[str]) -> None:
        wanted = [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
        request = MetadataRequest[12](topics=wanted, allow_auto_topic_creation=False)
        self._connection = connection
        self._request = connection.frame(request)
        self._victim = victim
        self._partitions = len(names) * _PARTITIONS
        self._answers: list[_Answer] = []

    @property
    def changed(self) -> float:
        return self._answers[-1].arrived

    def ask(self) -> None:
        self._connection.socket.sendall(self._request)
        frame, arrived = self._connection.receive_frame(), time.monotonic()
        if not self._answers or frame != self._answers[-1].frame:
            self._answers.append(_Answer(frame, arrived))

    def saw_new_leaders(self) -> float | None:
        """When the first answer arrived that shows a live leader for every partition."""
        if not self._is_whole(self._answers[-1]):
            return None
        return self._answers[bisect_left(self._answers, True, key=self._is_whole)].arrived

    def _is_whole(self, answer: _Answer) -> bool:
        return sum(it not in (-1, self._victim.id) for it in answer.leaders) == self._partitions
