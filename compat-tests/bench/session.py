"""One run of scripts/bench: its options, and the brokers that its rows share."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from enum import Enum, auto
from pathlib import Path

from bench.contenders import BareLoop, Brokers, Contender, Side
from harness.cluster import Cluster, Product
from harness.java import Jvm
from harness.server import Settings

# A run's data must be gone before the next run starts.
_SETTINGS = {"log.segment.delete.delay.ms": 0, "log.initial.task.delay.ms": 0}
_SMOKE_SCALE = 1 / 32
_FLUSH_MESSAGES = "log.flush.interval.messages"


class Syncing(Enum):
    """Which products sync before they acknowledge."""

    NEITHER = auto()
    BOTH = auto()
    # Klamm does and Kafka does not.
    DEFAULTS = auto()

    def settings(self, side: Side) -> Settings:
        if self is Syncing.NEITHER and side is Side.KLAMM:
            return {_FLUSH_MESSAGES: 2**63 - 1}  # Kafka's default.
        if self is Syncing.BOTH and side is Side.KAFKA:
            return {_FLUSH_MESSAGES: 1}
        return {}


class Session(ExitStack):
    def __init__(self, sides: list[Side], runs: int, smoke: bool) -> None:
        super().__init__()
        self.sides = sides
        self.runs = runs
        self.smoke = smoke
        self.jvm = Jvm.TEST if smoke else Jvm.BENCHMARK
        self._single: list[Brokers] = []
        self._replicated: list[Brokers] = []
        self._synced: list[Brokers] = []
        self._bare: list[BareLoop] = []

    def seconds(self, seconds: float) -> float:
        """How long a run takes: less in a smoke test."""
        return seconds * _SMOKE_SCALE if self.smoke else seconds

    def amount(self, amount: int) -> int:
        """How much a run does: less in a smoke test."""
        return max(1, int(amount * _SMOKE_SCALE)) if self.smoke else amount

    def single_brokers(self) -> list[Brokers]:
        """One unsynced broker of each product. They stay up, and warm, for the next row."""
        if not self._single:
            self._single = self.one_broker(Syncing.NEITHER)
        return self._single

    def single_brokers_and_bare_loop(self) -> list[Contender]:
        brokers = self.single_brokers()
        if Side.BARE in self.sides and not self._bare:
            self._bare = [self.bare_loop(syncs=False)]
        return [*brokers, *self._bare]

    def bare_loop(self, syncs: bool) -> BareLoop:
        """A new one, which has been started."""
        directory = self.enter_context(tempfile.TemporaryDirectory(prefix="klamm-bare-"))
        loop = BareLoop(Path(directory), syncs)
        self.callback(loop.close)
        loop.start()
        return loop

    def synced_brokers(self) -> list[Brokers]:
        """As `single_brokers`, but both sync."""
        if not self._synced:
            self._synced = self.one_broker(Syncing.BOTH)
        return self._synced

    def replicated_brokers(self) -> list[Brokers]:
        """Three unsynced brokers of each product. They stay up, and warm, for the next row."""
        if not self._replicated:
            self._replicated = self.three_brokers(Product.KAFKA_4, {"min.insync.replicas": 2})
        return self._replicated

    def one_broker(self, syncing: Syncing) -> list[Brokers]:
        """A new broker of each product, with the machine to themselves."""
        self.close()
        return self._start(lambda side: self.cluster(side, syncing=syncing))

    def three_brokers(
        self, kafka: Product, settings: Settings, syncing: Syncing = Syncing.NEITHER
    ) -> list[Brokers]:
        """A new cluster of each product, with the machine to themselves."""
        self.close()
        return self._start(lambda side: self.cluster(side, kafka, 3, settings, syncing))

    def cluster(
        self,
        side: Side,
        kafka: Product = Product.KAFKA_4,
        brokers: int = 1,
        settings: Settings | None = None,
        syncing: Syncing = Syncing.NEITHER,
    ) -> Cluster:
        """A cluster that has not been started."""
        product = Product.KLAMM if side is Side.KLAMM else kafka
        settings = {**_SETTINGS, **syncing.settings(side), **(settings or {})}
        return Cluster(product, brokers, settings=settings, jvm=self.jvm)

    def klamm_in_memory(self, brokers: int) -> Cluster:
        """For rows that time no use of the disk, from which 100,000 files are slow to delete."""
        settings = Syncing.NEITHER.settings(Side.KLAMM)
        return Cluster(
            brokers=brokers, settings=settings, jvm=self.jvm, parent_directory=Path("/dev/shm")
        )

    def products(self) -> list[Side]:
        return [side for side in self.sides if side is not Side.BARE]

    def close(self) -> None:
        """Stops everything that is running."""
        self._single, self._replicated, self._synced, self._bare = [], [], [], []
        super().close()

    def abandon(self, error: Exception) -> None:
        """Stops everything that is running, and keeps its logs and data."""
        self.__exit__(type(error), error, error.__traceback__)
        self.close()

    def _start(self, cluster: Callable[[Side], Cluster]) -> list[Brokers]:
        return [Brokers(side, self.enter_context(cluster(side))) for side in self.products()]
