"""A reader of the manual, with a network and a home in which the pages' ports and paths are free.

A test file imports `reader_fixture`. While a test has a `reader`, its own clients are in that
network too.
"""

import contextlib
import os
import select
import signal
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.broker import klamm_binary
from harness.java import KAFKA_3
from harness.wait import PATIENCE, wait_until
from support.manual import follow, read_page, section, take
from support.namespaces import inside_network_of
from support.sandbox import Network

MARKS = [
    pytest.mark.manual,
    pytest.mark.long,
    pytest.mark.klamm_only("the manual describes Klamm"),
]


def blocks(page, heading=None, language="sh"):
    """The text of the blocks on a page, or under one of its headings."""
    found = section(page, heading) if heading else read_page(page).blocks
    return [take(block) for block in found if block.language == language]


def words(text):
    """The text with one space between its words, so that the widths of columns do not matter."""
    return " ".join(text.split())


class Printed(NamedTuple):
    out: str
    err: str


class Reader:
    def __init__(self, directory, network, new_cluster):
        self.home = directory / "home"
        self.home.mkdir()
        self._outputs = directory / "outputs"
        self._outputs.mkdir()
        programs = directory / "bin"
        programs.mkdir()
        (programs / "klamm").symlink_to(klamm_binary())
        self.variables = {
            "HOME": str(self.home),
            "TMPDIR": str(directory),
            "PATH": f"{programs}:{os.environ['PATH']}",
        }
        self._namespace = f"/proc/{network.pid}/ns/net"
        self._new_cluster = new_cluster

    def run_all(self, scripts, **variables):
        """Runs the scripts in one shell, and returns what each printed. All must succeed."""
        files = [(self._new_file("out"), self._new_file("err")) for _ in scripts]
        # `command -v klamm` and `$!` must find the program, and not a function around it.
        whole = "unset -f klamm\n"
        for script, (out, err) in zip(scripts, files, strict=True):
            whole += f"{{\n{script}\n}} > '{out}' 2> '{err}'\n"
        try:
            follow(whole, self.home, self.variables | variables)
        finally:
            printed = [Printed(out.read_text(), err.read_text()) for out, err in files]
            for output in printed:
                print(output.out, output.err)
        return printed

    def run(self, script, **variables):
        (printed,) = self.run_all([script], **variables)
        return printed

    def serve(self, command="klamm serve\n"):
        """Leaves a broker running, as in another terminal."""
        log = self._new_file("log")
        pid = int(self.run(f"(exec \\\n{command}) > '{log}' 2>&1 &\necho $!").out)

        def is_serving():
            assert pid in self._processes(), log.read_text()
            return "is serving" in log.read_text()

        wait_until(f"the broker (see {log})", is_serving)
        return Served(pid, log)

    def new_cluster(self, brokers=1, **options):
        """Configures brokers with ids from 1, on ports from 9092."""
        cluster = self._new_cluster(brokers, first_port=9092, **options)
        for server in cluster.servers:
            server.wrapper = ["nsenter", f"--net={self._namespace}"]
        return cluster

    def start_cluster(self, brokers=1, **options):
        cluster = self.new_cluster(brokers, **options)
        cluster.start()
        return cluster

    def kill_leftovers(self):
        for pid in self._processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _processes(self):
        """Those in the reader's network, which only this test can have started."""
        network = os.readlink(self._namespace)
        found = set()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/net") == network:
                    found.add(int(process.name))
        return found - {os.getpid()}

    def _new_file(self, suffix):
        file = self._outputs / f"{len(os.listdir(self._outputs))}.{suffix}"
        file.touch()
        return file


class Served(NamedTuple):
    pid: int
    log: Path

    def stop(self):
        """Sends SIGTERM, and waits for the exit."""
        with open(os.pidfd_open(self.pid)) as process:
            os.kill(self.pid, signal.SIGTERM)
            exited, _, _ = select.select([process], [], [], PATIENCE)
        assert exited, self.log


@pytest.fixture(name="reader")
def reader_fixture(tmp_path, new_cluster):
    # This downloads ZooKeeper and Kafka 3, which nothing in the reader's network can do.
    KAFKA_3.libs()
    network = Network(tmp_path)
    reader = Reader(tmp_path, network, new_cluster)
    try:
        with inside_network_of(network.pid):
            yield reader
    finally:
        reader.kill_leftovers()
        network.kill()
