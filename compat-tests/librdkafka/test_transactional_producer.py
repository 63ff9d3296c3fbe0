"""librdkafka's transactional producer, which uses the classic protocol."""

from contextlib import suppress

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from harness.wait import PATIENCE, wait_until
from support.api import unique
from support.committed import CommittedReader


@pytest.fixture
def start(bootstrap):
    """Starts a producer with this test's transactional id."""
    settings, producers = {"bootstrap.servers": bootstrap, "transactional.id": unique("compat")}, []

    def started():
        producers.append(Producer(settings))
        producers[-1].init_transactions(PATIENCE)
        return producers[-1]

    yield started
    for producer in producers:
        # A fenced producer repeats its error.
        with suppress(KafkaException):
            producer.close()


def begin(producer, topic, value, partitions=1):
    producer.begin_transaction()
    for partition in range(partitions):
        producer.produce(topic, value, partition=partition)
    assert producer.flush(PATIENCE) == 0


def test_records_and_offsets_commit_and_abort_together(api, bootstrap, topic, start):
    output, producer = api.create_topic(3), start()
    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": unique("compat")})
    for number in range(1, 21):
        begin(producer, output, b"%d" % number, partitions=3)
        position = [TopicPartition(topic, 0, number)]
        producer.send_offsets_to_transaction(position, consumer.consumer_group_metadata(), PATIENCE)
        (producer.commit_transaction if number % 2 else producer.abort_transaction)(PATIENCE)

    assert consumer.committed([TopicPartition(topic, 0)], PATIENCE)[0].offset == 19
    consumer.close()
    begin(producer, output, b"last", partitions=3)
    producer.commit_transaction(PATIENCE)
    expected = [b"%d" % number for number in range(1, 21, 2)] + [b"last"]
    with CommittedReader(bootstrap, output, 3) as reader:
        wait_until(
            "the last values", lambda: reader.count() and reader.values().count(b"last") == 3
        )
    for partition in range(3):
        assert [
            each.value() for each in reader.messages if each.partition() == partition
        ] == expected


def test_a_second_producer_fences_the_first_and_aborts_its_transaction(bootstrap, topic, start):
    old = start()
    begin(old, topic, b"old")

    new = start()

    with pytest.raises(KafkaException) as refusal:
        old.commit_transaction(PATIENCE)
    assert refusal.value.args[0].code() == KafkaError._FENCED
    begin(new, topic, b"new")
    new.commit_transaction(PATIENCE)
    with CommittedReader(bootstrap, topic) as reader:
        wait_until("a value", reader.count)
    assert reader.values() == [b"new"]
