"""A log directory that fails takes only its own partitions offline."""

from support.api import Error
from support.batches import batch

MIB = 2**20


def split_by_directory(site, broker):
    """Two topics that `broker` leads: one in its first log directory, one in its second."""
    topics = [site.create_topic([[broker.id, 1]], segment_bytes=MIB) for _ in range(2)]
    spared = [topic for topic in topics if (broker.log_dirs[1] / f"{topic}-0").is_dir()]
    assert len(spared) == 1, "new partitions are spread over the directories"
    topics.remove(spared[0])
    return topics[0], spared[0]


def check_only_the_doomed_topic_moves(site, broker, doomed, spared):
    acknowledged = []
    for n in range(200):
        value = bytes([n]) * 600_000
        result = site.on(broker.id).produce(doomed, batch(value))
        if result.error_code != Error.NONE:
            break
        acknowledged.append(value)
    assert result.error_code == Error.KAFKA_STORAGE_ERROR

    site.wait_for_partition(doomed, leader=1, isr={1})
    site.api.wait_for_leaders(doomed, 1)
    assert [record.value for record in site.on(1).read_all(doomed)] == acknowledged
    site.on(1).append(doomed, batch(b"moved on"))
    site.wait_everywhere(
        "the replica to be listed as offline",
        lambda api: api.partitions(doomed)[0].offline_replicas == [broker.id],
    )
    site.wait_for_partition(spared, leader=broker.id, isr={1, broker.id})
    site.on(broker.id).append(spared, batch(b"unharmed"))


def test_failed_directory_and_its_return(new_site):
    site = new_site(2, log_dirs=2)
    broker = site.cluster.broker(2)
    doomed, spared = split_by_directory(site, broker)
    # With a file in the directory's place, not even root can create the next segment.
    failed = broker.log_dirs[0]
    unplugged = failed.rename(broker.home / "unplugged")
    failed.touch()

    check_only_the_doomed_topic_moves(site, broker, doomed, spared)

    site.stop(broker)
    failed.unlink()
    unplugged.rename(failed)
    site.start(broker)
    site.check_replicas_identical(doomed, spared)
