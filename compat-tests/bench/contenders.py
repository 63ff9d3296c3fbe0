"""What is measured: a cluster of Klamm or Kafka, or the bare loop."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Enum
from itertools import count
from pathlib import Path

from bench import load, proc, topics
from bench.load import Topic
from harness.cluster import Cluster
from harness.ports import HOST, Port
from harness.process import Command
from harness.server import Server
from harness.wait import wait_until

_topic_names = (f"bench-{number}" for number in count())


class Side(Enum):
    KLAMM = "klamm"
    KAFKA = "kafka"
    BARE = "bare"


class Contender(ABC):
    side: Side

    @abstractmethod
    def pids(self) -> list[int]:
        """The processes whose CPU and memory count."""

    @abstractmethod
    def topic(self, partitions: int) -> AbstractContextManager[Topic]:
        """A new topic on every broker. Its files are gone from the disk afterwards."""

    def cpu_seconds(self) -> float:
        return sum(map(proc.cpu_seconds, self.pids()))

    def compiler_seconds(self) -> float:
        return sum(map(proc.compiler_seconds, self.pids()))

    def resident_mib(self) -> float:
        return sum(map(proc.resident_mib, self.pids()))


class Brokers(Contender):
    """Only the brokers count, not ZooKeeper or a separate KRaft controller."""

    def __init__(self, side: Side, cluster: Cluster) -> None:
        self.side = side
        self.cluster = cluster

    def pids(self) -> list[int]:
        return [broker.pid for broker in self.cluster.serving()]

    @contextmanager
    def topic(self, partitions: int) -> Iterator[Topic]:
        name = next(_topic_names)
        topics.create(self.cluster, [name], partitions)
        yield Topic(name, topics.leaders(self.cluster, name))
        topics.delete(self.cluster, name)
        directories = [path for broker in self.cluster.brokers for path in broker.log_dirs]
        wait_until(
            f"{name} to leave the disk",
            lambda: not any(any(path.glob(f"{name}-*")) for path in directories),
        )
        os.sync()


class BareLoop(Server, Contender):
    """Reads, checksums, writes and perhaps syncs, and does nothing else."""

    side = Side.BARE

    def __init__(self, directory: Path, syncs: bool) -> None:
        super().__init__(directory, "bare", Port())
        self._options = ["--sync"] if syncs else []

    def command(self) -> Command:
        where: Command = ["--listen", self.address, "--directory", self.home]
        return [load.binary(), "bare", *where, *self._options]

    def is_ready(self) -> bool:
        socket.create_connection((HOST, self.port.number), timeout=5).close()
        return True

    def pids(self) -> list[int]:
        return [self.pid]

    @contextmanager
    def topic(self, partitions: int) -> Iterator[Topic]:
        name = next(_topic_names)
        yield Topic(name, [self.address] * partitions)
        for file in self.home.glob(f"{name}-*"):
            file.unlink()
        os.sync()
