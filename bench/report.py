"""The Markdown table."""

import os
import platform
from statistics import median

from bench import proc
from bench.contenders import Side
from bench.method import Line

_COLUMNS = ("Figure", "Unit", "Klamm", "Kafka", "Bare loop", "Klamm / Kafka", "Target")


def table(lines: list[Line], runs: int, smoke: bool) -> str:
    rows = [_COLUMNS, ("---",) * len(_COLUMNS), *map(_cells, lines)]
    notes = [f"Median (range). Runs: {runs}. Machine: {machine()}."]
    if any(line.still_warming for line in lines):
        notes.append("† Not yet level when warm-up ran out of time.")
    if smoke:
        notes.append("This was a smoke test: its figures mean nothing.")
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *notes])


def _cells(line: Line) -> tuple[str, ...]:
    figure, ratio = line.figure, _ratio(line)
    target = "" if figure.target is None else f"≤ {figure.target:g}"
    if figure.target is not None and ratio is not None:
        target += ", met" if ratio <= figure.target else ", **missed**"
    samples = (_samples(line, side) for side in Side)
    return (figure.title, figure.unit, *samples, "" if ratio is None else _number(ratio), target)


def _ratio(line: Line) -> float | None:
    klamm, kafka = line.samples.get(Side.KLAMM), line.samples.get(Side.KAFKA)
    return median(klamm) / median(kafka) if klamm and kafka and median(kafka) else None


def _samples(line: Line, side: Side) -> str:
    if not (samples := line.samples.get(side)):
        return ""
    mark = " †" if side in line.still_warming else ""
    return f"{_number(median(samples))} ({_number(min(samples))}-{_number(max(samples))}){mark}"


def _number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def machine() -> str:
    cores = f"{len(os.sched_getaffinity(0))} cores"
    model = proc.field("cpuinfo", "model name") or platform.machine()
    memory = int(proc.field("meminfo", "MemTotal").split()[0]) / 2**20
    return f"{cores} ({model}), {memory:.0f} GiB, Linux {platform.release()}"
