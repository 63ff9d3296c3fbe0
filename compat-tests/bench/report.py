"""The Markdown tables."""

import operator
import os
import platform
from collections.abc import Iterable, Sequence
from statistics import median

from bench import proc
from bench.contenders import Side
from bench.method import Line

_COLUMNS = ("Unit", "Klamm", "Kafka", "Bare loop", "Klamm / Kafka", "Target")
_VERDICTS = {True: ", met", False: ", **missed**"}


def comparison(lines: list[Line], machine: str) -> str:
    """Unsynced Klamm beside Kafka and the bare loop."""
    return _side_by_side("Figure (no side syncs, unless stated)", lines, machine)


def synced(lines: list[Line], machine: str) -> str:
    """Klamm on its defaults beside Kafka and the bare loop."""
    return _side_by_side("Figure (every side syncs, unless stated)", lines, machine)


def scale(lines: list[Line], machine: str) -> str:
    """Klamm alone."""
    rows = (
        (line.figure.title, line.figure.unit, _samples(line, Side.KLAMM), _targets(line))
        for line in lines
    )
    columns = ("Figure", "Unit", "Klamm, unsynced", "Target")
    return f"{_table(columns, rows)}\n\n{_notes(lines, machine)}"


def _side_by_side(heading: str, lines: list[Line], machine: str) -> str:
    return f"{_table((heading, *_COLUMNS), map(_cells, lines))}\n\n{_notes(lines, machine)}"


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in [columns, *rows])
    return "\n".join([head, "|---" * len(columns) + "|", *body])


def _notes(lines: list[Line], machine: str) -> str:
    counts = sorted({len(samples) for line in lines for samples in line.samples.values()})
    notes = f"Median (range). Runs: {' or '.join(map(str, counts))}. Machine: {machine}."
    if any(line.still_warming for line in lines):
        notes += "\n† Not yet level when warm-up ran out of time."
    return notes


def _cells(line: Line) -> tuple[str, ...]:
    figure, ratio = line.figure, line.ratio(Side.KAFKA)
    samples = (_samples(line, side) for side in Side)
    share = "" if ratio is None else number(ratio)
    return (figure.title, figure.unit, *samples, share, _targets(line))


def _targets(line: Line) -> str:
    figure, of_kafka, of_bare = line.figure, line.ratio(Side.KAFKA), line.ratio(Side.BARE)
    found = "" if of_bare is None else f" ({number(of_bare)})"
    targets = [
        ("≤ {}", operator.le, of_kafka, figure.at_most),
        ("≥ {}", operator.ge, of_kafka, figure.at_least),
        (f"≤ {{}} of the bare loop{found}", operator.le, of_bare, figure.of_bare_loop),
        (f"≥ {{}} of the bare loop{found}", operator.ge, of_bare, figure.least_of_bare_loop),
        ("≤ {}", operator.le, line.median(Side.KLAMM), figure.bound),
    ]
    return "; ".join(
        text.format(_limit(limit)) + ("" if value is None else _VERDICTS[meets(value, limit)])
        for text, meets, value, limit in targets
        if limit is not None
    )


def _limit(limit: float) -> str:
    """A fraction such as 1/8, where it is one."""
    parts = round(1 / limit)
    return f"1/{parts}" if parts > 1 and 1 / parts == limit else f"{limit:,g}"


def _samples(line: Line, side: Side) -> str:
    if not (samples := line.samples.get(side)):
        return ""
    mark = " †" if side in line.still_warming else ""
    return f"{number(median(samples))} ({number(min(samples))}-{number(max(samples))}){mark}"


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def machine() -> str:
    cores = f"{len(os.sched_getaffinity(0))} cores"
    model = proc.field("cpuinfo", "model name") or platform.machine()
    memory = int(proc.field("meminfo", "MemTotal").split()[0]) / 2**20
    return f"{cores} ({model}), {memory:.0f} GiB, Linux {platform.release()}"
