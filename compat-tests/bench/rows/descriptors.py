"""A stock client writes and reads 10,000 partitions of a broker that may open 1,024 files."""

import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from bench import proc, topics
from bench.contenders import Side
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from harness.broker import Broker
from harness.wait import PATIENCE

_LIMIT = 1024
# At the limit the broker turns requests away, which a client hides by trying again.
_OPEN = Figure("10,000 partitions written and read: most files open", "% of 1,024", bound=99)
_TOPIC = "many"
# Too large to be copied into a reply, so a fetch sends each from its file.
_VALUE_SIZE = 20 * 1024


def row(session: Session) -> list[Line]:
    session.close()
    cluster = session.klamm_in_memory(brokers=1)
    broker, partitions = cluster.brokers[0], session.amount(10_000)
    broker.wrapper = ["prlimit", f"--nofile={_LIMIT}:{_LIMIT}"]
    topics.create(session.enter_context(cluster), [_TOPIC], partitions)
    offsets = iter(range(session.runs))

    def run() -> Reading:
        offset = next(offsets)
        counts = _write(broker, partitions, offset) + _read(broker, partitions, offset)
        return {_OPEN: max(counts) / _LIMIT * 100}

    return alternate(session, {Side.KLAMM: run})


def _write(broker: Broker, partitions: int, offset: int) -> list[int]:
    """Writes a record to each partition. Returns the descriptors seen open meanwhile."""
    producer = Producer({"bootstrap.servers": broker.address})
    producer.list_topics(_TOPIC, timeout=PATIENCE)
    for partition in range(partitions):
        producer.produce(_TOPIC, _value(partition, offset), partition=partition)
    counts, deadline = [proc.descriptors(broker.pid)], time.monotonic() + PATIENCE
    while unsent := producer.flush(0.02):
        counts.append(proc.descriptors(broker.pid))
        if time.monotonic() > deadline:
            raise TimeoutError(f"{unsent} records were not acknowledged")
    return counts


def _read(broker: Broker, partitions: int, offset: int) -> list[int]:
    """Reads each of those records back. Returns the descriptors seen open meanwhile."""
    consumer = Consumer(
        {
            "bootstrap.servers": broker.address,
            "group.id": "unused",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 10,
        }
    )
    unread, counts, deadline = set(range(partitions)), [], time.monotonic() + PATIENCE
    try:
        consumer.assign([TopicPartition(_TOPIC, partition, offset) for partition in unread])
        while unread:
            for message in consumer.consume(500, timeout=0.02):
                if error := message.error():
                    raise KafkaException(error)
                partition = message.partition() or 0
                if message.value() != _value(partition, offset):
                    raise RuntimeError(f"partition {partition} has the wrong record at {offset}")
                unread.remove(partition)
            counts.append(proc.descriptors(broker.pid))
            if time.monotonic() > deadline:
                raise TimeoutError(f"{len(unread)} partitions gave no record")
    finally:
        consumer.close()
    return counts


def _value(partition: int, offset: int) -> bytes:
    return f"{partition} {offset}".encode().ljust(_VALUE_SIZE)
