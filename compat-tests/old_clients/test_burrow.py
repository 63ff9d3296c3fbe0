"""Burrow reads `__consumer_offsets` and the logs' ends, as its sample configuration has it do."""

import json
import urllib.request

import pytest

from harness.ports import Port
from harness.process import Process
from harness.wait import wait_until
from harness.zookeeper import ZooKeeper
from support.api import Error
from support.batches import batch
from support.groups import Group

CONFIGURATION = """
[general]
pidfile = "{directory}/burrow.pid"

[zookeeper]
servers = ["{zookeeper}"]

[client-profile.old]
kafka-version = "0.10.0"

[cluster.local]
class-name = "kafka"
servers = ["{broker}"]
client-profile = "old"
topic-refresh = 1
offset-refresh = 1

[consumer.local]
class-name = "kafka"
cluster = "local"
servers = ["{broker}"]
client-profile = "old"

[httpserver.default]
address = "{http}"

[evaluator.default]
class-name = "caching"
expire-cache = 1
"""


@pytest.fixture
def burrow(api, tmp_path):
    """A function that gives Burrow's answer for a path, or nothing while it has none."""
    Group(api)
    zookeeper, http, process = ZooKeeper(tmp_path), Port(), Process(tmp_path / "burrow.log")
    zookeeper.start()
    addresses = {"zookeeper": zookeeper.address, "broker": api.address, "http": http.address}
    (tmp_path / "burrow.toml").write_text(CONFIGURATION.format(directory=tmp_path, **addresses))
    process.spawn(["Burrow", "--config-dir", tmp_path])

    def get(path):
        process.check_running()
        try:
            with urllib.request.urlopen(f"http://{http.address}/v3/kafka/local/{path}") as reply:
                return json.load(reply)
        except OSError:
            return {}

    yield get
    process.kill()
    zookeeper.close()


def test_burrow_reports_a_groups_lag(api, topic, burrow):
    api.append(topic, batch(*[b"value"] * 10))
    group = Group(api)
    wait_until(
        "Burrow to see the log's end", lambda: burrow(f"topic/{topic}").get("offsets") == [10]
    )

    assert group.commit(topic, 3) == Error.NONE

    def lag():
        return burrow(f"consumer/{group.name}/lag").get("status", {}).get("totallag")

    wait_until("a lag of 7", lambda: lag() == 7)
