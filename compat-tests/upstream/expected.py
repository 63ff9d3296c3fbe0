"""A suite's lists of tests that need not pass.

    [[excluded]]            out of Klamm's scope; `reason` is one of REASONS
    [[uncounted]]           uses a mock or no broker; `cause` gives the evidence
    [[failing]]             passes on Kafka and fails on Klamm, for this `cause`
    [[failing_on_kafka]]    fails on Kafka too, always or at times, for this `cause`

Each entry has `tests`, a list of names in which `*` stands for any text. An entry with
`message` holds only for a failure whose report has that text.
"""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from upstream.suite import Result

REASONS = (
    "broker internals",
    "KRaft",
    "Java plug-in",
    "tiered storage",
)


class Kind(Enum):
    UNCOUNTED = "uncounted"
    EXCLUDED = "excluded"
    FAILING = "failing"
    FAILING_ON_KAFKA = "failing_on_kafka"


@dataclass(frozen=True)
class Entry:
    kind: Kind
    why: str
    pattern: re.Pattern[str]
    message: str


def load(path: Path) -> list[Entry]:
    """The entries in the order of `Kind`, which is their precedence."""
    lists = tomllib.loads(path.read_text())
    if unknown := lists.keys() - {kind.value for kind in Kind}:
        raise ValueError(f"{path}: there is no list called {min(unknown)}")
    entries = []
    for kind in Kind:
        for group in lists.get(kind.value, []):
            why = group.get("reason" if kind is Kind.EXCLUDED else "cause")
            if kind is Kind.EXCLUDED and why not in REASONS:
                raise ValueError(f"{path}: the reason {why!r} is not one of {', '.join(REASONS)}")
            if not why:
                raise ValueError(f"{path}: {group['tests'][0]} needs a cause")
            message = group.get("message", "")
            entries += [Entry(kind, why, _pattern(test), message) for test in group["tests"]]
    return entries


def find(entries: Sequence[Entry], result: Result) -> Entry | None:
    named = (entry for entry in entries if entry.pattern.fullmatch(result.name))
    return next((entry for entry in named if entry.message in result.detail), None)


def _pattern(test: str) -> re.Pattern[str]:
    # Not fnmatch: the names of parameterised tests have brackets.
    return re.compile(".*".join(map(re.escape, test.split("*"))))
