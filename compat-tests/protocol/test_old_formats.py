"""Consumers and producers from before Kafka 0.11. The differential test has their error codes."""

import random
import re
import zlib
from pathlib import Path

import pytest

from harness.wire import Connection
from support.api import Api, Error, fetch_request, fetch_topic
from support.batches import CODECS, batch, records_in, values_in
from support.legacy import KINDS, LEGACY_CODECS, gzipped, magics_in, message, message_set
from support.transactions import Transactional

pytestmark = pytest.mark.klamm_only("Kafka 4 has dropped these versions")

MIB = 2**20
# Longer than any test waits: a reply proves that something woke the fetch.
FOREVER = 1_000_000
old_fetches = pytest.mark.parametrize("version", range(4))


def fetched(api, topic, offsets, version, max_bytes=MIB):
    wanted = fetch_topic(topic, offsets, partition_max_bytes=max_bytes)
    partitions = api.call(fetch_request(wanted, version=version)).responses[0].partitions
    assert not any(partition.error_code for partition in partitions)
    return [bytes(partition.records) for partition in partitions]


@pytest.mark.parametrize(("magic", "codec"), KINDS)
def test_every_consumer_reads_what_an_old_producer_sends(api, topic, magic, codec):
    values = [b"%d" % number * 100 for number in range(50)]
    for part in (values[:20], values[20:]):
        api.append(topic, message_set(magic, *part, codec=codec), version=magic + 1)

    for version, stored_as in ((0, 0), (1, 0), (2, 1), (3, 1), (4, 2)):
        (records,) = fetched(api, topic, {0: 0}, version)
        assert set(magics_in(records)) == {stored_as}
        assert [(it.offset, it.value) for it in records_in(records)] == list(enumerate(values))


@old_fetches
def test_a_consumer_is_taken_past_markers(api, version):
    topic = api.create_topic(2, config={"segment.bytes": 100})
    transaction = Transactional(api)
    transaction.write(topic, b"before")
    for _ in range(3):
        assert (transaction.end(True), transaction.add(topic)) == (Error.NONE, [Error.NONE])
    api.append(topic, batch(b"after"))
    api.append(topic, batch(b"busy"), partition=1)

    first, second = fetched(api, topic, {0: 1, 1: 0}, version)

    assert (values_in(first), values_in(second)) == ([b"after"], [b"busy"])


@old_fetches
def test_a_fetch_of_only_a_marker_waits_for_a_record(api, topic, version):
    transaction = Transactional(api)
    transaction.write(topic, b"before")
    assert transaction.end(True) == Error.NONE
    request = fetch_request(fetch_topic(topic, {0: 1}), version=version, max_wait_ms=FOREVER)

    with Connection(api.address) as consumer:
        consumer.send(request)
        assert fetched(api, topic, {0: 1}, version) == [b""]
        api.append(topic, batch(b"after"))
        assert values_in(consumer.receive(request).responses[0].partitions[0].records) == [b"after"]


@old_fetches
def test_a_message_that_is_too_large_is_cut_short_before_version_3(api, topic, version):
    api.append(topic, batch(b"small", b"a" * 1000))

    assert values_in(*fetched(api, topic, {0: 0}, version, max_bytes=100)) == [b"small"]
    (records,) = fetched(api, topic, {0: 1}, version, max_bytes=100)
    assert values_in(records) == [b"a" * 1000] if version == 3 else len(records) == 100


@pytest.mark.parametrize("codec", LEGACY_CODECS)
def test_replies_stay_small_and_no_partition_starves(api, codec):
    topic, value = api.create_topic(8), random.Random(1).randbytes(900_000)
    for partition in range(8):
        api.append(topic, batch(value, codec=codec), partition=partition)

    served = set()
    for _ in range(100):
        replies = fetched(api, topic, dict.fromkeys(range(8), 0), version=2)
        assert sum(map(len, replies)) < 3 * MIB
        served |= {index for index, records in enumerate(replies) if values_in(records) == [value]}
        if len(served) == 8:
            break
    assert len(served) == 8


def test_bombs_are_refused_in_little_memory(new_cluster):
    cluster = new_cluster()
    cluster.start()
    api = Api(cluster.bootstrap)
    topic = api.create_topic()
    megabyte = message(1, bytes(MIB))
    member = zlib.compress(megabyte, wbits=31)
    endless = zlib.compress(megabyte[:8] + b"\x7f\xff\xff\xff", wbits=31)

    def bomb(value):
        return message(1, value, attributes=CODECS["gzip"])

    for records, refusal in (
        (bomb(member * 900), Error.MESSAGE_TOO_LARGE),
        # Its length is above the largest max.decompressed.message.bytes.
        (bomb(endless + member * 900), Error.INVALID_RECORD),
        (gzipped(1, gzipped(1, bomb(member * 9000))), Error.INVALID_RECORD),
    ):
        assert api.produce(topic, records, version=2).error_code == refusal

    status = Path(f"/proc/{cluster.brokers[0].pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) < 100 * 1024
    assert api.append(topic, bomb(member), version=2) == 0
