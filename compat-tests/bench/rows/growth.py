"""What ten times the partitions, connections or groups do to a request, memory and start-up."""

import os
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from kafka.protocol.admin import ListGroupsRequest

from bench import load, proc, startup, topics
from bench.contenders import Side
from bench.load import ONE_RECORD, Topic, Work
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from harness.cluster import Cluster

_FEW, _MANY = 1_000, 10_000
_TOPIC = "grown"


class _Subject(ABC):
    """A broker with so many of something."""

    def __init__(self, cluster: Cluster, count: int, partitions: int) -> None:
        topics.create(cluster, [_TOPIC], partitions)
        self.topic = Topic(_TOPIC, topics.leaders(cluster, _TOPIC))
        self.broker = cluster.brokers[0]
        self.count = count

    @abstractmethod
    def work_for(self, seconds: float) -> Work: ...

    def cpu_seconds(self) -> float:
        return proc.cpu_seconds(self.broker.pid)


class _Partitions(_Subject):
    def __init__(self, cluster: Cluster, count: int) -> None:
        super().__init__(cluster, count, partitions=count)
        self._shape = replace(ONE_RECORD, partitions=count, connections=16)
        load.produce(self.topic, self._shape, batches=1)

    def work_for(self, seconds: float) -> Work:
        return load.produce_for(self.topic, self._shape, seconds, cpu=self.cpu_seconds)

    def restart(self) -> float:
        self.broker.terminate()
        return startup.until_offsets(self.broker, _TOPIC, self.count, end=1)


class _Connections(_Subject):
    def __init__(self, cluster: Cluster, count: int) -> None:
        super().__init__(cluster, count, ONE_RECORD.partitions)

    def work_for(self, seconds: float) -> Work:
        shape = replace(ONE_RECORD, connections=self.count, in_flight=1)
        return load.produce_for(self.topic, shape, seconds, cpu=self.cpu_seconds)


class _Groups(_Subject):
    def __init__(self, cluster: Cluster, count: int) -> None:
        super().__init__(cluster, count, partitions=1)
        self.work_for(seconds=0)  # Commits once for each group.

    def work_for(self, seconds: float) -> Work:
        return load.commit_for(self.topic, self.count, seconds, cpu=self.cpu_seconds)

    def restart(self) -> float:
        def lists_all(reply: bytes) -> bool:
            _, error, listed = struct.unpack_from(">ihi", reply)
            return bool(error == 0 and listed == self.count)

        self.broker.terminate()
        return startup.until_reply("every group", self.broker, ListGroupsRequest[0](), lists_all)


def partitions(session: Session) -> list[Line]:
    few, many = (_Partitions(*each) for each in _clusters(session))
    starts = _starts(session, "partitions", few.restart, many.restart)
    return _requests(session, "partitions", "One-record produce", few, many) + starts


def connections(session: Session) -> list[Line]:
    few, many = (_Connections(*each) for each in _clusters(session))
    return _requests(session, "connections", "One-record produce", few, many)


def groups(session: Session) -> list[Line]:
    few, many = (_Groups(*each) for each in _clusters(session))
    starts = _starts(session, "groups", few.restart, many.restart)
    return _requests(session, "groups", "Offset commit", few, many) + starts


def _clusters(session: Session) -> list[tuple[Cluster, int]]:
    session.close()
    counts = session.amount(_FEW), session.amount(_MANY)
    return [(session.enter_context(session.cluster(Side.KLAMM)), count) for count in counts]


def _starts(
    session: Session, noun: str, few: Callable[[], float], many: Callable[[], float]
) -> list[Line]:
    """Comes before the requests, so that what is stored depends on the count alone."""

    def run() -> Reading:
        return _growth("Start-up", "ms", noun, few() * 1000, many() * 1000, bound=10)

    return alternate(session, {Side.KLAMM: run})


def _requests(session: Session, noun: str, title: str, few: _Subject, many: _Subject) -> list[Line]:
    def cost_and_memory(subject: _Subject) -> tuple[float, float]:
        os.sync()
        proc.forget_peak(subject.broker.pid)
        work = subject.work_for(session.seconds(2))
        return work.cpu / work.requests * 1e6, proc.peak_mib(subject.broker.pid)

    def run() -> Reading:
        costs, memories = zip(cost_and_memory(few), cost_and_memory(many), strict=True)
        return {
            **_growth(f"{title}: CPU", "µs", noun, *costs, bound=1.3),
            **_growth("Peak memory", "MiB", noun, *memories, bound=10),
        }

    for subject in few, many:  # The first requests open files and take fresh memory.
        subject.work_for(session.seconds(0.5))
    return alternate(session, {Side.KLAMM: run})


def _growth(title: str, unit: str, noun: str, *values: float, bound: float) -> Reading:
    few, many = values
    return {
        Figure(f"{title}, {_FEW:,} {noun}", unit): few,
        Figure(f"{title}, {_MANY:,} {noun}", unit): many,
        Figure(f"{title}, ten times the {noun}", "ratio", bound=bound): many / few,
    }
