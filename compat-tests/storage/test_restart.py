"""What one broker has acknowledged is there after it restarts."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.wait import wait_until
from support.api import Api, Error
from support.batches import batch
from support.groups import Group
from support.load import Load


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(log_dirs=2)
    cluster.start()
    return cluster


def test_kill_9_under_load_loses_and_duplicates_nothing(cluster):
    (broker,) = cluster.brokers
    # Short segments, so that recovery meets sealed ones and their snapshots too.
    topic = Api(broker.address).create_topic(3, config={"segment.ms": 500})

    with Load(cluster, topic, 3) as load:
        for _ in range(3):
            load.wait_for_progress()
            broker.kill()
            broker.start()
        load.wait_for_progress()
        load.verify()


def test_last_acknowledged_record_and_commit_survive_kill_9(cluster):
    """No client retries here, so nothing can cover for a loss."""
    (broker,) = cluster.brokers
    api = Api(broker.address)
    topic, group = api.create_topic(), Group(api)
    done = []

    def write_until_killed():
        with contextlib.suppress(OSError):
            for n in range(10_000):
                assert api.append(topic, batch(b"%d" % n)) == n
                assert group.commit(topic, n) == Error.NONE
                done.append(n)

    with ThreadPoolExecutor(1) as threads:
        writer = threads.submit(write_until_killed)
        wait_until("some writes", lambda: len(done) > 200 or writer.done())
        broker.kill()
        writer.result()
    broker.start()
    api.wait_for_leaders(topic, 1)

    stored = [int(record.value) for record in api.read_all(topic)]
    assert stored in (done, [*done, len(done)])
    assert Group(api, group.name).committed(topic).committed_offset in (done[-1], len(done))


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_identity_producer_state_and_groups_survive(cluster, stop):
    (broker,) = cluster.brokers
    api = Api(broker.address)
    topic, producer, group = api.create_topic(), api.new_producer(), Group(api)
    sent = [batch(b"a", b"b", producer=producer, sequence=2 * n) for n in range(3)]
    offsets = [api.append(topic, each) for each in sent]
    member = group.settle()
    identity = api.cluster().cluster_id, api.topic(topic).topic_id

    getattr(broker, stop)()
    broker.start()
    api.wait_for_leaders(topic, 1)

    # ksqlDB refuses a cluster whose id changes.
    assert (api.cluster().cluster_id, api.topic(topic).topic_id) == identity
    assert api.append(topic, sent[-1]) == offsets[-1]
    assert api.append(topic, batch(b"c", producer=producer, sequence=6)) == 6
    assert api.new_producer()[0] != producer[0]
    assert Group(api, group.name).heartbeat(member) == Error.NONE


@pytest.mark.klamm_only("the JVM reports the signal in its exit status")
def test_sigterm_exits_with_success(cluster):
    (broker,) = cluster.brokers
    Api(broker.address).create_topic()

    assert broker.terminate() == 0
    assert all((directory / ".kafka_cleanshutdown").exists() for directory in broker.log_dirs)


def test_torn_write_is_cut_off_and_lost_indexes_are_rebuilt(cluster):
    (broker,) = cluster.brokers
    api = Api(broker.address)
    topic = api.create_topic(config={"index.interval.bytes": 100})
    values = [b"%0200d" % n for n in range(20)]
    for value in values:
        api.append(topic, batch(value))
    broker.kill()

    (segment,) = broker.partition_dir(topic, 0).glob("*.log")
    segment.write_bytes(segment.read_bytes() + batch(b"torn" * 50)[:-20])
    segment.with_suffix(".index").unlink(missing_ok=True)
    segment.with_suffix(".timeindex").write_bytes(b"garbage")
    broker.start()
    api.wait_for_leaders(topic, 1)

    assert api.append(topic, batch(b"next")) == 20
    assert [record.value for record in api.read_all(topic)] == [*values, b"next"]
