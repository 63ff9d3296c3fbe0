"""Three ZooKeeper servers, each on a host of its own."""

import re
import socket

from harness.java import KAFKA_3
from harness.wait import wait_until
from harness.zookeeper import ZooKeeper


class Member(ZooKeeper):
    def command(self):
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        return KAFKA_3.command(main, self.settings_file)

    def mode(self):
        """`leader` or `follower`, or None while it serves no client."""
        with socket.create_connection((self.port.host, self.port.number), timeout=5) as connection:
            connection.sendall(b"srvr")
            mode = re.search(r"Mode: (\w+)", connection.makefile().read())
        return mode and mode[1]

    def is_ready(self):
        return self.mode() is not None


class Ensemble:
    def __init__(self, directory, network):
        self.members = [Member(directory / f"zookeeper-{number}") for number in [1, 2, 3]]
        quorum = {"initLimit": 20, "syncLimit": 6}
        for number, member in enumerate(self.members, 1):
            network.place(member)
            quorum[f"server.{number}"] = f"{member.port.host}:2888:3888"
            member.settings["dataDir"].mkdir()
            (member.settings["dataDir"] / "myid").write_text(str(number))
        for member in self.members:
            member.settings |= quorum | {"clientPortAddress": member.port.host}

    @property
    def address(self):
        return ",".join(member.address for member in self.members)

    def wait_for_leader(self):
        """Waits until every member serves, and returns the one that leads."""

        def leader():
            for member in self.members:
                member.wait_ready()
            return next((member for member in self.members if member.mode() == "leader"), None)

        return wait_until("ZooKeeper to have a leader", leader)
