"""How groups and their offsets go: DeleteGroups, OffsetDelete and the deletion of a topic."""

import pytest
from kafka.protocol import consumer
from kafka.protocol.admin import DeleteGroupsRequest

from harness.wait import wait_until
from support.api import Error
from support.groups import Group
from support.versions import every_version


@pytest.fixture
def group(api, topic):
    group = Group(api)
    assert group.commit(topic, 5) == Error.NONE
    return group


def delete_group(group, version):
    request = DeleteGroupsRequest[version](groups_names=[group.name, group.name])
    (result,) = group.api.call(request).results
    return result.error_code


def delete_offsets(group, topic, *partitions):
    entry = consumer.OffsetDeleteRequest.OffsetDeleteRequestTopic
    wanted = [entry.OffsetDeleteRequestPartition(partition_index=index) for index in partitions]
    topics = [entry(name=topic, partitions=wanted)]
    reply = group.api.call(consumer.OffsetDeleteRequest[0](group_id=group.name, topics=topics))
    errors = {p.partition_index: p.error_code for t in reply.topics for p in t.partitions}
    return reply.error_code, errors


@every_version("DeleteGroups")
def test_group_is_deleted_with_its_offsets_once_empty(group, topic, version):
    joined = group.settle()
    assert delete_group(group, version) == Error.NON_EMPTY_GROUP
    group.leave(joined)

    assert delete_group(group, version) == Error.NONE

    assert group.committed(topic).committed_offset == -1
    assert delete_group(group, version) == Error.GROUP_ID_NOT_FOUND


def test_offset_is_deleted_beside_an_unknown_partition(group, topic):
    errors = {9: Error.UNKNOWN_TOPIC_OR_PARTITION, 0: Error.NONE}

    assert delete_offsets(group, topic, 9, 0) == (Error.NONE, errors)

    assert group.committed(topic).committed_offset == -1


def test_offset_stays_while_members_may_use_it(group, topic):
    group.settle()

    assert delete_offsets(group, topic, 0) == (Error.NON_EMPTY_GROUP, {})

    assert group.committed(topic).committed_offset == 5


def test_offsets_go_with_their_topic_and_no_other(api, group, topic):
    other = api.create_topic()
    assert group.commit(other, 7) == Error.NONE

    api.delete_topic(topic)

    wait_until("the offset to go", lambda: group.committed(topic).committed_offset == -1)
    assert group.committed(other).committed_offset == 7
