"""Produce. Klamm says in its own words what is wrong with a batch."""

import struct

from crc32c import crc32c

from differential.requests import append, batch, fetch, metadata, new_producer, produce
from differential.script import scenario
from support.batches import CODECS, now_ms

# Where the fields of a batch's header start.
LENGTH, EPOCH, MAGIC, CRC, ATTRIBUTES, LAST_DELTA, MAX_TIME, COUNT = 8, 12, 16, 17, 21, 23, 35, 57

NO_START = {"refusal-has-no-offsets": "log_start_offset$"}
NO_TIME = {"duplicate-has-no-time": "log_append_time_ms$"}


def patched(records, at, layout, value):
    """`records` with one field overwritten, under a checksum that holds."""
    data = bytearray(records)
    struct.pack_into(layout, data, at, value)
    struct.pack_into(">I", data, CRC, crc32c(data[ATTRIBUTES:]))
    return bytes(data)


def sender(broker, topic):
    def send(label, records, differs=None, **fields):
        request = produce(broker, topic, records, **fields)
        broker.ask(label, request, own_words=True, differs=differs)

    return send


@scenario("Produce", since=3)
def accepted(broker):
    topic = broker.topic()
    send = sender(broker, topic)
    for codec in CODECS:
        send(codec, batch(b"a" * 200, b"b" * 200, codec=codec))
    send("acks=1", batch(b"a"), acks=1)
    send("key, headers, null value", batch(None, key=b"k", headers=[("h", b"1"), ("h", None)]))
    send("any leader epoch", patched(batch(b"a"), EPOCH, ">i", 77))
    send("wrong max timestamp", patched(batch(b"a", b"b"), MAX_TIME, ">q", 5))
    send("no timestamp", batch(b"a", at=-1))
    broker.tell(produce(broker, topic, batch(b"unacknowledged"), acks=0))
    # Klamm shows a record only once it is synced, and this one's sync covers the one before.
    send("after acks=0", batch(b"a"))
    broker.ask("stored", fetch(broker, topic), "Fetch")


@scenario("Produce", since=3)
def long_records(broker):
    send = sender(broker, broker.topic(config={"max.decompressed.message.bytes": "1000"}))
    send("two short ones", batch(b"a" * 900, b"b" * 900, codec="gzip"))
    send("not compressed", batch(b"a" * 2000))
    send("compressed", batch(b"a" * 2000, codec="gzip"), differs=NO_START)


@scenario("Produce", since=3)
def misdirected(broker):
    topic, good = broker.topic(), batch(b"a")
    send = sender(broker, topic)
    send("unknown partition", good, partition=1)
    send("negative partition", good, partition=-1)
    send("bad acks", good, acks=2)
    send("bad acks and unknown partition", good, acks=2, partition=1)
    send("no topics", good, topic_data=[])
    sender(broker, broker.name("missing"))("unknown topic", good)
    sender(broker, "no spaces")("illegal name", good)
    sender(broker, "__consumer_offsets")("internal topic", good)
    mixed = produce(broker, topic, good)
    mixed["topic_data"][0]["partition_data"].append({"index": 7, "records": good})
    broker.ask("one partition of two", mixed, own_words=True)
    broker.tell(produce(broker, topic, good, partition=1, acks=0))
    broker.ask("after a failure with acks=0", metadata(), "Metadata")


@scenario("Produce", since=3, differs=NO_START)
def damaged(broker):
    topic, good = broker.topic(), batch(b"a", b"b")
    send = sender(broker, topic)
    append(broker, topic, good)
    send("empty", b"")
    send("half a header", good[:30])
    send("cut short", good[:-1])
    send("two batches", good + good)
    send("bad checksum", good[:-2] + b"?\0")
    send("tiny length", patched(good, LENGTH, ">i", 5))
    send("old magic", patched(good, MAGIC, ">b", 1))
    send("future magic", patched(good, MAGIC, ">b", 3))
    send("base offset", patched(good, 0, ">q", 9))
    send("count too high", patched(good, COUNT, ">i", 3))
    send("count zero", patched(good, COUNT, ">i", 0))
    send("last offset too high", patched(good, LAST_DELTA, ">i", 5))
    send("control batch", patched(good, ATTRIBUTES, ">h", 0x20))
    send("log append time", patched(good, ATTRIBUTES, ">h", 0x08))
    send("no sequence", batch(b"a", producer=(5, 0)))
    send("far future", batch(b"a", b"b", at=now_ms() + 10**9))
    broker.ask("stored", fetch(broker, topic), "Fetch")


@scenario("Produce", since=3, differs=NO_START)
def topic_settings(broker):
    config = {
        "cleanup.policy": "compact",
        "max.message.bytes": "500",
        "compression.type": "gzip",
        "message.timestamp.type": "LogAppendTime",
        "min.insync.replicas": "2",
    }
    topic = broker.topic(config=config)
    send = sender(broker, topic)
    send("recompressed and stamped", batch(b"a", b"b", key=b"k"))
    send("no key", batch(b"a", b"b"))
    send("too large", batch(b"a" * 600, key=b"k"))
    broker.ask("stored", fetch(broker, topic), "Fetch")


@scenario("Produce", since=3, differs=NO_START)
def idempotent(broker):
    topic = broker.topic()
    send = sender(broker, topic)
    producer_id, _ = new_producer(broker)

    def numbered(sequence, epoch=1):
        return batch(b"a", b"b", producer=(producer_id, epoch), sequence=sequence)

    send("first", numbered(0))
    append(broker, topic, *map(numbered, range(2, 12, 2)))
    send("resent", numbered(2), NO_TIME)
    send("resent too late", numbered(0))
    send("gap", numbered(20))
    send("old epoch", numbered(12, epoch=0))
    send("new epoch, not from zero", numbered(12, epoch=2))
    send("new epoch", numbered(0, epoch=2))
    send("unknown producer", batch(b"a", producer=new_producer(broker), sequence=40))
    broker.ask("stored", fetch(broker, topic), "Fetch")
