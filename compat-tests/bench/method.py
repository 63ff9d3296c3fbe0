"""How every row is measured: warm up until level, then take turns."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import TypeVar

from bench.contenders import Contender, Side
from bench.session import Session

C = TypeVar("C", bound=Contender)
T = TypeVar("T")

# A figure is level once it falls by less than this, and a JVM spends less than this compiling.
_LEVEL = 0.05


@dataclass(frozen=True)
class Figure:
    """What is measured, and any targets for Klamm's median."""

    title: str
    unit: str
    # As a share of Kafka's.
    at_most: float | None = None
    at_least: float | None = None
    # The most, as a multiple of the bare loop's.
    of_bare_loop: float | None = None
    # The least, likewise.
    least_of_bare_loop: float | None = None
    # The most, in the figure's own unit.
    bound: float | None = None


# What one run found. Warm-up watches the first figure, which must be a cost.
Reading = Mapping[Figure, float]


@dataclass
class Line:
    """One line of the table."""

    figure: Figure
    samples: dict[Side, list[float]] = field(default_factory=dict)
    # The sides whose warm-up ran out of time.
    still_warming: set[Side] = field(default_factory=set)

    def median(self, side: Side) -> float | None:
        return median(self.samples[side]) if side in self.samples else None

    def ratio(self, side: Side) -> float | None:
        """Klamm's median over that side's."""
        klamm, other = self.median(Side.KLAMM), self.median(side)
        return klamm / other if klamm is not None and other else None


def with_cpu(contender: Contender, work: Callable[[], T]) -> tuple[T, float]:
    """What `work` returns, and the CPU seconds that the contender used meanwhile."""
    before = contender.cpu_seconds()
    return work(), contender.cpu_seconds() - before


def measure(
    session: Session,
    contenders: Sequence[C],
    run: Callable[[C], Reading],
    warm_up_limit: float = 90,
) -> list[Line]:
    """Warms each contender up, for at most so many seconds, and then lets them take turns."""
    runs = {contender.side: partial(run, contender) for contender in contenders}
    cold = {
        contender.side
        for contender in contenders
        if not session.smoke and not _warm_up(contender, runs[contender.side], warm_up_limit)
    }
    return [Line(line.figure, line.samples, cold) for line in alternate(session, runs)]


def alternate(session: Session, runs: Mapping[Side, Callable[[], Reading]]) -> list[Line]:
    """Lets the sides take turns, without warm-up."""
    lines: dict[Figure, Line] = {}
    for number in range(1, session.runs + 1):
        for side, run in runs.items():
            for figure, value in _logged(side, f"run {number}", run()).items():
                line = lines.setdefault(figure, Line(figure))
                line.samples.setdefault(side, []).append(value)
    return list(lines.values())


def _warm_up(contender: Contender, run: Callable[[], Reading], limit: float) -> bool:
    deadline = time.monotonic() + limit
    costs: list[float] = []
    while time.monotonic() < deadline:
        compiled = contender.compiler_seconds()
        reading, cpu = with_cpu(contender, run)
        compiling = contender.compiler_seconds() - compiled
        costs.append(next(iter(_logged(contender.side, "warm-up", reading).values())))
        if compiling <= _LEVEL * cpu and _is_level(costs):
            return True
    return False


def _is_level(costs: list[float]) -> bool:
    """The last third of the runs is no cheaper than the third before, however slow the fall."""
    third = max(1, len(costs) // 3)
    earlier, later = costs[-2 * third : -third], costs[-third:]
    return bool(earlier) and median(later) >= (1 - _LEVEL) * median(earlier)


def _logged(side: Side, stage: str, reading: Reading) -> Reading:
    values = ", ".join(f"{value:,.3f} {figure.unit}" for figure, value in reading.items())
    title = next(iter(reading)).title
    print(f"{time.strftime('%X')} {title}: {side.value} {stage}: {values}", file=sys.stderr)
    return reading
