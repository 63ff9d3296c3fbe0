"""The cost of verifying batches: the first read after a start, a read from the disk, a hot one."""

import os
import time

from bench import files, load, topics
from bench.contenders import Brokers, Side
from bench.fetches import BATCHES_PER_MIB, ONE_LOG, fetch_mib
from bench.load import BULK_GIB, Topic
from bench.method import Figure, Line, Reading, alternate, with_cpu
from bench.session import Session
from harness.wire import Connection


def row(session: Session) -> list[Line]:
    session.close()
    brokers = Brokers(Side.KLAMM, session.enter_context(session.cluster(Side.KLAMM)))
    broker, mib = brokers.cluster.brokers[0], session.amount(BULK_GIB)

    def run() -> Reading:
        broker.restart()
        topics.leaders(brokers.cluster, topic.name)
        segments = files.segments(broker, topic.name)
        files.cache(segments)
        first = _read("First read after a start, from the page cache", brokers, topic, mib)
        second = _read("Second read, from the page cache", brokers, topic, mib)
        files.evict(segments)
        return first | second | _read("Read from the disk", brokers, topic, mib)

    with brokers.topic(partitions=1) as topic:
        load.produce(topic, ONE_LOG, mib * BATCHES_PER_MIB)
        os.sync()
        return alternate(session, {Side.KLAMM: run})


def _read(title: str, brokers: Brokers, topic: Topic, mib: int) -> dict[Figure, float]:
    with Connection(topic.leaders[0]) as connection:
        start = time.monotonic()
        size, cpu = with_cpu(
            brokers, lambda: sum(fetch_mib(connection, topic, index) for index in range(mib))
        )
        seconds = time.monotonic() - start
    return {
        Figure(f"{title}: CPU", "s per GiB"): cpu / (size / 2**30),
        Figure(f"{title}: rate", "MiB/s"): size / 2**20 / seconds,
    }
