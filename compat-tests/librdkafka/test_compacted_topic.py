"""Compaction, as a stock consumer sees it."""

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from harness.wait import PATIENCE, wait_until
from support.api import Api
from support.batches import CODECS

KEYS = [f"key-{number}".encode() for number in range(20)]
FILLER = b"filler"


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(settings={"log.cleaner.backoff.ms": 100})
    cluster.start()
    return cluster


def consume(bootstrap, topic):
    """The offset, key and value of every committed record but the fillers."""
    settings = {"group.id": "unused", "enable.partition.eof": True, "enable.auto.commit": False}
    settings |= {"check.crcs": True, "fetch.wait.max.ms": 10}
    with Consumer({"bootstrap.servers": bootstrap} | settings) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        records = []
        while not (message := consumer.poll(PATIENCE)).error():
            if message.key() != FILLER:
                records.append((message.offset(), message.key(), message.value()))
        assert message.error().code() == KafkaError._PARTITION_EOF
        return records


def test_a_consumer_reads_only_each_keys_last_committed_value(cluster):
    config = {
        "cleanup.policy": "compact",
        "segment.ms": 1,
        "min.cleanable.dirty.ratio": 0,
        "delete.retention.ms": 0,
    }
    topic = Api(cluster.bootstrap).create_topic(config=config)
    latest = {}

    def producer(**settings):
        return Producer({"bootstrap.servers": cluster.bootstrap} | settings)

    def write(client, keys, value):
        """Returns where each record went."""
        written = {}

        def delivered(error, message):
            assert error is None
            written[message.key()] = message.offset(), message.key(), value

        for key in keys:
            client.produce(topic, value, key, on_delivery=delivered)
        assert client.flush(PATIENCE) == 0
        return written

    # Each round leaves a few keys of the one before, so a batch of every codec is rewritten.
    for index, codec in enumerate(CODECS):
        value = codec.encode() * 50
        latest |= write(producer(**{"compression.type": codec}), KEYS[2 * index :], value)
    transactional = producer(**{"transactional.id": "compaction"})
    transactional.init_transactions()
    transactional.begin_transaction()
    latest |= write(transactional, KEYS[12:], b"committed")
    transactional.commit_transaction()
    transactional.begin_transaction()
    write(transactional, KEYS, b"aborted")
    transactional.abort_transaction()
    plain = producer()
    for key in write(plain, KEYS[-2:], None):
        del latest[key]
    expected = sorted(latest.values())

    def compacted():
        # Only sealed segments are cleaned, and a later record seals one.
        write(plain, [FILLER], b"")
        return consume(cluster.bootstrap, topic) == expected

    wait_until("superseded records and tombstones to go", compacted)
    cluster.brokers[0].kill()
    cluster.start()
    Api(cluster.bootstrap).wait_for_leaders(topic, 1)
    assert consume(cluster.bootstrap, topic) == expected
