"""kafka-reassign-partitions with --throttle."""

import json

from harness.java import tool
from harness.wait import wait_until
from support.api import BROKER_RESOURCE, TOPIC_RESOURCE
from support.batches import batch

BATCH_BYTES, BATCHES = 10_000, 400
# At this rate the throttled move would outlast the test's patience several times over.
SLOW, FAST = BATCH_BYTES, 10**9


def test_a_throttled_move_crawls_until_its_throttle_is_raised(new_site, tmp_path):
    site = new_site(2, {"replica.fetch.max.bytes": BATCH_BYTES})
    held, free = site.create_topic([[1]]), site.create_topic([[1]])
    for topic in (held, free):
        for _ in range(BATCHES):
            site.on(1).append(topic, batch(b"x" * BATCH_BYTES))

    def reassign(topic, *arguments):
        plan = {"partitions": [{"topic": topic, "partition": 0, "replicas": [1, 2]}]}
        (file := tmp_path / "plan.json").write_text(json.dumps(plan))
        target = ["--bootstrap-server", site.api.address, "--reassignment-json-file", file]
        return tool("kafka-reassign-partitions", *target, *arguments)

    reassign(held, "--execute", "--throttle", str(SLOW))
    wait_until("the move to begin", lambda: site.stored(2, held))
    # An equal move that starts later, between the same brokers, overtakes it.
    reassign(free, "--execute", "--additional")
    site.wait_for_partition(free, isr={1, 2})
    assert len(site.stored(2, held)) < len(site.stored(1, held)) / 2

    reassign(held, "--execute", "--additional", "--throttle", str(FAST))
    site.check_replicas_identical(held)

    assert "is completed" in reassign(held, "--verify")

    def unthrottled(api):
        replicas = api.configs(TOPIC_RESOURCE, held)["leader.replication.throttled.replicas"]
        (broker,) = [each for each in site.cluster.brokers if each.address == api.address]
        rate = api.configs(BROKER_RESOURCE, str(broker.id)).get("leader.replication.throttled.rate")
        return replicas.value == "" and (rate is None or rate.value != str(FAST))

    site.wait_everywhere("the throttles to be removed", unthrottled)
