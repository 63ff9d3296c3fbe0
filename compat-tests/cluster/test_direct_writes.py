"""What old tools write straight to ZooKeeper takes effect, and rubbish harms nothing."""

import pytest

from harness.wait import wait_until
from support.api import LATEST, Error
from support.batches import batch


def test_topic_is_created_grown_configured_and_deleted(site):
    with site.tree() as tree:
        tree.assign("direct", [[1, 2]])
        site.wait_for_partition("direct", leader=1, isr={1, 2})
        site.api.wait_for_leaders("direct", 1)
        site.on(1).append("direct", batch(b"a"))

        tree.configure("direct", {"max.message.bytes": "500"})
        wait_until(
            "the new limit",
            lambda: (
                site.on(1).produce("direct", batch(bytes(600))).error_code
                == Error.MESSAGE_TOO_LARGE
            ),
        )

        tree.assign("direct", [[1, 2], [3, 1]])
        site.wait_for_partition("direct", 1, leader=3, isr={1, 3})

        tree.write("/admin/delete_topics/direct")
        site.wait_everywhere("the topic to go", lambda api: api.topic("direct").error_code)
        paths = ["/admin/delete_topics/direct", "/brokers/topics/direct", "/config/topics/direct"]
        wait_until("its znodes to go", lambda: not any(map(tree.exists, paths)))
    brokers = site.cluster.brokers
    wait_until("its logs to go", lambda: not any(b.partition_dir("direct", 0) for b in brokers))


@pytest.mark.klamm_only("KAFKA-14190: Kafka gives the topic a new id, and its logs go offline")
def test_topic_keeps_its_id_when_an_old_tool_drops_it(site):
    topic = site.create_topic([[1, 2]])
    site.on(1).append(topic, batch(b"kept"))
    topic_id = site.api.topic(topic).topic_id

    with site.tree() as tree:
        tree.assign(topic, [[1, 2], [2, 3]])
    site.wait_for_partition(topic, 1, leader=2)
    for broker in site.cluster.brokers:
        broker.restart()
    site.wait_in_sync(topic)
    site.api.wait_for_leaders(topic, 2)

    assert site.api.topic(topic).topic_id == topic_id
    assert [r.value for r in site.on(site.leader(topic).id).read_all(topic)] == [b"kept"]


@pytest.mark.klamm_only("a malformed znode can stop Kafka's controller")
def test_malformed_znodes_are_reported_and_harm_nothing_else(site):
    healthy, spoiled = site.create_topic(), site.create_topic([[1, 2]])
    site.on(1).append(spoiled, batch(b"kept"))
    rubbish = {
        "/brokers/topics/not-json": b"{not json",
        "/brokers/topics/wrong-shape": {"version": 1, "partitions": {"zero": "one"}},
        "/brokers/ids/77": b"",
        f"/config/topics/{healthy}": b"[]",
        f"/brokers/topics/{spoiled}": b"\xff\xfe",
    }
    with site.tree() as tree:
        assignment = tree.read(f"/brokers/topics/{spoiled}")
        for path, content in rubbish.items():
            tree.write(path, content)

        def reported():
            logs = "".join(broker.output() for broker in site.cluster.brokers)
            return all(path in logs for path in rubbish)

        wait_until("a log line that names each bad znode", reported)
        # A new controller, and a starting broker, have to read past them too.
        site.controller().restart()
        site.wait_in_sync(healthy)
        site.api.wait_for_leaders(healthy, 3)
        site.on(site.leader(healthy).id).append(healthy, batch(b"a"))
        site.create_topic()

        tree.write(f"/brokers/topics/{spoiled}", assignment)
    site.wait_in_sync(spoiled)
    site.api.wait_for_leaders(spoiled, 1)
    assert [r.value for r in site.on(site.leader(spoiled).id).read_all(spoiled)] == [b"kept"]


@pytest.mark.klamm_only("Kafka on ZooKeeper waits for the offline replica")
def test_topic_is_deleted_and_recreated_while_a_replica_is_offline(site):
    recreated, deleted = site.create_topic([[1, 3]]), site.create_topic([[1, 3]])
    for topic in [recreated, deleted]:
        site.on(1).append(topic, batch(b"old", b"records"))
    absent = site.cluster.broker(3)
    site.stop(absent)

    for topic in [recreated, deleted]:
        assert site.api.delete_topic(topic).error_code == Error.NONE
    with site.tree() as tree:
        wait_until("the old topic to go", lambda: not tree.exists(f"/brokers/topics/{recreated}"))
        tree.assign(recreated, [[1, 3]])
    site.api.wait_for_leaders(recreated, 1)
    assert site.on(1).offset(recreated, LATEST).offset == 0
    site.on(1).append(recreated, batch(b"new"))
    site.start(absent)

    site.check_replicas_identical(recreated)
    assert b"old" not in site.stored(3, recreated)
    wait_until("the deleted log to go", lambda: not list(absent.home.glob(f"*/{deleted}-*")))
