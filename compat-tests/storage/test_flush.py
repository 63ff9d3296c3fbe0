"""`flush.messages` and `flush.ms` sync a log, which moves its recovery point."""

import pytest

from harness.wait import wait_until
from support.api import Api
from support.batches import batch

pytestmark = pytest.mark.klamm_only("Kafka applies flush.ms only if its scheduler is set to run")


def recovery_points(broker):
    checkpoint = broker.log_dirs[0] / "recovery-point-offset-checkpoint"
    rows = checkpoint.read_text().splitlines()[2:] if checkpoint.exists() else []
    return {topic: int(offset) for topic, _, offset in map(str.split, rows)}


@pytest.mark.parametrize("setting", [{"flush.messages": 2}, {"flush.ms": 100}], ids=str)
def test_a_topic_on_the_page_cache_is_synced_at_its_flush_limit(new_cluster, setting):
    often = {"log.flush.offset.checkpoint.interval.ms": 100, "log.initial.task.delay.ms": 0}
    cluster = new_cluster(settings=often)
    cluster.start()
    api, (broker,) = Api(cluster.bootstrap), cluster.brokers
    plain = api.create_topic(config={"flush.messages": 1000})
    synced = api.create_topic(config=setting)

    for topic in (plain, synced):
        api.append(topic, batch(b"a", b"b"))

    wait_until("the sync", lambda: recovery_points(broker).get(synced) == 2)
    assert recovery_points(broker).get(plain, 0) == 0
