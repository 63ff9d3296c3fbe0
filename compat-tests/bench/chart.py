"""The chart: each of Klamm's figures as a bar from Kafka's, on a logarithmic axis."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from bench import report
from bench.contenders import Side
from bench.method import Line

TITLE = "Klamm as a share of Kafka: neither syncs, unless stated"

_WIDTH, _TOP, _STEP = 880, 84, 24
_LABELS_END, _LEFT, _RIGHT = 330, 350, 790
# It paints its own background, since a page's theme need not be the browser's.
_STYLE = """
svg { --paper: #fff; --ink: #1f2328; --grid: #d1d9e0; --met: #54aeff; --missed: #fb8f44 }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --grid: #3d444d; --met: #1f6feb; --missed: #bd561d }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
.title { font-size: 16px; font-weight: 600 }
.end { text-anchor: end }
.middle { text-anchor: middle }
.paper { fill: var(--paper) }
.met { fill: var(--met) }
.missed { fill: var(--missed) }
.grid { stroke: var(--grid) }
.ink { stroke: var(--ink) }
.target { fill: var(--paper); stroke: var(--ink); stroke-width: 1.5 }
"""


@dataclass(frozen=True)
class _Bar:
    title: str
    share: float
    # The least and the greatest share that any two runs give.
    low: float
    high: float
    target: float | None
    missed: bool


@dataclass(frozen=True)
class _Axis:
    # Powers of ten.
    low: float
    high: float

    def x(self, share: float) -> float:
        along = (math.log10(share) - self.low) / (self.high - self.low)
        return round(_LEFT + along * (_RIGHT - _LEFT), 1)

    def ticks(self) -> list[float]:
        powers = range(math.floor(self.low), math.ceil(self.high) + 1)
        shares = (digit * 10.0**power for power in powers for digit in (1, 3))
        return [share for share in shares if self.low <= math.log10(share) <= self.high]


def svg(rows: list[list[Line]]) -> str:
    """Shows each row's first figure, and every other that has a target beside Kafka."""
    bars = [
        bar
        for lines in rows
        for line in lines
        if (bar := _bar(line)) and (bar.target or line is lines[0])
    ]
    shares = [1, *(share for bar in bars for share in (bar.low, bar.high, bar.target or 1))]
    axis = _Axis(math.log10(min(shares)) - 0.1, math.log10(max(shares)) + 0.1)
    bottom = _TOP + _STEP * len(bars)
    height = bottom + 48
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"',
        f'  viewBox="0 0 {_WIDTH} {height}" role="img">',
        f"<title>{TITLE}</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="paper" width="{_WIDTH}" height="{height}" rx="6"/>',
        _text(20, 26, TITLE, "title"),
        _text(20, 46, "Less is better, except for rates. The axis is logarithmic."),
        *_grid(axis, bottom),
        *(
            part
            for n, bar in enumerate(bars)
            for part in _draw(bar, axis, _TOP + _STEP * (n + 0.5))
        ),
        *_legend(bottom + 26),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _bar(line: Line) -> _Bar | None:
    klamm, kafka = line.samples.get(Side.KLAMM, []), line.samples.get(Side.KAFKA, [])
    if not (share := line.ratio(Side.KAFKA)) or min(klamm + kafka) <= 0:
        return None
    at_most, at_least = line.figure.at_most, line.figure.at_least
    missed = not (at_least or 0) <= share <= (at_most or math.inf)
    low, high = min(klamm) / max(kafka), max(klamm) / min(kafka)
    return _Bar(line.figure.title, share, low, high, at_most or at_least, missed)


def _grid(axis: _Axis, bottom: float) -> Iterator[str]:
    for share in axis.ticks():
        label, style = ("Kafka", "ink") if share == 1 else (report.number(share), "grid")
        yield f'<path class="{style}" d="M{axis.x(share)} {_TOP}V{bottom}"/>'
        yield _text(axis.x(share), _TOP - 12, label, "middle")


def _draw(bar: _Bar, axis: _Axis, y: float) -> Iterator[str]:
    yield _text(_LABELS_END, y, bar.title, "end")
    yield _box(axis.x(1), axis.x(bar.share), y, bar.missed)
    yield _whisker(axis.x(bar.low), axis.x(bar.high), y)
    if bar.target:
        yield _diamond(axis.x(bar.target), y)
    yield _text(_WIDTH - 20, y, report.number(bar.share), "end")


def _legend(y: float) -> list[str]:
    return [
        _box(20, 44, y, missed=False),
        _text(52, y, "Ratio of the medians"),
        _box(220, 244, y, missed=True),
        _text(252, y, "The same, short of its target"),
        _whisker(470, 494, y),
        _text(502, y, "Least to greatest of any two runs"),
        _diamond(760, y),
        _text(774, y, "Target"),
    ]


def _box(start: float, end: float, y: float, missed: bool) -> str:
    style = "missed" if missed else "met"
    return f'<path class="{style}" d="M{start} {y - 8}H{end}v16H{start}z"/>'


def _whisker(left: float, right: float, y: float) -> str:
    return f'<path class="ink" d="M{left} {y - 4}v8m0-4H{right}m0-4v8" fill="none"/>'


def _diamond(x: float, y: float) -> str:
    return f'<path class="target" d="M{x} {y - 5}l5 5-5 5-5-5z"/>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    """Centred on `y`."""
    return f'<text class="{style}" x="{x}" y="{y + 4.5}">{escape(text)}</text>'
