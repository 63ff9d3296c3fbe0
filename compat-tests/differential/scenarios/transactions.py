"""Transactions, in the classic protocol and in version 2, which newer request versions imply.

Kafka verifies concurrent writes in one batch, and words all its errors for one writer's version. So
the scenarios that fail verification run alone.
"""

from differential.requests import (
    append,
    batch,
    fetch,
    list_offsets,
    new_producer,
    offset_fetch,
    offsets,
    produce,
    stable_member,
)
from differential.script import scenario
from harness.wait import wait_until
from support.api import Error


class Producer:
    """A transactional producer that sets the scene in the classic protocol."""

    def __init__(self, broker, word="producer"):
        self.broker, self.name = broker, broker.name(word)
        new_producer(broker, self.name)
        self.id, self.epoch = new_producer(broker, self.name)

    def fields(self, **changes):
        own = {"transactional_id": self.name, "producer_id": self.id, "producer_epoch": self.epoch}
        return own | changes

    def impostors(self):
        return {
            "old epoch": self.fields(producer_epoch=self.epoch - 1),
            "future epoch": self.fields(producer_epoch=self.epoch + 5),
            "another producer id": self.fields(producer_id=self.id + 10**6),
            "unknown id": self.fields(transactional_id=self.broker.name("missing")),
            "empty id": self.fields(transactional_id=""),
        }

    def batch(self, sequence=0, epoch=None):
        producer = self.id, self.epoch if epoch is None else epoch
        return batch(b"a", producer=producer, sequence=sequence, transactional=True)

    def write(self, topic, sequence=0):
        self.broker.call("AddPartitionsToTxn", add_partitions(self.fields(), topic), 3)
        append(self.broker, topic, self.batch(sequence), transactional_id=self.name)

    def end(self, committed):
        reply = self.broker.call("EndTxn", self.fields(committed=committed), 3)
        assert reply.error_code == Error.NONE, reply
        self.wait_for_markers()

    def wait_for_markers(self):
        def complete():
            reply = self.broker.call("DescribeTransactions", {"transactional_ids": [self.name]})
            return not reply.transaction_states[0].transaction_state.startswith("Prepare")

        wait_until("the transaction's markers", complete)

    def describe(self, label):
        self.broker.ask(label, {"transactional_ids": [self.name]}, "DescribeTransactions")


def add_partitions(who, topic, partitions=(0,), verify_only=False):
    transaction = who | {"topics": [{"name": topic, "partitions": list(partitions)}]}
    old = {f"v3_and_below_{name}": value for name, value in transaction.items()}
    return old | {"transactions": [transaction | {"verify_only": verify_only}]}


@scenario("InitProducerId")
def initialising(broker):
    name = broker.name("producer")

    def init(label, transactional_id=name, timeout=60_000, producer=(-1, -1), differs=None):
        fields = {"transactional_id": transactional_id, "transaction_timeout_ms": timeout}
        fields |= {"producer_id": producer[0], "producer_epoch": producer[1]}
        return broker.ask(label, fields, differs=differs)

    idempotent = init("idempotent", None, timeout=-1).producer_id
    init("idempotent, again", None, producer=(idempotent, 0))
    init("empty id", "")
    init("no timeout", timeout=0)
    init("long timeout", timeout=10**9)
    producer_id = init("first").producer_id
    init("second")
    init("bumping its own epoch", producer=(producer_id, 1))
    init("retrying the bump", producer=(producer_id, 1))
    init("fenced", producer=(producer_id, 0))
    init("another producer id", producer=(idempotent, 2))
    init("an id without an epoch", producer=(producer_id, -1))
    init("an epoch of an unknown id", broker.name("other"), producer=(producer_id, 2))
    busy, topic = Producer(broker, "busy"), broker.topic()
    busy.write(topic)
    init("during a transaction", busy.name, differs={"waits-for-markers": "^(error|producer)_"})
    busy.wait_for_markers()
    broker.ask("aborted", fetch(broker, topic, isolation_level=1), "Fetch")


@scenario("AddPartitionsToTxn")
def adding_partitions(broker):
    producer, topic = Producer(broker), broker.topic(partitions=2)
    me = producer.fields()
    for label, who in producer.impostors().items():
        broker.ask(label, add_partitions(who, topic))
    broker.ask("one is unknown", add_partitions(me, topic, [0, 2]))
    broker.ask("unknown topic", add_partitions(me, broker.name("missing")))
    broker.ask("added", add_partitions(me, topic))
    broker.ask("again", add_partitions(me, topic))
    broker.ask("verified", add_partitions(me, topic, [0, 1], verify_only=True))
    producer.describe("the result")


@scenario("AddOffsetsToTxn")
def adding_offsets(broker):
    producer, group = Producer(broker), {"group_id": broker.name("group")}
    for label, who in producer.impostors().items():
        broker.ask(label, who | group)
    broker.ask("added", producer.fields(**group))
    producer.describe("the result")


@scenario("TxnOffsetCommit", alone=True)
def committing_offsets(broker):
    producer, topic, group = Producer(broker), broker.topic(), broker.name("group")

    def send(label, who=None, topics=None, **fields):
        request = {"group_id": group, "topics": topics or offsets(topic)} | fields
        request["generation_id_or_member_epoch"] = request.pop("generation_id", -1)
        broker.ask(label, (who or producer.fields()) | request)

    send("before AddOffsetsToTxn")
    broker.call("AddOffsetsToTxn", producer.fields(group_id=group), 3)
    for label, who in producer.impostors().items():
        send(label, who)
    send("committed")
    send("unknown partition", topics=offsets(topic, partition=1))
    send("unknown topic", topics=offsets(broker.name("missing")))
    send("long metadata", topics=offsets(topic, committed_metadata="x" * 4097))
    send("a generation of an unknown group", group_id=broker.name("missing"), generation_id=1)
    member = stable_member(broker, group, group_instance_id="one")
    send("as a member", **member)
    send("from outside")
    send("wrong generation", **member | {"generation_id": 9})
    send("unknown member", **member | {"member_id": "stranger"})
    send("fenced member", **member | {"member_id": "former", "group_instance_id": "one"})
    broker.ask("pending", offset_fetch(group, topic), "OffsetFetch")
    broker.ask("unstable", offset_fetch(group, topic, require_stable=True), "OffsetFetch")
    producer.end(committed=True)
    broker.ask("stable", offset_fetch(group, topic, require_stable=True), "OffsetFetch")


@scenario("EndTxn")
def ending(broker):
    topic = broker.topic()
    for word, committed in (("commit", True), ("abort", False)):
        idle, producer = Producer(broker, f"idle-{word}"), Producer(broker, word)
        broker.ask(f"{word} nothing", idle.fields(committed=committed))
        producer.write(topic)
        for label, who in producer.impostors().items():
            broker.ask(f"{word}, {label}", who | {"committed": committed})
        broker.ask(word, producer.fields(committed=committed))
        producer.wait_for_markers()
        broker.ask(f"{word} again", producer.fields(committed=committed))
        differs = None if committed else {"commit-after-abort": "^error_code$"}
        opposite = producer.fields(committed=not committed)
        broker.ask(f"{word}, then the opposite", opposite, differs=differs)
        producer.describe(f"after the {word}")
    broker.ask("the log", fetch(broker, topic, isolation_level=1), "Fetch")


@scenario("Produce", since=3, alone=True, differs={"refusal-has-no-offsets": "log_start_offset$"})
def transactional(broker):
    producer, topic = Producer(broker), broker.topic()

    def send(label, records, transactional_id=producer.name):
        request = produce(broker, topic, records, transactional_id=transactional_id)
        broker.ask(label, request, own_words=True)

    send("no transactional id", producer.batch(), None)
    send("unknown transactional id", producer.batch(), broker.name("missing"))
    send("old epoch", producer.batch(epoch=0))
    send("before AddPartitionsToTxn", producer.batch())
    broker.call("AddPartitionsToTxn", add_partitions(producer.fields(), topic), 3)
    # From v12 that batch added its own partition, and was accepted.
    next_sequence = 2 if broker.version >= 12 else 1
    send("added", producer.batch(next_sequence - 1))
    send(
        "outside the transaction",
        batch(b"a", producer=(producer.id, 1), sequence=next_sequence),
        None,
    )
    latest = list_offsets(topic, {"partition_index": 0, "timestamp": -1}, isolation_level=1)
    broker.ask("last stable offset", latest, "ListOffsets")
    broker.ask("open", fetch(broker, topic, isolation_level=1), "Fetch")
    producer.end(committed=False)
    send("late", producer.batch(next_sequence))


@scenario("WriteTxnMarkers")
def aborting_by_hand(broker):
    producer, topic = Producer(broker), broker.topic()
    producer.write(topic)

    def mark(label, epoch=producer.epoch, coordinator_epoch=5, name=topic, partitions=(0,)):
        marker = {
            "producer_id": producer.id,
            "producer_epoch": epoch,
            "coordinator_epoch": coordinator_epoch,
            "transaction_result": False,
            "topics": [{"name": name, "partition_indexes": list(partitions)}],
        }
        broker.ask(label, {"markers": [marker]})

    mark("old epoch", epoch=0)
    mark("unknown topic", name=broker.name("missing"))
    mark("one partition of two", partitions=(0, 1))
    mark("old coordinator", coordinator_epoch=4)
    broker.ask("no markers", {"markers": []})
    broker.ask("the log", fetch(broker, topic, isolation_level=1), "Fetch")


@scenario("DescribeProducers")
def producers_of_a_partition(broker):
    topic = broker.topic(partitions=2)
    append(broker, topic, batch(b"a", b"b", producer=new_producer(broker), sequence=0))
    done, busy = Producer(broker, "done"), Producer(broker, "busy")
    done.write(topic)
    done.end(committed=True)
    busy.write(topic)
    names = (topic, broker.name("missing"), "no spaces")
    broker.ask("all", {"topics": [{"name": it, "partition_indexes": [0, 1, 2]} for it in names]})


@scenario("DescribeTransactions")
def describing(broker):
    idle, busy = Producer(broker, "idle"), Producer(broker, "busy")
    busy.write(broker.topic())
    broker.ask("all", {"transactional_ids": [idle.name, busy.name, broker.name("missing"), ""]})


@scenario("ListTransactions")
def filters(broker):
    idle, busy = Producer(broker, "idle"), Producer(broker, "busy")
    busy.write(broker.topic())
    for label, fields in {
        "all": {},
        "by state": {"state_filters": ["Ongoing"]},
        "by an unknown state": {"state_filters": ["ongoing"]},
        "by producer": {"producer_id_filters": [idle.id]},
        "by duration": {"duration_filter": 10**9},
        "by pattern": {"transactional_id_pattern": ".*-bu.y"},
        "by part of the id": {"transactional_id_pattern": "busy"},
        "by an empty pattern": {"transactional_id_pattern": ""},
        "by a bad pattern": {"transactional_id_pattern": "("},
    }.items():
        broker.ask(label, fields, listing=True)
