"""Elections, reassignments and malformed topic requests, as one broker answers them."""

import pytest
from kafka.protocol.admin import AlterPartitionReassignmentsRequest as Reassign
from kafka.protocol.admin import (
    CreateTopicsRequest,
    DeleteTopicsRequest,
    ElectLeadersRequest,
    ListPartitionReassignmentsRequest,
)

from support.api import Error, unique

TIMEOUT_MS = 30_000
PREFERRED, UNCLEAN = 0, 1


def elect(api, version, kind, topic):
    topics = [ElectLeadersRequest.TopicPartitions(topic=topic, partitions=[0, 9])]
    request = ElectLeadersRequest[version](
        election_type=kind, topic_partitions=topics, timeout_ms=TIMEOUT_MS
    )
    (result,) = api.call(request).replica_election_results
    return {each.partition_id: each.error_code for each in result.partition_result}


@pytest.mark.parametrize(("version", "kind"), [(0, PREFERRED), (1, UNCLEAN), (2, PREFERRED)])
def test_partition_with_its_leader_needs_no_election(api, topic, version, kind):
    expected = {0: Error.ELECTION_NOT_NEEDED, 9: Error.UNKNOWN_TOPIC_OR_PARTITION}

    assert elect(api, version, kind, topic) == expected


def test_unknown_kind_of_election_is_refused(api, topic):
    assert set(elect(api, 2, 5, topic).values()) == {Error.INVALID_REQUEST}


def test_electing_everywhere_leaves_out_what_needed_no_election(api, topic):
    request = ElectLeadersRequest[2](
        election_type=PREFERRED, topic_partitions=None, timeout_ms=TIMEOUT_MS
    )

    results = api.call(request).replica_election_results

    assert [each.partition_result for each in results if each.topic == topic] == [[]]


@pytest.mark.parametrize("version", [0, 1])
def test_each_reassignment_gets_its_own_answer(api, topic, version):
    (broker,) = api.topic(topic).partitions[0].replica_nodes
    cases = [
        (0, None, Error.NO_REASSIGNMENT_IN_PROGRESS),
        (0, [], Error.INVALID_REPLICA_ASSIGNMENT),
        (0, [broker, broker], Error.INVALID_REPLICA_ASSIGNMENT),
        (0, [broker + 1], Error.INVALID_REPLICA_ASSIGNMENT),
        (9, [broker], Error.UNKNOWN_TOPIC_OR_PARTITION),
        (0, [broker], Error.NONE),
    ]
    partitions = [
        Reassign.ReassignableTopic.ReassignablePartition(partition_index=index, replicas=replicas)
        for index, replicas, _ in cases
    ]
    topics = [Reassign.ReassignableTopic(name=topic, partitions=partitions)]

    (answer,) = api.call(Reassign[version](timeout_ms=TIMEOUT_MS, topics=topics)).responses

    assert [each.error_code for each in answer.partitions] == [error for *_, error in cases]
    listing = ListPartitionReassignmentsRequest[0](timeout_ms=TIMEOUT_MS, topics=None)
    assert api.call(listing).topics == []


def test_topic_named_twice_is_refused_once_and_not_created(api):
    name = unique("compat")
    entry = CreateTopicsRequest.CreatableTopic(name=name, num_partitions=1, replication_factor=1)

    response = api.call(CreateTopicsRequest[7](topics=[entry, entry], timeout_ms=TIMEOUT_MS))

    assert [each.error_code for each in response.topics] == [Error.INVALID_REQUEST]
    assert not api.topic(name).partitions


@pytest.mark.parametrize("entries", ["name name", "id id", "name id", "both", "neither"])
def test_ambiguous_deletion_is_refused_once_and_deletes_nothing(api, topic, entries):
    topic_id = api.topic(topic).topic_id
    forms = {
        "name": (topic, None),
        "id": (None, topic_id),
        "both": (topic, topic_id),
        "neither": (None, None),
    }
    topics = [
        DeleteTopicsRequest.DeleteTopicState(name=forms[entry][0], topic_id=forms[entry][1])
        for entry in entries.split()
    ]

    response = api.call(DeleteTopicsRequest[6](topics=topics, timeout_ms=TIMEOUT_MS))

    assert [each.error_code for each in response.responses] == [Error.INVALID_REQUEST]
    assert api.topic(topic).topic_id == topic_id
