"""The tools, the console and the metrics, on a broker with more topics than a request may name."""

import pytest

from bench import topics
from support.console import Console
from support.metrics import Scrape
from support.operations import klamm

pytestmark = [pytest.mark.long, pytest.mark.klamm_only("these are Klamm's own tools")]

TOPICS = [f"topic-{number:05}" for number in range(50_000)]
AT_ONCE = 5_000


@pytest.fixture(scope="module")
def broker(new_shared_cluster):
    cluster = new_shared_cluster(settings={"klamm.http.listener": "127.0.0.1:0"})
    cluster.start()
    for start in range(0, len(TOPICS), AT_ONCE):
        topics.create(cluster, TOPICS[start : start + AT_ONCE], partitions=1)
    return cluster.brokers[0]


@pytest.mark.parametrize(
    ("command", "mentions_of_each"),
    [
        ("topics --list", 1),
        ("topics --describe", 2),
        ("get-offsets", 1),
        ("log-dirs --describe", 1),
        ("configs --describe --entity-type topics", 1),
    ],
)
def test_a_tool_lists_every_topic(broker, command, mentions_of_each):
    output = klamm(broker.address, *command.split()).ok()

    assert output.count("topic-") == mentions_of_each * len(TOPICS)


def test_the_console_lists_every_topic_and_replica(broker):
    console = Console(broker)

    assert sorted(topic["name"] for topic in console.get("topics")["topics"]) == TOPICS
    assert len(console.get("replicas", broker=broker.id)["replicas"]) == len(TOPICS)
    assert console.get("cluster")["offline"] == 0


def test_the_metrics_have_every_topic(broker):
    assert Scrape(broker).all("kafka_topic_partitions") == [1] * len(TOPICS)
