import pytest
from kafka.protocol.consumer import OffsetForLeaderEpochRequest

from support.api import EARLIEST, LATEST, MAX_TIMESTAMP, Error
from support.batches import batch, now_ms
from support.versions import every_version

START = now_ms() - 60_000


def fill(api, topic, codec="none"):
    """Offsets 0 to 5, at these times from START: 10 30 20 | 50 40 | 45."""
    for times in [(10, 30, 20), (50, 40), (45,)]:
        values = [b"v" * 200] * len(times)
        api.append(topic, batch(*values, timestamps=[START + t for t in times], codec=codec))


@every_version("ListOffsets")
def test_earliest_latest_and_time_lookups(api, topic, version):
    fill(api, topic)

    def lookup(timestamp):
        found = api.offset(topic, timestamp, version=version)
        assert found.error_code == Error.NONE
        return found.offset, found.timestamp

    assert lookup(EARLIEST) == (0, -1)
    assert lookup(LATEST) == (6, -1)
    assert lookup(START + 30) == (1, START + 30)
    if version >= 7:
        assert lookup(MAX_TIMESTAMP) == (3, START + 50)


@pytest.mark.parametrize("codec", ["none", "gzip", "zstd"])
def test_time_lookup_finds_the_first_record_at_or_after_the_time(api, topic, codec):
    fill(api, topic, codec)

    found = [api.offset(topic, START + time).offset for time in [0, 10, 11, 20, 31, 45, 50]]

    assert found == [0, 0, 1, 1, 3, 3, 3]


@pytest.mark.parametrize("is_empty", [True, False])
def test_time_lookup_past_the_end_gives_minus_one_for_offset_time_and_epoch(api, topic, is_empty):
    if not is_empty:
        fill(api, topic)

    found = api.offset(topic, START + 51)

    assert found.error_code == Error.NONE
    assert (found.offset, found.timestamp, found.leader_epoch) == (-1, -1, -1)


@every_version("OffsetForLeaderEpoch")
def test_end_of_a_leader_epoch(api, topic, version):
    fill(api, topic)
    current = api.partitions(topic)[0].leader_epoch

    def end_of(epoch):
        entry = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
        wanted = [entry.OffsetForLeaderPartition(partition=0, leader_epoch=epoch)]
        topics = [entry(topic=topic, partitions=wanted)]
        response = api.call(OffsetForLeaderEpochRequest[version](replica_id=-1, topics=topics))
        found = response.topics[0].partitions[0]
        return found.error_code, found.leader_epoch, found.end_offset

    assert end_of(current) == (Error.NONE, current, 6)
    # An unknown epoch is -1, not 0, or the Java consumer sees a truncation.
    assert end_of(current + 5) == (Error.NONE, -1, -1)
