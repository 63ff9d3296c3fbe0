"""What scripts/compat needs from a suite."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Protocol

from harness.cluster import Product


class Outcome(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Result:
    """One test. Its name is unique in the suite, and the same on every product."""

    name: str
    outcome: Outcome
    detail: str = ""


# Runs one unit, with its output in the given file. Several threads call it at once.
Run = Callable[[str, Path], list[Result]]


class Suite(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str: ...

    @property
    def jobs(self) -> int:
        """How many units run at once, unless --jobs says otherwise."""

    @property
    def slice(self) -> Sequence[str]:
        """The units that CI runs."""

    @property
    def expected(self) -> Path:
        """Its lists of tests that need not pass, as `upstream.expected` reads them."""

    def units(self) -> list[str]:
        """What one process runs. Also fetches and builds the suite: `running` has no network."""

    def running(self, product: Product) -> AbstractContextManager[Run]:
        """Starts what the units share."""
