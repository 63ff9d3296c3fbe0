"""Version 0 of OffsetCommit and OffsetFetch, which keep offsets in znodes."""

import pytest

from harness.wait import wait_until
from support.api import Api, Error
from support.groups import Group


def at(group, broker):
    """Such a client asks any broker, and not the group's coordinator."""
    group.api = Api(broker.address)
    return group


def test_every_broker_gives_back_what_any_has_stored(site):
    topic, group = site.create_topic(), Group(site.api)
    for offset, broker in enumerate(site.cluster.brokers):
        assert at(group, broker).commit(topic, offset, version=0) == Error.NONE
        for other in site.cluster.brokers:
            assert at(group, other).committed(topic, version=0).committed_offset == offset
    assert Group(site.api, group.name).committed(topic).committed_offset == -1


@pytest.mark.klamm_only("Kafka hands the offset to the new topic, and takes any path as a group")
def test_an_offset_stays_with_its_topic_and_its_group(new_cluster):
    cluster = new_cluster()
    cluster.start()
    api = Api(cluster.bootstrap)
    topic, group = api.create_topic(), Group(api)
    assert group.commit(topic, 5, version=0) == Error.NONE
    cluster.brokers[0].kill()
    cluster.brokers[0].start()
    assert group.committed(topic, version=0).committed_offset == 5

    for name in [f"{group.name}/offsets", "..", "nul\0", "x" * 1001]:
        assert Group(api, name).commit(topic, 1, version=0) == Error.INVALID_GROUP_ID

    api.delete_topic(topic)
    wait_until("the name to be free", lambda: api.request_topic(topic).error_code == Error.NONE)
    assert group.committed(topic, version=0).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION
    assert group.commit(topic, 1, version=0) == Error.NONE
    assert group.committed(topic, version=0).committed_offset == 1


@pytest.mark.klamm_only("Kafka has no limit")
def test_no_new_offset_is_stored_beyond_the_limit(new_site):
    site = new_site(1)
    topic, old, new = site.create_topic([[1]]), Group(site.api), Group(site.api)
    assert old.commit(topic, 1, version=0) == Error.NONE
    with site.tree() as tree:
        assert 0 < tree.read("/klamm/consumers")["bytes"] < 1000
        tree.write("/klamm/consumers", {"version": 1, "bytes": 32 * 2**20})

    assert new.commit(topic, 1, version=0) == Error.POLICY_VIOLATION
    assert old.commit(topic, 2, version=0) == Error.NONE
