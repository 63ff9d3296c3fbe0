"""Runs kafka-python 2.0 for the tests, as support/old_clients.py describes."""

import itertools
import sys

from kafka import KafkaConsumer, KafkaProducer


def produce(address, topic, codec):
    codec = None if codec == "none" else codec
    producer = KafkaProducer(bootstrap_servers=address, compression_type=codec, linger_ms=50)
    for sent in [producer.send(topic, line, line) for line in sys.stdin.buffer.read().split()]:
        sent.get()
    producer.close()


def consume(address, topic, group, count, _codec):
    consumer = KafkaConsumer(
        topic, bootstrap_servers=address, group_id=group, auto_offset_reset="earliest"
    )
    for message in itertools.islice(consumer, int(count)):
        print(message.key.decode(), message.value.decode())
    consumer.close()


{"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
