"""Runs pykafka for the tests, as support/old_clients.py describes."""

import itertools
import sys

from pykafka import KafkaClient
from pykafka.common import CompressionType


def produce(address, name, codec):
    client = KafkaClient(hosts=address)
    topic = client.topics[name]
    compression = getattr(CompressionType, codec.upper())
    lines = sys.stdin.buffer.read().split()
    with topic.get_producer(compression=compression, delivery_reports=True, linger_ms=50) as sender:
        for line in lines:
            sender.produce(line, partition_key=line)
        for _ in lines:
            _, error = sender.get_delivery_report()
            assert error is None, error


def consume(address, name, group, count, _codec):
    client = KafkaClient(hosts=address)
    topic = client.topics[name]
    consumer = topic.get_balanced_consumer(group.encode(), managed=True)
    for message in itertools.islice(consumer, int(count)):
        print(message.partition_key.decode(), message.value.decode())
    consumer.commit_offsets()
    consumer.stop()


{"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
