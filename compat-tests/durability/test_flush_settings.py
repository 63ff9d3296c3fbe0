"""`kafka-configs --describe --all` shows `flush.messages=1` where acknowledgements are synced."""

import re

import pytest

from harness.wait import wait_until
from support.api import Api
from support.copies import OFFSETS
from support.groups import Group
from support.tools import NativeTools

pytestmark = pytest.mark.klamm_only("Kafka's default is never to sync")

NEVER = 9223372036854775807


class Configs:
    """`kafka-configs` for the topics of one broker, which this starts."""

    def __init__(self, cluster):
        cluster.start()
        self.api = Api(cluster.bootstrap)
        self._tools = NativeTools(cluster.directory)

    def run(self, topic, *arguments):
        entity = ["--entity-type", "topics", "--entity-name", topic]
        server = ["--bootstrap-server", self.api.address]
        return self._tools("kafka-configs", *server, *entity, *arguments).ok()

    def described(self, topic):
        output = self.run(topic, "--describe", "--all")
        return dict(re.findall(r"^ +([\w.]+)=(\S*) sensitive=", output, re.MULTILINE))


@pytest.mark.parametrize(
    ("of_broker", "of_topic", "expected"),
    [
        ({}, {}, 1),
        ({}, {"flush.ms": 1000}, NEVER),
        ({"log.flush.interval.ms": 1000}, {}, NEVER),
        ({}, {"flush.messages": 500}, 500),
        ({"log.flush.interval.messages": 500}, {}, 500),
        ({"log.flush.interval.ms": 1000}, {"flush.messages": 1}, 1),
    ],
    ids=str,
)
def test_flush_messages_is_described_as_it_applies(new_cluster, of_broker, of_topic, expected):
    configs = Configs(new_cluster(settings=of_broker))

    topic = configs.api.create_topic(config=of_topic)

    assert configs.described(topic)["flush.messages"] == str(expected)


def test_the_offsets_topic_ignores_its_own_flush_messages(new_cluster):
    configs = Configs(new_cluster(settings={"offsets.topic.num.partitions": 1}))
    Group(configs.api)

    # The second setting shows when the change has been applied.
    configs.run(OFFSETS, "--alter", "--add-config", "flush.messages=1000,segment.ms=123456789")
    wait_until("the change", lambda: configs.described(OFFSETS)["segment.ms"] == "123456789")

    assert configs.described(OFFSETS)["flush.messages"] == "1"
