"""What brokers and ZooKeeper have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from harness.ports import Port
from harness.process import Command, Process
from harness.wait import wait_until

Settings = Mapping[str, object]


class Server(Process, ABC):
    """A process with a port, a settings file and a log, all of which outlast a restart."""

    def __init__(self, directory: Path, name: str, port: Port) -> None:
        super().__init__(directory / f"{name}.log")
        self.name = name
        self.port = port
        self.home = directory / name
        self.home.mkdir(parents=True, exist_ok=True)
        self.settings_file = self.home / "server.properties"
        # Written at each start, so a change here takes effect at the next one.
        self.settings: dict[str, object] = {}
        # A command that runs the server's own, such as a profiler.
        self.wrapper: Command = []

    @property
    def address(self) -> str:
        return self.port.address

    def prepare(self) -> None:
        """Does all that comes before starting the process."""
        lines = (f"{key}={_text(value)}\n" for key, value in self.settings.items())
        self.settings_file.write_text("".join(lines))

    def launch(self) -> None:
        """Starts the process without waiting for it."""
        self.prepare()
        self.spawn([*self.wrapper, *self.command()])

    def wait_ready(self) -> None:
        def ready() -> bool:
            self.check_running()
            try:
                return self.is_ready()
            except OSError:
                return False

        wait_until(f"{self.name} to be ready (see {self.log})", ready)

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def restart(self) -> None:
        """A clean stop and a start."""
        self.terminate()
        self.start()

    def close(self) -> None:
        self.kill()
        self.port.release()

    @abstractmethod
    def command(self) -> Command: ...

    @abstractmethod
    def is_ready(self) -> bool: ...


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
