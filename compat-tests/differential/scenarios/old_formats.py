"""Message formats 0 and 1, in the versions of Produce, Fetch and ListOffsets that go with them."""

from differential.requests import (
    append,
    batch,
    delete_records,
    fetch,
    list_offsets,
    new_producer,
    position,
    produce,
)
from differential.script import LONG_AGO, scenario
from support.batches import CODECS, now_ms
from support.legacy import KINDS, LEGACY_CODECS, gzipped, message, message_set

LOG_APPEND_TIME = 8
NO_OFFSET = {"no-whole-message": "error_code$"}
FILLED = {"old-fetch-is-filled": "/records"}


def sender(broker, topic):
    def send(label, records, differs=None, **fields):
        broker.ask(label, produce(broker, topic, records, **fields), differs=differs)

    return send


@scenario("Produce", until=2)
def any_format_is_stored_as_a_batch(broker):
    topic = broker.topic()
    send = sender(broker, topic)
    for magic, codec in KINDS:
        records = message_set(magic, b"a" * 200, None, b"", codec=codec, key=b"k", at=LONG_AGO)
        send(f"format {magic}, {codec}", records)
    for codec in CODECS:
        send(f"format 2, {codec}", batch(b"a" * 200, codec=codec))
    for magic in (0, 1):
        scattered = message(magic, b"a", offset=7) + message(magic, b"b", offset=3)
        send(f"format {magic}, any offsets", scattered)
        send(f"format {magic}, any inner offsets", gzipped(magic, scattered, offset=9))
        send(f"format {magic}, a message and a half", scattered[:-5])
        send(f"format {magic}, an inner message and a half", gzipped(magic, scattered[:-5]))
    stamped = {"attributes": LOG_APPEND_TIME, "at": LONG_AGO}
    send("a claim of log append time", message(1, b"a", **stamped))
    send("a wrapper's claim", gzipped(1, message(1, b"a", at=5), **stamped))
    send("nothing", b"")
    send("acks=1", message(0, b"a"), acks=1)
    broker.tell(produce(broker, topic, message(0, b"unacknowledged"), acks=0))
    send("after acks=0", message(0, b"a"))
    broker.ask("stored", fetch(broker, topic), "Fetch")


@scenario("Produce", until=2)
def damaged_message_sets(broker):
    topic, good = broker.topic(), message(1, b"value")
    send = sender(broker, topic)
    flipped = good[:-1] + b"!"
    send("wrong checksum", flipped)
    send("wrong inner checksum", gzipped(1, flipped))
    send("half a message", good[:30], differs=NO_OFFSET)
    send("a message and zeros", good + bytes(20))
    send("both formats", good + message(0, b"a"))
    send("a batch after a message", good + batch(b"a"))
    send("a message after a batch", batch(b"a") + good)
    send("two batches", batch(b"a") * 2)
    send("another format inside", gzipped(0, good))
    send("two wrappers", gzipped(1, good) * 2)
    send("a wrapper and a message", gzipped(1, good) + good)
    send("nested wrappers", gzipped(1, gzipped(1, good)))
    send("an empty wrapper", gzipped(1, b""))
    send("a wrapper without a value", message(1, None, attributes=CODECS["gzip"]))
    send("a wrapper below its message", gzipped(1, message(1, b"a", offset=5), offset=4))
    send("a claim of log append time", message(1, b"a", attributes=LOG_APPEND_TIME))
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        send(f"noise as {codec}", message(1, b"U" * 40, attributes=CODECS[codec]))
    send("unknown codec", message(1, b"a", attributes=5))
    old_frame = message_set(0, b"a" * 100, codec="lz4")[26:]
    send("format 0's lz4 checksum in format 1", message(1, old_frame, attributes=CODECS["lz4"]))
    send("unknown partition", good, partition=1)
    send("unknown acks", good, acks=2)
    send(
        "a transaction", batch(b"a", producer=new_producer(broker), sequence=0, transactional=True)
    )
    broker.ask("nothing is stored", fetch(broker, topic), "Fetch")


@scenario("Produce", until=2)
def topic_settings_for_messages(broker):
    def topic_with(word, config):
        topic = broker.topic(word, config=config)
        return topic, sender(broker, topic)

    _, send = topic_with("compacted", {"cleanup.policy": "compact"})
    send("no key", message(0, b"a"))
    send("no key in a wrapper", gzipped(1, message(1, b"a", key=b"k") + message(1, b"b")))
    send("a key", message(0, b"a", key=b"k"))

    _, send = topic_with("small", {"max.message.bytes": "200"})
    send("too large", message(1, b"a" * 200))
    send("too large as a batch", message(0, b"a" * 150))
    send("too large together", message(0, b"a" * 50) * 3)
    send("small enough as a batch", message(1, b"a") * 10)
    send("small enough compressed", gzipped(1, message(1, b"a" * 1000)))

    _, send = topic_with("segments", {"segment.bytes": "100"})
    send("larger than a segment", message(0, b"a" * 50))
    send("as large as a segment", message(0, b"a" * 32))

    _, send = topic_with("punctual", {"message.timestamp.difference.max.ms": "3600000"})
    send("too early", message(1, b"a", at=LONG_AGO))
    send("too late", gzipped(1, message(1, b"a", at=2 * LONG_AGO)))
    send("in time", message(1, b"a", at=now_ms()))
    send("no timestamp", message(0, b"a"))

    stamping = {"message.timestamp.type": "LogAppendTime", "compression.type": "snappy"}
    topic, send = topic_with("stamping", stamping)
    send("stamped", message(0, b"a"))
    send("stamped and recompressed", gzipped(1, message(1, b"a", at=LONG_AGO)))
    send("stamped already", message(1, b"a", attributes=LOG_APPEND_TIME, at=LONG_AGO))
    broker.ask("as stamped", fetch(broker, topic), "Fetch")


@scenario("Fetch", until=3)
def batches_are_converted(broker):
    for codec in LEGACY_CODECS:
        topic = broker.topic(codec)
        records = batch(b"a" * 200, None, b"", codec=codec, key=b"k", headers=[("h", b"1")])
        append(broker, topic, batch(b"first"), records)
        for offset in (1, 3):
            broker.ask(f"{codec} from {offset}", fetch(broker, topic, position(offset)))

        stamping = broker.topic(
            f"{codec}-stamping", config={"message.timestamp.type": "LogAppendTime"}
        )
        append(broker, stamping, records)
        broker.ask(f"{codec} with log append time", fetch(broker, stamping))


@scenario("Fetch", until=3, differs={"never-null-records": "/records$"})
def what_cannot_be_converted(broker):
    topic = broker.topic()
    append(broker, topic, batch(b"a"), batch(b"b" * 100, codec="zstd"), batch(b"c"))
    for offset in range(3):
        broker.ask(f"around zstd from {offset}", fetch(broker, topic, position(offset)))

    refusing = broker.topic("refusing", config={"message.downconversion.enable": "false"})
    broker.ask("disabled, and empty", fetch(broker, refusing))
    append(broker, refusing, batch(b"a"))
    broker.ask("disabled", fetch(broker, refusing))


@scenario("Fetch", until=3)
def old_positions_and_limits(broker):
    topic = broker.topic(partitions=2)
    append(broker, topic, *(batch(b"a", b"b", at=LONG_AGO + 1000 * n) for n in range(3)))
    append(broker, topic, batch(b"other" * 40), partition=1)

    def read(label, *positions, differs=None, **fields):
        broker.ask(label, fetch(broker, topic, *positions, **fields), differs=differs)

    for offset in (0, 3, 6, 7, -1):
        read(f"from {offset}", position(offset))
    both = position(), position(partition=1)
    read("two partitions", *both)
    read("the first message exceeds max_bytes", *reversed(both), max_bytes=1)
    read("the first message is too large", position(partition=1, partition_max_bytes=100))
    read("no room in the partition", position(partition=1, partition_max_bytes=0))
    read("the first batch is too large", position(partition_max_bytes=40), differs=FILLED)
    read("waits in vain", position(6), max_wait_ms=10)
    read("an error ends the wait", position(6), position(9, partition=1), max_wait_ms=10**6)
    read("unknown partition", position(), position(partition=2))
    read("a partition twice", position(0), position(4))
    read("a broker that is no replica", replica_id=7)
    read("no topics", topics=[])
    broker.ask("unknown topic", fetch(broker, broker.name("missing")))
    broker.call("DeleteRecords", delete_records(topic, 3))
    read("before the start", position(2))
    read("from the start", position(3))

    append(broker, topic, *[batch(*[b"c"] * 20)] * 3)
    read("messages outgrow their batches", position(6), differs=FILLED)


@scenario("ListOffsets", until=0)
def starts_of_segments(broker):
    topic = broker.topic(config={"segment.bytes": "200"})

    def ask(label, *queries, of=topic, partition=0, **fields):
        partitions = [
            {"partition_index": partition, "timestamp": time, "max_num_offsets": count}
            for time, count in queries
        ]
        broker.ask(label, list_offsets(of, *partitions, **fields))

    def ask_all(state):
        for time in (-1, -2, -3, 0, LONG_AGO, 2 * LONG_AGO):
            for count in (0, 1, 2, 100):
                ask(f"{state}: {count} at {time}", (time, count))

    ask_all("empty")
    append(broker, topic, *[batch(b"a", b"b")] * 5)
    ask_all("three segments")
    broker.call("DeleteRecords", delete_records(topic, 1))
    ask_all("trimmed")
    ask("both ends at once", (-2, 1), (-1, 1))
    ask("as a broker", (-1, 100), replica_id=7)
    ask("for debugging", (-1, 100), replica_id=-2)
    ask("unknown partition", (-1, 1), partition=1)
    ask("unknown topic", (-1, 1), of=broker.name("missing"))
