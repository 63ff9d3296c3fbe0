"""kafka-metadata-quorum: what it says of Klamm, and beside Kafka's on a KRaft broker."""

import json
import re

import pytest
from kazoo.security import OPEN_ACL_UNSAFE, make_acl

from harness.cluster import Product
from harness.wait import wait_until
from support.tools import Comparison
from support.tree import Tree


def describe(native, broker):
    """Makes one attempt."""
    config = native.directory / "impatient.properties"
    config.write_text("default.api.timeout.ms=0\n")
    target = ["--bootstrap-server", broker.address, "--command-config", config]
    return native("kafka-metadata-quorum", *target, "describe", "--status")


def fields(output):
    return dict(re.findall(r"(?m)^(\w+): +(.*)$", output))


def test_a_single_broker_is_its_own_controller(native, api):
    cluster = api.cluster()
    target = ["--bootstrap-server", api.address]
    status = fields(native("kafka-metadata-quorum.sh", *target, "describe", "--status").ok())
    assert status["ClusterId"] == cluster.cluster_id
    assert status["LeaderId"] == str(cluster.brokers[0].node_id)


@pytest.mark.klamm_only("Kafka on ZooKeeper has no quorum")
def test_it_follows_the_controller_and_fails_without_one(new_cluster, native):
    cluster = new_cluster(2)
    cluster.start()
    before = fields(describe(native, cluster.broker(1)).ok())
    assert json.loads(before["CurrentVoters"]) == [{"id": 1}, {"id": 2}]
    cluster.broker(int(before["LeaderId"])).terminate()
    (survivor,) = cluster.serving()

    def is_taken_over():
        return fields(describe(native, survivor).out).get("LeaderId") == str(survivor.id)

    wait_until("the other broker to take over", is_taken_over)
    after = fields(describe(native, survivor).ok())
    with Tree(cluster) as tree:
        epoch = int(tree.client.get("/controller_epoch")[0])
        assert int(before["LeaderEpoch"]) < int(after["LeaderEpoch"]) == epoch
        # Nobody can be elected while ZooKeeper refuses to create the controller's znode.
        tree.client.set_acls("/", [make_acl("world", "anyone", read=True, delete=True, admin=True)])
        tree.client.delete("/controller")
        vacant = describe(native, survivor)
        assert (vacant.status, vacant.out, vacant.err) == (
            1,
            "",
            "The cluster has no controller.\n",
        )
        tree.client.set_acls("/", OPEN_ACL_UNSAFE)
    wait_until("a new election", is_taken_over)

    cluster.zookeeper.kill()
    cut_off = describe(native, survivor)
    assert (cut_off.status, cut_off.out) == (1, "")
    assert "cannot reach its store" in cut_off.err


@pytest.mark.long
def test_a_kraft_quorum_is_described_as_kafkas_tool_does(new_cluster, java, native):
    cluster = new_cluster(product=Product.KAFKA_4)
    cluster.start()

    def at_any_offset(output):
        return re.sub(r"(HighWatermark: +)\d+", r"\1?", output)

    both = Comparison(java, native, cluster.bootstrap)
    assert "CONTROLLER://" in both("metadata-quorum describe --status", normalise=at_any_offset)
    both.fail("metadata-quorum describe")
