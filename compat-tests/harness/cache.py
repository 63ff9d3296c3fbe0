"""The download cache, shared by every checkout on the machine."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("KLAMM_TEST_CACHE") or Path.home() / ".cache" / "klamm-tests")


def cached(name: str, pins: str, build: Callable[[Path], None]) -> Path:
    """The directory that `build` filled for these pins; built once, however many processes ask."""
    directory = CACHE / f"{name}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    complete = directory / ".complete"
    if complete.exists():
        return directory
    CACHE.mkdir(parents=True, exist_ok=True)
    with Path(f"{directory}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Preparing {directory}", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            build(directory)
            complete.touch()
    return directory


def install(*command: str | Path, cwd: Path) -> None:
    """Runs a package manager. Its output goes to stderr, as callers' stdout may be parsed."""
    subprocess.run(command, cwd=cwd, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
