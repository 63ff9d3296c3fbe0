"""kafka-reassign-partitions, under traffic."""

import json

import pytest

from harness.java import tool
from harness.wait import wait_until
from support.load import Load


@pytest.fixture
def reassign(site, tmp_path):
    def run(action, topic=None, assignment=()):
        arguments = ["--bootstrap-server", site.api.address, action]
        if topic:
            partitions = [
                {"topic": topic, "partition": index, "replicas": replicas}
                for index, replicas in enumerate(assignment)
            ]
            (plan := tmp_path / "plan.json").write_text(json.dumps({"partitions": partitions}))
            arguments += ["--reassignment-json-file", plan]
        if action in ("--verify", "--cancel"):
            arguments.append("--preserve-throttles")
        return tool("kafka-reassign-partitions", *arguments)

    return run


def test_partitions_move_grow_and_shrink(site, reassign):
    topic = site.create_topic([[1, 2], [1, 2], [1, 2]])
    plan = [[3, 2], [2, 3, 1], [2]]
    with Load(site.cluster, topic, 3) as load:
        load.wait_for_progress()

        assert "Successfully started" in reassign("--execute", topic, plan)

        for index, replicas in enumerate(plan):
            site.wait_for_partition(topic, index, replicas=replicas, isr=set(replicas))
        assert reassign("--verify", topic, plan).count("is completed") == 3
        load.wait_for_progress()
        load.verify()
    site.check_replicas_identical(topic)
    former = site.cluster.broker(1)
    wait_until(
        "the old replicas to go", lambda: not any(former.partition_dir(topic, p) for p in [0, 2])
    )


def test_move_to_a_stalled_broker_is_listed_and_cancelled(site, reassign):
    topic = site.create_topic([[1, 2]])
    with Load(site.cluster, topic, 1) as load:
        load.wait_for_progress()
        # Dead, but still registered: a move to it can start, and cannot finish.
        stalled = site.cluster.add_broker()
        stalled.settings["zookeeper.session.timeout.ms"] = 600_000
        site.cluster.start()
        stalled.kill()

        reassign("--execute", topic, [[4, 2]])
        assert "adding: 4. removing: 1." in reassign("--list")
        load.wait_for_progress()
        assert "Successfully cancelled" in reassign("--cancel", topic, [[4, 2]])

        site.wait_everywhere(
            "the former replicas",
            lambda api: sorted(api.partitions(topic)[0].replica_nodes) == [1, 2],
        )
        assert "No partition reassignments found" in reassign("--list")
        load.wait_for_progress()
        load.verify()
    site.check_replicas_identical(topic)
