"""Recovery after kill -9, with 5 GiB in 1,000 partitions of which nothing was flushed."""

import os
import re
from contextlib import ExitStack

from bench import files, load, startup, topics
from bench.contenders import Brokers
from bench.load import Shape, Topic
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from harness.process import run

_TIME = Figure("Restart after kill -9 with 5 GiB", "ms", at_most=1 / 5)
_UNHINDERED = Figure("Restart, without Kafka's wait for its old session", "ms")
_COST = Figure("Restart after kill -9 with 5 GiB: CPU", "s")
_TOPIC = "recovered"
# Of 16 KiB each, which is the Java client's default.
_BATCHES = 328
# The default, so that no background task runs during start-up.
_SETTINGS = {"log.initial.task.delay.ms": 30_000}
# KRaft refuses a killed broker until its old session has ended. These are the defaults.
_SESSION = {"broker.session.timeout.ms": 9000, "broker.heartbeat.interval.ms": 2000}
_SHORT_SESSION = {"broker.session.timeout.ms": 1000, "broker.heartbeat.interval.ms": 250}


def row(session: Session) -> list[Line]:
    session.close()
    shape = Shape(partitions=session.amount(1000), records=16, value_size=1024, connections=4)
    with ExitStack() as stack:
        crashes = {}
        for side in session.products():
            brokers = Brokers(side, stack.enter_context(session.cluster(side, settings=_SETTINGS)))
            crashes[side] = _Crash(brokers, shape, session.amount(_BATCHES))
        return alternate(session, {side: crash.recover for side, crash in crashes.items()})


class _Crash:
    """A broker's files as kill -9 left them, from which it can recover again and again.

    Recovery changes checkpoints, indexes and snapshots, and leaves sound segments as they are.
    So all but the segments are archived, and put back before each run.
    """

    def __init__(self, brokers: Brokers, shape: Shape, batches: int) -> None:
        cluster = brokers.cluster
        topics.create(cluster, [_TOPIC], shape.partitions)
        load.produce(Topic(_TOPIC, topics.leaders(cluster, _TOPIC)), shape, batches)
        self._brokers, self._broker = brokers, cluster.brokers[0]
        self._broker.kill()
        self._partitions, self._end = shape.partitions, batches * shape.records
        self._data, self._archive = self._broker.log_dirs[0], cluster.directory / "crash.tar"
        self._segments = files.segments(self._broker, _TOPIC)
        self._check_unflushed()
        # Kafka's indexes are sparse files of 10 MiB.
        self._tar("--create", "--sparse", f"--exclude={_TOPIC}-*/*.log", ".")

    def recover(self) -> Reading:
        (seconds, cpu), (unhindered, _) = self._start(_SESSION), self._start(_SHORT_SESSION)
        return {_TIME: seconds * 1000, _UNHINDERED: unhindered * 1000, _COST: cpu}

    def _start(self, session: dict[str, int]) -> tuple[float, float]:
        """The seconds until every partition is served, and the CPU that they took."""
        self._restore()
        self._broker.settings |= session
        seconds = startup.until_offsets(self._broker, _TOPIC, self._partitions, self._end)
        cpu = self._brokers.cpu_seconds()
        self._broker.kill()
        return seconds, cpu

    def _restore(self) -> None:
        """Also leaves the segments in the page cache, with nothing to write back."""
        for path in set(self._data.rglob("*")) - set(self._segments):
            if path.is_file():
                path.unlink()
        self._tar("--extract")
        files.cache(self._segments)
        os.sync()

    def _check_unflushed(self) -> None:
        checkpoint = self._data / "recovery-point-offset-checkpoint"
        if checkpoint.exists() and re.search(rf"^{_TOPIC} \d+ [^0]", checkpoint.read_text(), re.M):
            raise RuntimeError(f"{checkpoint} shows that records were flushed")

    def _tar(self, *arguments: str) -> None:
        run(["tar", f"--file={self._archive}", f"--directory={self._data}", *arguments])
