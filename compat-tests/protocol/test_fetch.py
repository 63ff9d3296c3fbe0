import uuid

import pytest
from kafka.protocol.consumer import FetchRequest

from harness.wire import Connection
from support.api import Error, fetch_request, fetch_topic, unique
from support.batches import batch, values_in
from support.versions import every_version

# Longer than any test waits: a reply proves that something woke the fetch.
FOREVER = 1_000_000


def partitions_of(response):
    return [partition for topic in response.responses for partition in topic.partitions]


@every_version("Fetch")
def test_fetch_returns_the_batch_holding_the_offset_and_those_after(api, topic, version):
    for values in [(b"a",), (b"b", b"c"), (b"d",)]:
        api.append(topic, batch(*values))
    wanted = fetch_topic(topic, {0: 2}, api.topic(topic).topic_id)

    (reply,) = partitions_of(api.call(fetch_request(wanted, version=version)))

    assert (reply.error_code, reply.high_watermark, reply.last_stable_offset) == (Error.NONE, 4, 4)
    assert values_in(reply.records) == [b"b", b"c", b"d"]


@every_version("Fetch")
def test_records_are_empty_and_never_null(api, topic, version):
    """librdkafka cannot parse null there, errors included."""
    at_the_end = fetch_topic(topic, {0: 0, 9: 0}, api.topic(topic).topic_id)
    unknown = fetch_topic(unique("absent"), {0: 0}, uuid.uuid4())
    past_the_end = fetch_topic(topic, {0: 5}, api.topic(topic).topic_id)

    replies = partitions_of(api.call(fetch_request(at_the_end, unknown, version=version)))
    replies += partitions_of(api.call(fetch_request(past_the_end, version=version)))

    assert sorted(reply.error_code for reply in replies) == [
        Error.NONE,
        Error.OFFSET_OUT_OF_RANGE,
        Error.UNKNOWN_TOPIC_OR_PARTITION,
        Error.UNKNOWN_TOPIC_ID if version >= 13 else Error.UNKNOWN_TOPIC_OR_PARTITION,
    ]
    assert [reply.records for reply in replies] == [b""] * 4


def test_each_requested_topic_has_one_entry(api):
    """Sarama keeps only one entry for each topic."""
    topics = [api.create_topic(3), api.create_topic(3)]
    api.append(topics[0], batch(b"a"), partition=1)

    response = api.call(fetch_request(*(fetch_topic(t, {0: 0, 1: 0, 2: 0}) for t in topics)))

    assert [(entry.topic, len(entry.partitions)) for entry in response.responses] == [
        (topic, 3) for topic in topics
    ]


@pytest.mark.parametrize(("max_bytes", "partition_max_bytes"), [(1, 2**20), (2**20, 1), (0, 0)])
def test_only_the_first_batch_may_exceed_the_limits(api, max_bytes, partition_max_bytes):
    topic = api.create_topic(3)
    for partition in [1, 1, 2]:
        api.append(topic, batch(b"x" * 5000), partition=partition)
    wanted = fetch_topic(topic, {0: 0, 1: 0, 2: 0}, partition_max_bytes=partition_max_bytes)

    replies = partitions_of(api.call(fetch_request(wanted, max_bytes=max_bytes)))

    assert [values_in(reply.records) for reply in replies] == [[], [b"x" * 5000], []]


@pytest.mark.parametrize("stored", [[], [b"too little"]])
def test_fetch_returns_by_max_wait_with_what_there_is(api, topic, stored):
    for value in stored:
        api.append(topic, batch(value))

    reply = api.fetch(topic, max_wait_ms=200, min_bytes=10_000)

    assert (reply.error_code, values_in(reply.records)) == (Error.NONE, stored)


def test_waiting_fetch_returns_once_min_bytes_have_arrived(api, topic):
    request = fetch_request(fetch_topic(topic, {0: 0}), max_wait_ms=FOREVER, min_bytes=1000)
    with Connection(api.address) as connection:
        connection.send(request)
        api.append(topic, batch(b"small"))
        api.append(topic, batch(b"x" * 1000))
        (reply,) = partitions_of(connection.receive(request))

    assert values_in(reply.records) == [b"small", b"x" * 1000]


def test_fetch_at_the_end_of_a_segment_does_not_wait_for_min_bytes(api):
    topic = api.create_topic(config={"segment.bytes": str(2**20)})
    for value in (b"x" * 600_000, b"y" * 600_000):
        api.append(topic, batch(value))

    reply = api.fetch(topic, max_wait_ms=FOREVER, min_bytes=700_000)

    assert values_in(reply.records) == [b"x" * 600_000]


def test_waiting_fetch_ends_when_its_topic_is_deleted(api, topic):
    request = fetch_request(fetch_topic(topic, {0: 0}), max_wait_ms=FOREVER)
    with Connection(api.address) as connection:
        connection.send(request)
        api.delete_topic(topic)
        (reply,) = partitions_of(connection.receive(request))

    assert reply.error_code in (Error.UNKNOWN_TOPIC_OR_PARTITION, Error.NOT_LEADER_OR_FOLLOWER)


def test_fetch_from_a_future_leader_epoch_is_refused(api, topic):
    (reply,) = partitions_of(api.call(fetch_request(fetch_topic(topic, {0: 0}, leader_epoch=50))))

    assert reply.error_code == Error.UNKNOWN_LEADER_EPOCH


def test_session_reports_only_what_changed(api):
    topic = api.create_topic(3)
    opened = api.call(fetch_request(fetch_topic(topic, {0: 0, 1: 0, 2: 0}), session_epoch=0))
    assert opened.session_id != 0
    assert len(partitions_of(opened)) == 3

    def next_fetch(epoch, *topics, **fields):
        request = fetch_request(
            *topics, session_id=opened.session_id, session_epoch=epoch, **fields
        )
        response = api.call(request)
        changed = {
            each.partition_index: values_in(each.records) for each in partitions_of(response)
        }
        return response.error_code or changed

    assert next_fetch(1) == {}
    api.append(topic, batch(b"one"), partition=1)
    assert next_fetch(2) == {1: [b"one"]}

    api.append(topic, batch(b"two"), partition=2)
    forgotten = [FetchRequest.ForgottenTopic(topic=topic, partitions=[2])]
    assert next_fetch(3, fetch_topic(topic, {1: 1}), forgotten_topics_data=forgotten) == {}

    assert next_fetch(9) == Error.INVALID_FETCH_SESSION_EPOCH
    assert next_fetch(-1) == {}
    assert next_fetch(4) == Error.FETCH_SESSION_ID_NOT_FOUND
