"""What a stock library writes with its default settings, it reads back, and so do the others."""

import pytest

from support.api import Error
from support.batches import CODECS, batches_in, now_ms, records_in
from support.drivers import CLIENTS, produce
from support.groups import Group

PARTITIONS = 3


def samples():
    shapes = [
        ("key", "value", []),
        (None, "no key", [["trace", "1"]]),
        ("tombstone", None, []),
        ("", "", [["empty", ""]]),
        ("ключ", "値 🙂", [["a", "1"], ["b", "é"]]),
        ("large", "0123456789" * 20_000, []),
        *((f"key-{n}", f"{n} {'filler ' * 40}", [["n", str(n)]]) for n in range(120)),
    ]
    start = now_ms() - 3_600_000
    return [
        {"partition": n % PARTITIONS, "key": k, "value": v, "headers": h, "timestamp": start + n}
        for n, (k, v, h) in enumerate(shapes)
    ]


def by_partition(records):
    return sorted(records, key=lambda record: record["partition"])


@pytest.mark.parametrize("client", CLIENTS)
def test_keys_values_headers_and_timestamps_round_trip(api, join, client):
    topic = api.create_topic(PARTITIONS)
    sent = samples()
    produce(client, api.address, sent, topic=topic)

    consumer = join(client, topic)
    consumer.wait_for(len(sent))
    consumer.leave()

    assert by_partition(consumer.records) == by_partition(sent)
    # Leaving commits, so the group's next consumer starts at the end.
    group = Group(api, join.group)
    for partition in range(PARTITIONS):
        assert group.committed(topic, partition).committed_offset == len(sent) // PARTITIONS


# KafkaJS has only gzip built in. Sarama's two configurations compress alike.
@pytest.mark.parametrize(
    ("client", "codec"),
    [
        (client, codec)
        for client in CLIENTS
        for codec in ["gzip", "snappy", "lz4", "zstd"]
        if client != "sarama-4.0" and (client != "kafkajs" or codec == "gzip")
    ],
)
def test_compressed_batches_are_kept_as_sent(api, topic, client, codec):
    sent = [record | {"partition": 0} for record in samples()]
    produce(client, api.address, sent, topic=topic, codec=codec)

    reply = api.fetch(topic)

    assert reply.error_code == Error.NONE
    # Some clients leave a small batch uncompressed.
    codecs = {batch.compression_type for batch in batches_in(reply.records)}
    assert codecs - {CODECS["none"]} == {CODECS[codec]}
    values = [record.value and record.value.decode() for record in records_in(reply.records)]
    assert [value or None for value in values] == [record["value"] or None for record in sent]


@pytest.mark.parametrize("client", ["java", "confluent-kafka", "franz-go", "sarama"])
def test_batches_that_the_broker_compressed_are_readable(api, join, client):
    """Each library has decoders of its own, and they differ in the framing that they accept."""
    sent = [record | {"partition": 0} for record in samples()]
    topics = [api.create_topic(config={"compression.type": c}) for c in CODECS if c != "none"]
    for topic in topics:
        produce("confluent-kafka", api.address, sent, topic=topic)
    for topic in topics:
        consumer = join(client, topic)
        consumer.wait_for(len(sent))
        consumer.leave()
        assert consumer.records == sent
