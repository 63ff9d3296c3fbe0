"""A disk that fills refuses produces, and nothing else."""

import pytest

from harness.java import tool
from harness.wait import wait_until
from support.api import EARLIEST, Error
from support.batches import batch, values_in
from support.damage import console_dirs, delete_records, described_dirs
from support.groups import Group
from support.metrics import Scrape

pytestmark = [
    pytest.mark.klamm_only("Kafka takes a full directory offline"),
    pytest.mark.parametrize("count", [1, 3]),
]

MIB = 2**20
VALUE = b"v" * 300_000


@pytest.fixture
def small(new_brokers, new_disks, count):
    site = new_brokers(count)
    site.disks = new_disks(site.cluster, size=96 * MIB)
    site.cluster.start()
    site.replicas = [[broker.id for broker in site.cluster.brokers]]
    return site


def fill_with_records(api, topic):
    for _ in range(1000):
        if (code := api.produce(topic, batch(VALUE)).error_code) != Error.NONE:
            return code
    raise AssertionError("the disk takes more than its size")


def wait_until_writable(site, topic):
    def is_taken():
        leader = site.api.partitions(topic)[0].leader_id
        return leader > 0 and site.on(leader).produce(topic, batch(b"a")).error_code == Error.NONE

    wait_until("a produce", is_taken)


def test_produces_are_refused_in_time_and_resume_after_retention(small):
    topic, doomed = (small.create_topic(small.replicas, segment_bytes=MIB) for _ in range(2))
    leader, api = small.leader(topic), small.on(1)
    group = Group(api)

    assert fill_with_records(api, topic) == Error.KAFKA_STORAGE_ERROR

    assert all(disk.free_bytes > MIB for disk in small.disks)
    assert "is full" in leader.output()
    assert Scrape(leader).one("klamm_log_dir_full") == 1
    assert [each["state"] for each in console_dirs(leader, leader)] == ["full"]
    assert [each.error_code for each in described_dirs(leader)] == [Error.NONE]
    assert values_in(api.fetch(topic).records)[0] == VALUE
    assert group.commit(topic, 1) == Error.NONE
    assert api.delete_topic(doomed).error_code == Error.NONE
    delete_records(api, topic, 1)
    assert api.produce(topic, batch(b"a")).error_code == Error.KAFKA_STORAGE_ERROR

    change = ["--alter", "--topic", topic, "--add-config", f"retention.bytes={4 * MIB}"]
    tool("kafka-configs", "--bootstrap-server", leader.address, *change)

    wait_until_writable(small, topic)
    assert api.offset(topic, EARLIEST).offset > 1
    assert "takes produces again" in leader.output()
    assert all(broker.running for broker in small.cluster.brokers)


def test_brokers_serve_and_start_on_disks_that_another_program_has_filled(small):
    topic, doomed = (small.create_topic(small.replicas, segment_bytes=MIB) for _ in range(2))
    for _ in range(60):
        small.on(1).append(doomed, batch(VALUE))
    small.on(1).append(topic, batch(b"kept"))
    group = Group(small.api)

    for disk in small.disks:
        disk.wait_for_ballast()
        disk.fill()
    wait_until("a commit", lambda: Group(small.api, group.name).commit(topic, 1) == Error.NONE)
    for disk in small.disks:
        assert disk.broker.running
        disk.broker.kill()
        disk.fill()
        assert disk.free_bytes == 0
    small.cluster.start()

    small.api.wait_for_leaders(topic, 1)
    leader = small.on(small.leader(topic).id)
    assert values_in(leader.fetch(topic).records) == [b"kept"]
    assert Group(small.api, group.name).committed(topic).committed_offset == 1
    assert leader.produce(topic, batch(b"a")).error_code == Error.KAFKA_STORAGE_ERROR
    assert small.api.delete_topic(doomed).error_code == Error.NONE
    wait_until_writable(small, topic)
