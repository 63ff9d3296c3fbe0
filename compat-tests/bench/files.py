"""A topic's segments, and whether they are in the page cache."""

import os
from pathlib import Path

from harness.broker import Broker


def segments(broker: Broker, topic: str) -> list[Path]:
    return [path for directory in broker.log_dirs for path in directory.glob(f"{topic}-*/*.log")]


def cache(paths: list[Path]) -> None:
    with open(os.devnull, "wb") as nowhere:
        for path in paths:
            with path.open("rb") as file:
                os.sendfile(nowhere.fileno(), file.fileno(), 0, path.stat().st_size)


def evict(paths: list[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file)  # Dirty pages would stay.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
