"""A real, standalone ZooKeeper server."""

import socket
from pathlib import Path

from harness.java import KAFKA_3, Jvm
from harness.ports import HOST, Port
from harness.process import Command
from harness.server import Server


class ZooKeeper(Server):
    def __init__(self, directory: Path, jvm: Jvm = Jvm.TEST) -> None:
        super().__init__(directory, "zookeeper", Port())
        self._jvm = jvm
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
        return KAFKA_3.command(main, self.settings_file, jvm=self._jvm)

    def is_ready(self) -> bool:
        with socket.create_connection((HOST, self.port.number), timeout=5) as connection:
            connection.sendall(b"srvr")
            return b"Mode: standalone" in connection.makefile("rb").read()
