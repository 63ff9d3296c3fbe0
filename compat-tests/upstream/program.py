"""Running a suite's own test program."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.process import Command, clean_environment, tethered
from upstream.suite import Outcome, Result


def execute(
    command: Command,
    log: Path,
    timeout: float,
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> int:
    """Returns its exit status. It and all that it started are killed after `timeout` seconds."""
    with log.open("ab") as output:
        child = subprocess.Popen(
            tethered(command),
            cwd=cwd,
            env={**clean_environment(), **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
        try:
            child.wait(timeout)
        except subprocess.TimeoutExpired:
            output.write(f"\nKilled after {timeout:g} s\n".encode())
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        return child.wait()


def with_exit_status(unit: str, results: list[Result], status: int) -> list[Result]:
    """Fails the unit itself if its program failed and none of its tests did."""
    if status == 0 or any(result.outcome is Outcome.FAILED for result in results):
        return results
    others = [result for result in results if result.name != unit]
    return [*others, Result(unit, Outcome.FAILED, f"exit status {status}")]
