"""A message from before Kafka 0.11 behind newer ones is named in an error, and nothing is lost."""

import pytest
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from harness.wait import wait_until
from support.api import Error
from support.batches import batch
from support.startup import refusal

pytestmark = pytest.mark.klamm_only("Kafka serves these messages")

TOPIC = "mixed"
BATCH = batch(b"new", key=b"key")


def old_message(offset, size):
    def build(value):
        builder = LegacyRecordBatchBuilder(magic=1, compression_type=0, batch_size=2**20)
        builder.append(offset, timestamp=1, key=b"key", value=value)
        return bytes(builder.build())

    return build(bytes(size - len(build(b""))))


class MixedLog:
    """Ten records on broker 1, of which the second is old. Start-up reads only the ends."""

    def __init__(self, site):
        self.site, self.broker = site, site.cluster.broker(1)
        site.create_topic([[1]], name=TOPIC, index_interval_bytes=1)
        for _ in range(10):
            site.api.append(TOPIC, BATCH)
        self.segment = self.broker.partition_dir(TOPIC, 0) / f"{0:020}.log"
        self.broker.terminate()
        with self.segment.open("r+b") as file:
            file.seek(len(BATCH))
            file.write(old_message(1, len(BATCH)))
        self.content = self.segment.read_bytes()
        self.complaint = f'"{self.segment}" holds messages in a format from before Kafka 0.11'
        site.start(self.broker)
        site.api.wait_for_leaders(TOPIC, 1)

    def check_named_and_whole(self):
        wait_until("the segment to be named", lambda: self.complaint in self.broker.output())
        assert self.segment.read_bytes() == self.content


@pytest.fixture
def log(new_site):
    return MixedLog(new_site(2, {"log.cleaner.backoff.ms": 100}))


def test_a_fetch_of_it_fails(log):
    assert log.site.on(1).fetch(TOPIC, 1).error_code == Error.KAFKA_STORAGE_ERROR
    log.check_named_and_whole()


def test_a_new_follower_stops_before_it_and_stays_out_of_sync(log):
    log.site.api.reassign(TOPIC, [2])

    log.check_named_and_whole()
    assert log.site.stored(2, TOPIC) == log.content[: len(BATCH)]
    assert log.site.api.partitions(TOPIC)[0].isr_nodes == [1]


def test_compaction_stops_at_it(log):
    with log.site.tree() as tree:
        tree.configure(TOPIC, {"cleanup.policy": "compact", "segment.bytes": "800"})

    def has_rolled():
        log.site.on(1).append(TOPIC, BATCH)
        return len(list(log.segment.parent.glob("*.log"))) > 1

    wait_until("a second segment", has_rolled)
    wait_until("the segment to be named", lambda: log.complaint in log.broker.output())
    assert log.segment.read_bytes().startswith(log.content)


def test_recovery_does_not_take_it_for_a_torn_write(log):
    log.broker.terminate()
    for name in (".kafka_cleanshutdown", "recovery-point-offset-checkpoint"):
        (log.broker.log_dirs[0] / name).unlink()

    assert log.complaint in refusal(log.broker)
    assert log.segment.read_bytes() == log.content
