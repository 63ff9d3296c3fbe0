import pytest

from harness.wait import wait_until
from support.api import LATEST, Api
from support.batches import CODECS, batch, batches_in, now_ms, values_in

HOUR = 3_600_000
EAGER = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0, "segment.ms": HOUR}


@pytest.fixture(scope="module")
def broker(new_shared_cluster):
    cluster = new_shared_cluster(settings={"log.cleaner.backoff.ms": 100})
    cluster.start()
    return cluster.brokers[0]


@pytest.fixture
def api(broker):
    return Api(broker.address)


def write(api, topic, key, *values, hours_ago, **options):
    """A record more than an hour newer than its segment's first rolls the segment."""
    times = [now_ms() - hours_ago * HOUR] * len(values)
    api.append(topic, batch(*values, key=key, timestamps=times, **options))


def values(api, topic):
    found, offset, end = [], 0, api.offset(topic, LATEST).offset
    while offset < end:
        records = api.fetch(topic, offset).records
        found += values_in(records)
        offset = batches_in(records)[-1].last_offset + 1
    return found


def test_each_key_keeps_its_last_value_in_every_codec_across_a_kill(api, broker):
    topic = api.create_topic(config=EAGER)
    for codec in CODECS:
        write(api, topic, codec.encode(), b"first", hours_ago=4, codec=codec)
        write(api, topic, codec.encode(), b"second", codec.encode(), hours_ago=4, codec=codec)
    write(api, topic, b"active", b"old", b"new", hours_ago=0)
    expected = [codec.encode() for codec in CODECS] + [b"old", b"new"]

    wait_until("compaction", lambda: values(api, topic) == expected)

    broker.kill()
    broker.start()
    api.wait_for_leaders(topic, 1)
    assert values(api, topic) == expected


def test_a_tombstone_goes_after_the_value_that_it_deleted(api):
    topic = api.create_topic(config=EAGER | {"delete.retention.ms": 0})
    write(api, topic, b"deleted", b"value", None, hours_ago=6)
    write(api, topic, b"kept", b"a", hours_ago=4)
    wait_until("the value to go", lambda: b"value" not in values(api, topic))

    write(api, topic, b"active", b"b", hours_ago=0)

    wait_until("the tombstone to go", lambda: values(api, topic) == [b"a", b"b"])


def test_records_younger_than_the_minimum_lag_are_not_compacted(api):
    topic = api.create_topic(config=EAGER | {"min.compaction.lag.ms": 7 * HOUR})
    for hours_ago in (12, 10, 6, 4, 0):
        write(api, topic, b"key", b"%d" % hours_ago, hours_ago=hours_ago)

    wait_until("compaction", lambda: b"12" not in values(api, topic))

    assert values(api, topic) == [b"10", b"6", b"4", b"0"]


def test_the_maximum_lag_compacts_a_log_that_is_not_dirty_enough(api):
    reluctant = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 1}
    left = api.create_topic(config=reluctant)
    topic = api.create_topic(config=reluctant | {"max.compaction.lag.ms": HOUR})
    for each in (left, topic):
        write(api, each, b"key", b"old", b"new", hours_ago=3)

    wait_until("compaction", lambda: values(api, topic) == [b"new"])

    assert values(api, left) == [b"old", b"new"]


def test_a_segment_rolls_at_its_age(api, broker):
    topics = api.create_topic(), api.create_topic(config={"segment.ms": HOUR})
    for topic in topics:
        for hours_ago in (4, 2, 0):
            write(api, topic, None, b"value", hours_ago=hours_ago)

    segments = [len(list(broker.partition_dir(topic, 0).glob("*.log"))) for topic in topics]

    assert segments == [1, 3]
