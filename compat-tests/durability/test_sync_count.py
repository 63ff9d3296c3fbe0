"""The partitions of a request share their syncs."""

import re
from contextlib import contextmanager
from statistics import median

import pytest
from kafka.protocol.producer import ProduceRequest

from harness.process import Process
from harness.wait import wait_until
from support.api import Api, Error
from support.batches import batch

pytestmark = pytest.mark.klamm_only("Kafka does not sync by default")

PARTITIONS = 100
SYNCS = ["fdatasync", "fsync", "syncfs"]


@contextmanager
def counting_syncs(broker):
    """Yields a function that returns how many syncs the broker's threads have begun."""
    strace = Process(broker.home / "strace.log")
    strace.spawn(["strace", "-f", "-e", f"trace={','.join(SYNCS)}", "-p", str(broker.pid)])
    try:
        wait_until("strace", lambda: strace.check_running() or " attached" in strace.output())
        yield lambda: len(re.findall(rf"\b({'|'.join(SYNCS)})\(", strace.output()))
    finally:
        strace.terminate()


def produce_to_every_partition(api, topic):
    entry = ProduceRequest.TopicProduceData
    data = [entry.PartitionProduceData(index=p, records=batch(b"a")) for p in range(PARTITIONS)]
    topics = [entry(name=topic, partition_data=data)]
    (reply,) = api.call(ProduceRequest[11](acks=-1, timeout_ms=60000, topic_data=topics)).responses
    assert [each.error_code for each in reply.partition_responses] == [Error.NONE] * PARTITIONS


def test_a_request_for_100_partitions_costs_a_handful_of_syncs(new_cluster):
    cluster = new_cluster()
    cluster.start()
    api = Api(cluster.bootstrap)
    topic = api.create_topic(PARTITIONS)

    costs = []
    with counting_syncs(cluster.brokers[0]) as syncs:
        for _ in range(9):
            before = syncs()
            produce_to_every_partition(api, topic)
            costs.append(syncs() - before)

    # The median leaves out the first write to each log, and a request that met a checkpoint.
    assert 1 <= median(costs) <= 5, costs
