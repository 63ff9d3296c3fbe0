"""What `unclean.leader.election.enable` does not give up."""

import pytest

from harness.java import tool
from harness.wait import wait_until
from support.api import TOPIC_RESOURCE, Error
from support.batches import batch
from support.copies import OFFSETS
from support.groups import Group

pytestmark = pytest.mark.klamm_only("Kafka holds these elections, and loses the records")

UNCLEAN = "unclean.leader.election.enable"


@pytest.fixture
def site(new_site):
    """Two brokers that allow unclean elections, of which the second is down and out of sync."""
    site = new_site(2, {UNCLEAN: True, "offsets.topic.num.partitions": 1})
    site.create_topic([[1, 2]], name="ordinary")
    site.create_topic([[1, 2]], name=OFFSETS)
    site.stop(site.cluster.broker(2))
    return site


def leave_only_the_second_broker(site):
    site.cluster.broker(1).terminate()
    site.start(site.cluster.broker(2))
    # The controller that has elected this leader has had its chance at the others.
    site.wait_for_partition("ordinary", leader=2)


def leader(site, topic):
    return site.api.partitions(topic)[0].leader_id


def test_only_an_operator_elects_a_replica_that_is_still_being_added(site):
    topics = [site.create_topic([[1]], name=name) for name in ("kept", "forced")]
    site.api.append("kept", batch(b"only copy"))
    for topic in topics:
        site.api.reassign(topic, [1, 2])
        site.wait_for_partition(topic, replicas=[1, 2])

    leave_only_the_second_broker(site)

    assert [leader(site, topic) for topic in topics] == [-1, -1]
    target = ["--bootstrap-server", site.api.address, "--topic", "forced", "--partition", "0"]
    tool("kafka-leader-election", *target, "--election-type", "unclean")
    site.wait_for_partition("forced", leader=2)
    site.start(site.cluster.broker(1))
    site.wait_for_partition("kept", leader=1, isr={1, 2})
    assert [record.value for record in site.on(1).read_all("kept")] == [b"only copy"]


def test_an_internal_topic_does_not_follow_the_brokers_default(site):
    assert Group(site.api, "readers").commit("ordinary", 7) == Error.NONE

    leave_only_the_second_broker(site)

    assert leader(site, OFFSETS) == -1
    assert site.api.configs(TOPIC_RESOURCE, OFFSETS)[UNCLEAN].value == "false"
    site.start(site.cluster.broker(1))
    assert Group(site.api, "readers").committed("ordinary").committed_offset == 7


def test_an_internal_topic_follows_its_own_setting(site):
    leave_only_the_second_broker(site)

    with site.tree() as tree:
        tree.configure(OFFSETS, {UNCLEAN: "true"})

    wait_until("an unclean election", lambda: leader(site, OFFSETS) == 2)
