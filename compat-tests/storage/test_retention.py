import pytest

from harness.wait import wait_until
from support.api import EARLIEST, LATEST, Api, Error
from support.batches import batch, now_ms, values_in

MIB = 2**20
HOUR = 3_600_000


@pytest.fixture(scope="module")
def broker(new_shared_cluster):
    prompt = {"log.retention.check.interval.ms": 200, "log.initial.task.delay.ms": 0}
    cluster = new_shared_cluster(settings=prompt | {"log.segment.delete.delay.ms": 0})
    cluster.start()
    return cluster.brokers[0]


@pytest.fixture
def api(broker):
    return Api(broker.address)


def fill_segments(api, topic, timestamps):
    """One record to a segment, as two do not fit."""
    for timestamp in timestamps:
        api.append(topic, batch(bytes(600_000), timestamps=[timestamp]))


def wait_for_start(api, topic, offset):
    wait_until("retention", lambda: api.offset(topic, EARLIEST).offset >= offset)
    assert api.offset(topic, EARLIEST).offset == offset


def test_oldest_segments_go_when_the_log_is_too_large(api, broker):
    topic = api.create_topic(config={"segment.bytes": MIB, "retention.bytes": MIB})
    fill_segments(api, topic, [now_ms()] * 5)

    wait_for_start(api, topic, 3)

    assert api.fetch(topic, 2).error_code == Error.OFFSET_OUT_OF_RANGE
    assert api.fetch(topic, 3).log_start_offset == 3
    directory = broker.partition_dir(topic, 0)
    wait_until("the files to go", lambda: len(list(directory.glob("*.log*"))) == 2)


def test_segments_go_when_their_records_are_too_old(api):
    topic = api.create_topic(config={"segment.bytes": MIB, "retention.ms": HOUR})
    now = now_ms()
    fill_segments(api, topic, [now - 3 * HOUR, now - 2 * HOUR, now, now - 2 * HOUR, now])

    wait_for_start(api, topic, 2)

    assert api.offset(topic, 0).offset == 2


def test_wholly_expired_log_keeps_its_end_offset(api):
    topic = api.create_topic(config={"retention.ms": HOUR})
    api.append(topic, batch(b"a", b"b", timestamps=[now_ms() - 2 * HOUR] * 2))

    wait_for_start(api, topic, 2)

    assert api.offset(topic, LATEST).offset == 2
    assert api.append(topic, batch(b"c")) == 2
    assert values_in(api.fetch(topic, 2).records) == [b"c"]
