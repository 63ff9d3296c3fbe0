"""Kafka Connect and MirrorMaker 2, as processes that a test can restart."""

import json
from contextlib import closing
from http.client import HTTPConnection

from harness.java import Jars
from harness.ports import Port
from harness.server import Server
from harness.wait import PATIENCE

CONNECT = Jars(
    "connect-4.3.1",
    (
        "org.apache.kafka:connect-file:4.3.1",
        "org.apache.kafka:connect-mirror:4.3.1",
        "org.apache.kafka:connect-runtime:4.3.1",
        "org.slf4j:slf4j-simple:1.7.36",
    ),
)

_SETTINGS = {
    "plugin.discovery": "service_load",
    "offset.flush.interval.ms": 500,
    # A restarted worker takes up its tasks at once, instead of waiting for its former self.
    "scheduled.rebalance.max.delay.ms": 0,
    **{f"{store}.storage.replication.factor": 1 for store in ("config", "offset", "status")},
}


class Worker(Server):
    """A Connect worker in distributed mode."""

    def __init__(self, directory, bootstrap):
        super().__init__(directory, "connect", Port())
        converter = "org.apache.kafka.connect.storage.StringConverter"
        self.settings = _SETTINGS | {
            "bootstrap.servers": bootstrap,
            "listeners": f"http://{self.address}",
            "group.id": "connect",
            "key.converter": converter,
            "value.converter": converter,
            **{f"{it}.storage.topic": f"connect-{it}" for it in ("config", "offset", "status")},
        }

    def command(self):
        main = "org.apache.kafka.connect.cli.ConnectDistributed"
        return CONNECT.command(main, self.settings_file)

    def is_ready(self):
        return self.rest("GET", "/health")[0] == 200

    def rest(self, method, path, body=None):
        """Returns the status and the text of the reply."""
        with closing(HTTPConnection(self.address, timeout=PATIENCE)) as connection:
            text = body and json.dumps(body)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()


class MirrorMaker(Server):
    """Mirrors every topic and group of the cluster `old` to the cluster `new`."""

    def __init__(self, directory, old, new):
        super().__init__(directory, "mirror-maker", Port())
        topics = ("checkpoints", "heartbeats", "offset-syncs")
        chores = ("refresh.topics", "refresh.groups", "sync.topic.configs", "emit.checkpoints")
        self.settings = _SETTINGS | {
            "clusters": "old, new",
            "old.bootstrap.servers": old,
            "new.bootstrap.servers": new,
            "old->new.enabled": True,
            "replication.factor": 1,
            "sync.group.offsets.enabled": True,
            "offset.lag.max": 0,
            **{f"{topic}.topic.replication.factor": 1 for topic in topics},
            **{f"{chore}.interval.seconds": 1 for chore in (*chores, "sync.group.offsets")},
        }

    def command(self):
        main = "org.apache.kafka.connect.mirror.MirrorMaker"
        return CONNECT.command(main, self.settings_file, "--clusters", "new")

    def is_ready(self):
        """It serves nothing, so only what it mirrors shows that it is up."""
        return True
