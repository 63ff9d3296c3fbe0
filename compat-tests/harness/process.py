"""A child process that logs to a file and dies with its parent."""

import os
import signal
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.wait import PATIENCE

Command = Sequence[str | Path]

# The parent-death signal follows the thread that forked, so one thread that never ends forks all.
_forker = ThreadPoolExecutor(max_workers=1)


def tethered(command: Command) -> list[str | Path]:
    """`command`, killed by the kernel when the thread that starts it ends."""
    return ["setpriv", "--pdeathsig", "KILL", *command]


def clean_environment() -> dict[str, str]:
    """Ours, less the variables that Klamm would read as settings."""
    return {key: value for key, value in os.environ.items() if not key.startswith("KAFKA_")}


def run(command: Command, stdin: str = "") -> str:
    """Runs a program to its end and returns its standard output; raises if it fails."""
    done = subprocess.run(
        tethered(command),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        env=clean_environment(),
        timeout=2 * PATIENCE,
    )
    if done.returncode != 0:
        raise ProgramFailed(command, done.returncode, done.stdout + done.stderr)
    return done.stdout


class ProgramFailed(RuntimeError):
    def __init__(self, command: Command, status: int, output: str) -> None:
        super().__init__(f"{' '.join(map(str, command))} exited with {status}:\n{output[-4000:]}")
        self.status, self.output = status, output


class Process:
    """One program that can be started, signalled and started again."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self.paused = False
        self._child: subprocess.Popen[bytes] | None = None

    def spawn(self, command: Command) -> None:
        assert not self.running, f"{self.log.stem} is already running"
        self.paused = False
        with self.log.open("ab") as log:
            self._child = _forker.submit(
                lambda: subprocess.Popen(
                    tethered(command),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=clean_environment(),
                )
            ).result()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self) -> int:
        return self._started.pid

    def output(self) -> str:
        """All that it has logged, over every run."""
        return self.log.read_text(errors="replace")

    def check_running(self) -> None:
        if not self.running:
            raise ProgramFailed([self.log.stem], self._started.returncode, self.output())

    def wait(self) -> int:
        """Waits for it to exit, and returns its status."""
        return self._started.wait(PATIENCE)

    def signal_stop(self) -> None:
        """Sends SIGTERM."""
        self._started.terminate()

    def terminate(self) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.signal_stop()
        return self.wait()

    def kill(self) -> None:
        """`kill -9`, unless it has already ended."""
        if self.running:
            self._started.kill()
            self.wait()

    def pause(self) -> None:
        self._started.send_signal(signal.SIGSTOP)
        self.paused = True

    def resume(self) -> None:
        self._started.send_signal(signal.SIGCONT)
        self.paused = False

    @property
    def _started(self) -> subprocess.Popen[bytes]:
        assert self._child is not None, f"{self.log.stem} was never started"
        return self._child
