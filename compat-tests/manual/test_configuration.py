"""The commands of docs/configuration.md."""

from harness.wait import wait_until
from support.api import Api
from support.reader import MARKS, blocks, reader_fixture  # noqa: F401

pytestmark = MARKS


def test_a_broker_logs_each_request_until_it_stops(reader):
    (log_requests,) = blocks("configuration.md", "Loggers")
    cluster = reader.start_cluster()
    api, broker = Api(cluster.bootstrap), cluster.broker(1)
    reader.run(log_requests)
    assert "CreateTopics" not in broker.output()
    api.create_topic()
    wait_until("the request's line", lambda: "CreateTopics" in broker.output())

    broker.terminate()
    cluster.start()
    api.create_topic()
    broker.terminate()
    assert broker.output().count("CreateTopics") == 1
