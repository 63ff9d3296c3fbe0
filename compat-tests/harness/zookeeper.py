"""A real, standalone ZooKeeper server."""

import socket
from pathlib import Path

from harness.java import KAFKA_3, Jars, Jvm
from harness.ports import HOST, Port
from harness.process import Command
from harness.server import Server


def _release(version: str) -> Jars:
    artifacts = (f"org.apache.zookeeper:zookeeper:{version}", "org.slf4j:slf4j-simple:1.7.25")
    return Jars(f"zookeeper-{version}", artifacts)


# These have neither recursive watches nor multi-reads.
ZOOKEEPER_3_4, ZOOKEEPER_3_5 = _release("3.4.14"), _release("3.5.10")


class ZooKeeper(Server):
    def __init__(self, directory: Path, jvm: Jvm = Jvm.TEST, jars: Jars = KAFKA_3) -> None:
        super().__init__(directory, "zookeeper", Port())
        self._jvm = jvm
        self._jars = jars
        self.settings = {
            "dataDir": self.home / "data",
            "clientPort": self.port.number,
            "clientPortAddress": HOST,
            "admin.enableServer": False,
            "maxClientCnxns": 0,
            # Allows sessions from one second to ten minutes.
            "tickTime": 500,
            "maxSessionTimeout": 600_000,
        }
        if jvm is Jvm.TEST:
            # Tests kill processes, never the machine, so the page cache is durable enough.
            self.settings["forceSync"] = "no"

    def command(self) -> Command:
        main = "org.apache.zookeeper.server.ZooKeeperServerMain"
        return self._jars.command(main, self.settings_file, jvm=self._jvm)

    def is_ready(self) -> bool:
        with socket.create_connection((HOST, self.port.number), timeout=5) as connection:
            connection.sendall(b"srvr")
            return b"Mode: standalone" in connection.makefile("rb").read()
