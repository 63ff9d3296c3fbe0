"""A paced producer's p99: alone, beside a consumer of cold data, and beside compaction."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bench import files, load, proc, topics
from bench.contenders import Brokers, Side
from bench.fetches import BATCHES_PER_MIB, ONE_LOG, fetch_mib
from bench.load import Shape, Topic
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from harness.wait import wait_until
from harness.wire import Connection

_ALONE = Figure("Paced producer's p99 alone", "ms")
_COLD = Figure("Paced producer's p99 beside a cold consumer", "ms")
_COLD_RATIO = Figure("Beside a cold consumer / alone", "ratio", bound=2)
_COLD_RATE = Figure("Read from the disk meanwhile", "MiB/s")
_COMPACTION = Figure("Paced producer's p99 beside compaction", "ms")
_COMPACTION_RATIO = Figure("Beside compaction / alone", "ratio", bound=2)
_COMPACTION_RATE = Figure("Compacted meanwhile", "MiB/s")

_MIB = 2**20
_SECONDS, _RECORDS_PER_SECOND = 2, 2000
_COLD_MIB_PER_SECOND = 100
# Each log gets about 16 MiB, of which compaction keeps an eighth.
_KEYED, _KEYED_BATCHES = Shape(partitions=64, records=1000, value_size=100, keys=17_000), 136


def row(session: Session) -> list[Line]:
    session.close()
    cluster = session.cluster(Side.KLAMM, settings={"log.cleaner.backoff.ms": 100})
    brokers = Brokers(Side.KLAMM, session.enter_context(cluster))
    with brokers.topic(partitions=1) as paced, brokers.topic(partitions=1) as cold:
        return alternate(session, {Side.KLAMM: _Neighbours(session, brokers, paced, cold).run})


class _Neighbours:
    def __init__(self, session: Session, brokers: Brokers, paced: Topic, cold: Topic) -> None:
        self._brokers, self._broker = brokers, brokers.cluster.brokers[0]
        self._paced, self._cold = paced, cold
        self._seconds, self._is_smoke = session.seconds(_SECONDS), session.smoke
        self._keyed = replace(_KEYED, partitions=session.amount(_KEYED.partitions), connections=1)
        # The consumer stays far from the end of the log.
        self._cold_mib = int((self._seconds + 1) * _COLD_MIB_PER_SECOND)
        load.produce(cold, ONE_LOG, (self._cold_mib + 100) * BATCHES_PER_MIB)

    def run(self) -> Reading:
        os.sync()
        alone = self._p99()
        cold, read = self._beside_cold_reads()
        while not (found := self._beside_compaction()):
            self._keyed = replace(self._keyed, partitions=2 * self._keyed.partitions)
        compaction, compacted = found
        return {
            _ALONE: alone,
            _COLD: cold,
            _COLD_RATIO: cold / alone,
            _COLD_RATE: read,
            _COMPACTION: compaction,
            _COMPACTION_RATIO: compaction / alone,
            _COMPACTION_RATE: compacted,
        }

    def _p99(self) -> float:
        return load.paced_produce(self._paced, _RECORDS_PER_SECOND, self._seconds).p99

    def _beside_cold_reads(self) -> tuple[float, float]:
        """The p99, and the MiB/s that the broker read from the disk."""
        files.evict(files.segments(self._broker, self._cold.name))
        before, start = proc.disk_reads(self._broker.pid), time.monotonic()
        with ThreadPoolExecutor() as pool, Connection(self._broker.address) as connection:
            p99, fetched = pool.submit(self._p99), 0
            while not p99.done() and fetched < self._cold_mib:
                fetch_mib(connection, self._cold, fetched)
                fetched += 1
                time.sleep(max(0, start + fetched / _COLD_MIB_PER_SECOND - time.monotonic()))
        read = (proc.disk_reads(self._broker.pid) - before) / _MIB
        if read < 0.9 * fetched:
            raise RuntimeError(f"of {fetched} MiB fetched, {read:.0f} came from a disk")
        return p99.result(), read / (time.monotonic() - start)

    def _beside_compaction(self) -> tuple[float, float] | None:
        """The p99 and the MiB/s compacted, or None if the cleaner ran out of logs too soon."""
        with self._brokers.topic(self._keyed.partitions) as topic:
            topics.configure(self._brokers.cluster, topic.name, "segment.bytes", str(4 * _MIB))
            load.produce(topic, self._keyed, _KEYED_BATCHES)
            os.sync()
            sizes = {path: path.stat().st_size for path in files.segments(self._broker, topic.name)}
            firsts = {path: size for path, size in sizes.items() if int(path.stem) == 0}
            topics.configure(self._brokers.cluster, topic.name, "cleanup.policy", "compact")
            wait_until("compaction to begin", lambda: _untouched(firsts) < len(firsts))
            before, p99, after = _untouched(firsts), self._p99(), _untouched(firsts)
        if before == after > 0 and not self._is_smoke:
            raise RuntimeError("no log was compacted while the producer ran")
        mib_per_log = sum(sizes.values()) / len(firsts) / _MIB
        return (p99, (before - after) * mib_per_log / self._seconds) if after else None


def _untouched(sizes: dict[Path, int]) -> int:
    """How many of these segments compaction has not yet replaced."""
    count = 0
    for path, size in sizes.items():
        with suppress(FileNotFoundError):
            count += path.stat().st_size == size
    return count
