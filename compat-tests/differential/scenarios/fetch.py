"""Reading a partition: Fetch, ListOffsets, OffsetForLeaderEpoch, and DeleteRecords."""

from differential.requests import append, batch, delete_records, fetch, list_offsets, position
from differential.script import LONG_AGO, scenario


def filled(broker, partitions=1):
    """A topic whose first partition holds offsets 0-1, 2-3 and 4-5, a second apart."""
    topic = broker.topic(partitions=partitions)
    append(broker, topic, *(batch(b"a", b"b", at=LONG_AGO + 1000 * n) for n in range(3)))
    return topic


@scenario("Fetch", since=4)
def positions_and_limits(broker):
    topic = filled(broker, partitions=2)
    append(broker, topic, batch(b"other"), partition=1)

    def read(label, *positions, differs=None, **fields):
        broker.ask(label, fetch(broker, topic, *positions, **fields), differs=differs)

    for offset in (0, 3, 6, 7, -1):
        read(f"from {offset}", position(offset))
    both = position(), position(partition=1)
    read("two partitions", *both)
    read("the first batch exceeds max_bytes", *both, max_bytes=1)
    read("max_bytes is zero", *both, max_bytes=0)
    read("room for one batch and a half", position(partition_max_bytes=120))
    read("no room in the partition", position(partition_max_bytes=0))
    read("read_committed", isolation_level=1)
    read("read_committed at the end", position(6), isolation_level=1)
    read("read_committed past the end", position(7), isolation_level=1)
    read("waits in vain", position(6), max_wait_ms=10)
    read("an error ends the wait", position(6), position(9, partition=1), max_wait_ms=10**6)
    read("unknown partition", position(), position(partition=2))
    read("negative partition", position(partition=-1))
    read("a partition twice", position(0), position(4))
    read("current epoch", position(current_leader_epoch=0))
    read("future epoch", position(current_leader_epoch=1))
    read("same history", position(4, last_fetched_epoch=0))
    read("diverged", position(9, last_fetched_epoch=0))
    read("history from the future", position(4, last_fetched_epoch=3))
    read("from a rack", rack_id="elsewhere")
    read("a broker that is no replica", replica_id=7, replica_state={"replica_id": 7})
    read("no topics", topics=[])
    broker.ask("unknown topic", fetch(broker, broker.name("missing")))
    broker.call("DeleteRecords", delete_records(topic, 3))
    read("before the start", position(2))
    read("from the start", position(3))


@scenario("Fetch")
def zstd(broker):
    topic = broker.topic(config={"compression.type": "zstd"})
    append(broker, topic, batch(b"a" * 100))
    broker.ask("a zstd topic", fetch(broker, topic))


@scenario("Fetch", since=7)
def sessions(broker):
    topic = filled(broker, partitions=2)
    both = position(6), position(partition=1)
    session = broker.ask("open", fetch(broker, topic, *both, session_epoch=0)).session_id

    def carry_on(label, epoch, *positions, **fields):
        request = fetch(broker, topic, *positions, session_id=session, session_epoch=epoch)
        broker.ask(label, request | ({} if positions else {"topics": []}) | fields)

    carry_on("nothing new", 1)
    append(broker, topic, batch(b"new"), partition=1)
    carry_on("one partition grew", 2)
    carry_on("moved on", 3, position(1, partition=1))
    carry_on("wrong epoch", 9)
    carry_on("an unknown partition joins", 4, position(partition=5))
    forgotten = [{"topic": topic, "topic_id": broker.id_of(topic), "partitions": [1, 5]}]
    append(broker, topic, batch(b"unseen"), partition=1)
    carry_on("forgotten", 5, forgotten_topics_data=forgotten)
    carry_on("close", -1, position(4))
    carry_on("closed", 6)
    broker.ask("opened empty", fetch(broker, topic, session_epoch=0, topics=[]))


@scenario("ListOffsets", since=1)
def offsets_by_time_and_by_name(broker):
    topic = filled(broker, partitions=2)

    def find(label, timestamp, partition=0, epoch=-1, name=topic, **fields):
        wanted = {"partition_index": partition, "timestamp": timestamp}
        broker.ask(label, list_offsets(name, wanted | {"current_leader_epoch": epoch}, **fields))

    for timestamp in (*range(-7, 1), LONG_AGO + 1, LONG_AGO + 1500, LONG_AGO + 9000):
        find(f"at {timestamp}", timestamp)
        find(f"empty, at {timestamp}", timestamp, partition=1)
    find("read_committed", -1, isolation_level=1)
    find("as a debugger", -1, replica_id=-2)
    find("future epoch", -1, epoch=1)
    find("unknown partition", -1, partition=2)
    find("unknown topic", -1, name=broker.name("missing"))
    latest = {"partition_index": 0, "timestamp": -1}
    broker.ask("a partition twice", list_offsets(topic, latest, latest))
    broker.ask("no partitions", list_offsets(topic))
    broker.call("DeleteRecords", delete_records(topic, 3))
    for timestamp in (-2, 0):
        find(f"trimmed, at {timestamp}", timestamp)


@scenario("OffsetForLeaderEpoch")
def ends_of_epochs(broker):
    topic = filled(broker, partitions=2)

    def find(label, epoch, partition=0, current=-1, name=topic):
        wanted = {"partition": partition, "leader_epoch": epoch, "current_leader_epoch": current}
        broker.ask(label, {"replica_id": -1, "topics": [{"topic": name, "partitions": [wanted]}]})

    for epoch in (-1, 0, 1):
        find(f"epoch {epoch}", epoch)
        find(f"empty, epoch {epoch}", epoch, partition=1)
    find("future current epoch", 0, current=1)
    find("unknown partition", 0, partition=2)
    find("unknown topic", 0, name=broker.name("missing"))


@scenario("DeleteRecords")
def trimming(broker):
    topic = filled(broker)
    for label, offset in {"some": 3, "fewer": 1, "too many": 7, "negative": -2, "all": -1}.items():
        broker.ask(label, delete_records(topic, offset))
    broker.ask("what is left", fetch(broker, topic, position(6)), "Fetch")
    broker.ask("unknown partition", delete_records(topic, 0, partition=1))
    broker.ask("unknown topic", delete_records(broker.name("missing"), 0))
    broker.ask("internal topic", delete_records("__consumer_offsets", 0))
    compacted = broker.topic("compacted", config={"cleanup.policy": "compact"})
    broker.ask("compacted topic", delete_records(compacted, 0))
