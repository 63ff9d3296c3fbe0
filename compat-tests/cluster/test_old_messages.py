"""Klamm takes over logs that Kafka 3.9 wrote in message formats 0 and 1, and gives them back."""

import os

import pytest

from harness.broker import klamm_binary
from harness.cluster import Product
from harness.java import tool
from harness.process import run
from harness.wait import wait_until
from support.api import EARLIEST, LATEST, MAX_TIMESTAMP, Api, Error
from support.batches import batch, now_ms, records_in
from support.console import CONSOLE, Console
from support.groups import Group
from support.legacy import LEGACY_CODECS, magics_in, message_set
from support.rights import succeed
from support.takeover import become
from support.tools import NativeTools

pytestmark = pytest.mark.klamm_only("runs both products")

OFFSETS = "__consumer_offsets"
# Before protocol version 2.1, committed offsets and groups are stored in their old versions too.
OLD_KAFKA = {
    "inter.broker.protocol.version": "2.0",
    "log.message.format.version": "0.10.2",
    "offsets.topic.compression.codec": 1,
}
SETTINGS = {
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "log.cleaner.backoff.ms": 100,
    "log.retention.check.interval.ms": 100,
    "log.initial.task.delay.ms": 0,
    "log.retention.ms": -1,
}
FORMATS = {"format-0": "0.9.0", "format-1": "0.10.2"}
MIXED = "mixed"
HOUR_AGO = now_ms() - 3_600_000
# In each format and codec, twice over: three values of one key.
COUNT = 2 * len(LEGACY_CODECS) * 3


def value_at(offset):
    return b"%03d" % offset * 20


def write(api, topic, first=0):
    for index, codec in enumerate(LEGACY_CODECS * 2):
        offset = first + 3 * index
        values = map(value_at, range(offset, offset + 3))
        records = message_set(1, *values, codec=codec, key=codec.encode(), at=HOUR_AGO + offset)
        assert api.append(topic, records, version=2) == offset


def read(api, topic, version=11):
    """Each offset and value, as a consumer gets them."""
    found, offset = [], api.offset(topic, EARLIEST).offset
    while offset < api.offset(topic, LATEST).offset:
        reply = api.fetch(topic, offset, version=version)
        assert reply.error_code == Error.NONE, reply
        found += [(it.offset, it.value) for it in records_in(reply.records) if it.offset >= offset]
        assert found[-1][0] >= offset
        offset = found[-1][0] + 1
    return found


def written(offsets):
    return [(offset, value_at(offset)) for offset in offsets]


def configure(site, topic, **config):
    settings = ",".join(f"{key.replace('_', '.')}={value}" for key, value in config.items())
    target = "--bootstrap-server", site.cluster.bootstrap, "--topic", topic
    site.tools("kafka-configs", *target, "--alter", "--add-config", settings).ok()


def fill_as_kafka(site):
    """The format of `MIXED` goes from 1 to 2 and down to 0."""
    for topic, version in (FORMATS | {MIXED: "0.10.2"}).items():
        small = {"segment_bytes": 700, "index_interval_bytes": 100}
        site.create_topic([[1]], name=topic, message_format_version=version, **small)
        write(site.api, topic)
    for number, version in enumerate(("2.0", "0.9.0"), start=1):
        configure(site, MIXED, message_format_version=version)
        site.cluster.broker(1).restart()
        site.api.wait_for_leaders(MIXED, 1)
        write(site.api, MIXED, number * COUNT)
    group = Group(site.api, "old")
    assert group.commit("format-0", 5, metadata="note") == Error.NONE
    group.settle()
    assert set(magics_in(site.stored(1, "format-0"))) == {0}
    assert set(magics_in(site.stored(1, "format-1") + site.stored(1, OFFSETS))) == {1}
    assert set(magics_in(site.stored(1, MIXED))) == {0, 1, 2}


def check_consumers(site):
    api = site.api
    for version in (0, 3, 11):
        assert all(read(api, topic, version) == written(range(COUNT)) for topic in FORMATS)
        assert read(api, MIXED, version) == written(range(3 * COUNT))
    assert api.offset("format-1", HOUR_AGO + 10).offset == 10
    assert api.offset("format-1", MAX_TIMESTAMP).offset == COUNT - 1
    assert api.offset("format-0", HOUR_AGO).offset == -1
    group = Group(api, "old")
    committed = group.committed("format-0")
    assert (committed.committed_offset, committed.metadata) == (5, "note")
    assert len(group.describe().members) == 1


def check_tools(site):
    broker, values = site.cluster.broker(1), [value_at(it).decode() for it in range(3 * COUNT)]
    consume = "kafka-console-consumer", "--bootstrap-server", broker.address, "--topic", MIXED
    consume += "--partition", "0", "--offset", "earliest", "--max-messages", str(len(values))
    consume += "--formatter-property", "print.timestamp=true"
    printed = site.tools(*consume).ok()
    assert [line.split("\t")[1] for line in printed.splitlines()] == values
    assert printed == tool(*consume)

    segments = sorted(broker.partition_dir(MIXED, 0).glob("*.log"))
    dumped = run([klamm_binary(), "dump-log", "--records", *segments])
    assert [line.split('"')[3] for line in dumped.splitlines() if line[0] == "|"] == values

    messages, _ = Console(broker).scan(MIXED, "oldest", limit=len(values))
    assert [int(message["offset"]) for message in messages] == list(range(len(values)))


def check_replication(site):
    site.cluster.add_broker().start()
    for topic in (*FORMATS, MIXED):
        site.api.reassign(topic, [1, 2])
        site.wait_for_partition(topic, isr={1, 2})
        site.check_replicas_identical(topic)


def check_follower_drops_messages_that_its_leader_lacks(site):
    """No leader epoch tells the two logs apart."""
    topic, follower = "format-1", site.cluster.broker(2)
    site.stop(follower)
    with max(follower.partition_dir(topic, 0).glob("*.log")).open("ab") as segment:
        segment.write(COUNT.to_bytes(8) + message_set(1, b"never committed")[8:])
    site.api.wait_for_leaders(topic, 1)
    for offset in (COUNT, COUNT + 1):
        site.api.append(topic, batch(value_at(offset), key=b"new"))
    site.start(follower)
    site.check_replicas_identical(topic)


def check_compaction(site):
    """Returns the offsets that are left."""
    configure(site, MIXED, cleanup_policy="compact", min_cleanable_dirty_ratio=0, segment_ms=1)
    site.api.append(MIXED, batch(value_at(3 * COUNT), key=b"new"))
    left = [*range(3 * COUNT - 10, 3 * COUNT, 3), 3 * COUNT]
    wait_until("compaction", lambda: read(site.api, MIXED) == written(left))
    assert magics_in(site.stored(1, MIXED)) == [0, 0, 0, 0, 2]
    return left


@pytest.mark.parametrize("stop", ["terminate", pytest.param("kill", marks=pytest.mark.long)])
def test_old_logs_are_served_copied_compacted_and_expired(new_site, tmp_path, stop):
    site = new_site(1, SETTINGS, start=False, product=Product.KAFKA_3)
    site.tools, broker = NativeTools(tmp_path), site.cluster.broker(1)
    broker.settings |= OLD_KAFKA
    site.cluster.start()
    fill_as_kafka(site)
    getattr(broker, stop)()
    # Messages of format 0 have only the time of their file.
    oldest, second, *_ = sorted(broker.partition_dir("format-0", 0).glob("*.log"))
    os.utime(oldest, (0, 0))

    become(site, Product.KLAMM)
    broker.settings |= CONSOLE
    broker.start()
    for topic in (*FORMATS, MIXED):
        site.api.wait_for_leaders(topic, 1)
    check_consumers(site)
    check_tools(site)
    check_replication(site)
    check_follower_drops_messages_that_its_leader_lacks(site)
    left = check_compaction(site)
    configure(site, "format-0", retention_ms=3_600_000)
    start = int(second.stem)
    wait_until("retention", lambda: site.api.offset("format-0", EARLIEST).offset == start)
    assert not any("damaged at" in each.output() for each in site.cluster.brokers)

    for each in reversed(site.cluster.brokers):
        each.terminate()
    become(site, Product.KAFKA_3)
    site.start(broker)
    api = Api(broker.address)
    api.wait_for_leaders(MIXED, 1)
    assert read(api, MIXED) == written(left)


def test_a_follower_copies_a_log_that_starts_with_old_messages_inside_an_epoch(new_site):
    """A format that was lowered leaves such a log, once its first batch is deleted."""
    site = new_site(2, SETTINGS | {"replica.fetch.max.bytes": 1000})
    topic, leader = site.create_topic([[1]]), site.cluster.broker(1)
    for _ in range(2):
        site.stop(leader)
        site.start(leader)
    site.api.wait_for_leaders(topic, 1)
    site.api.append(topic, batch(b"first"))
    leader.kill()
    with max(leader.partition_dir(topic, 0).glob("*.log")).open("ab") as segment:
        for offset in range(1, 6):
            segment.write(offset.to_bytes(8) + message_set(1, bytes(900))[8:])
    site.start(leader)
    site.api.wait_for_leaders(topic, 1)
    assert site.api.append(topic, batch(b"last")) == 6
    deletion = {"topics": [{"name": topic, "partitions": [{"offset": 1}]}], "timeout_ms": 60_000}
    succeed(site.api, "DeleteRecords", 2, deletion)

    site.api.reassign(topic, [1, 2])

    site.wait_for_partition(topic, isr={1, 2})
    assert magics_in(site.stored(2, topic)) == [1, 1, 1, 1, 1, 2]
