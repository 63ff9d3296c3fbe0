"""The CPU that 10,000 partitions use while nothing happens."""

import time

from confluent_kafka import Producer

from bench import proc, topics
from bench.contenders import Side
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from harness.cluster import Cluster
from harness.wait import PATIENCE

_SINGLE = Figure("10,000 idle partitions: CPU", "% of a core", bound=1)
_REPLICATED = Figure("10,000 idle partitions, replication 3: CPU", "% of a core", bound=1)
_TOPIC = "idle"
# Long enough for the checkpoints, the cleaner's search and the check of followers.
_SECONDS = 15


def row(session: Session) -> list[Line]:
    """Both clusters are measured at once, since neither does enough to disturb the other."""
    session.close()
    pids = {}
    for figure, brokers in (_SINGLE, 1), (_REPLICATED, 3):
        cluster = session.enter_context(session.klamm_in_memory(brokers))
        _fill(cluster, session.amount(10_000))
        pids[figure] = [broker.pid for broker in cluster.brokers]

    def run() -> Reading:
        seconds = session.seconds(_SECONDS)
        before = {pid: proc.cpu_seconds(pid) for each in pids.values() for pid in each}
        time.sleep(seconds)
        return {
            figure: max(proc.cpu_seconds(pid) - before[pid] for pid in each) / seconds * 100
            for figure, each in pids.items()
        }

    time.sleep(session.seconds(6))  # The last watermarks reach the checkpoints.
    return alternate(session, {Side.KLAMM: run})


def _fill(cluster: Cluster, partitions: int) -> None:
    """Gives each partition a record, so that it has been in use."""
    topics.create(cluster, [_TOPIC], partitions)
    producer, errors = Producer({"bootstrap.servers": cluster.bootstrap}), []
    for partition in range(partitions):
        producer.produce(
            _TOPIC, b"once", partition=partition, on_delivery=lambda error, _: errors.append(error)
        )
    if producer.flush(PATIENCE) or any(errors):
        raise RuntimeError(f"not every record was acknowledged: {next(filter(None, errors), '')}")
