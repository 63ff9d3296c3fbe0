"""The commands of docs/audit.md."""

from harness.wait import wait_until
from support.api import Api, Error
from support.reader import MARKS, blocks, reader_fixture  # noqa: F401

pytestmark = MARKS


def test_the_history_shows_recent_changes_and_cluster_events(reader):
    (history,) = blocks("audit.md", "The history")
    cluster = reader.start_cluster(2)
    api = Api(cluster.broker(1).address).controller()
    assert api.request_topic("rejected", replicas=9).error_code == Error.INVALID_REPLICATION_FACTOR
    api.create_topic(name="orders")
    api.create_topic(name="payments")
    cluster.broker(2).terminate()

    wait_until("the last event", lambda: "Broker 2 has left" in reader.run(history).out)
    entries = reader.run(history).out
    assert entries.index("orders") < entries.index("payments") < entries.index("Broker 2 has left")
    assert "rejected" not in entries
