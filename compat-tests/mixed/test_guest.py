"""What a guest refuses, and how it and Kafka get over each other's troubles."""

import shutil

import pytest
from kafka.protocol.metadata import ApiVersionsRequest

from differential.messages import build
from harness.broker import Kafka3, Klamm
from harness.wait import wait_until
from support.api import EARLIEST, Error
from support.batches import batch
from support.rights import succeed
from support.site import SESSION
from support.takeover import files

pytestmark = [pytest.mark.klamm_only("runs both products"), pytest.mark.long]

CONTROL_KEYS = {4, 5, 6}
NOT_CONTROLLER = 41
# The last that Kafka 2.8 has.
PRODUCE = 9


@pytest.fixture(params=["3.9", "2.8"])
def pair(request, new_kafka):
    """Broker 1 is Kafka, and broker 2 is its guest, with two log directories."""
    site = new_kafka(2, request.param, log_dirs=2)
    site.release = request.param
    site.kafka, site.guest = site.cluster.brokers
    site.guest.become(Klamm)
    site.guest.settings[SESSION] = 6000
    # Kafka's controller waits this long for a watch that it has lost. No test may outlast that.
    site.kafka.settings["zookeeper.connection.timeout.ms"] = 600_000
    site.cluster.zookeeper.start()
    site.kafka.start()
    site.guest.start()
    site.wait_whole()
    return site


def append(site, topic, value):
    site.api.wait_for_leaders(topic, 1)
    return site.on(site.leader(topic).id).append(topic, batch(value), version=PRODUCE)


def advertised(api):
    return {each.api_key for each in api.call(ApiVersionsRequest[0]()).api_keys}


def test_a_guest_refuses_what_kafka_would_miss_or_could_not_read(pair):
    guest, topic = pair.on(2), pair.create_topic([[2, 1]])
    with pair.tree() as tree:
        wait_until("Kafka's release to be noted", lambda: tree.exists("/klamm/oldest-kafka"))
        noted = tree.read("/klamm/oldest-kafka")
    assert "{major}.{minor}".format(**noted) == pair.release

    def create_with(key, value):
        reply = guest.request_topic("new", config={key: value}, validate_only=True)
        return reply.error_code == Error.NONE or reply.error_message

    assert "lacks max.decompressed" in create_with("max.decompressed.message.bytes", 9)
    level = create_with("compression.zstd.level", 5)
    assert level is True if pair.release == "3.9" else "Kafka 2.8, which lacks" in level
    move = {"name": topic, "partitions": [{"partition_index": 0, "replicas": [1]}]}
    reply = guest.call(build("AlterPartitionReassignments", 0, {"topics": [move]}))
    assert reply.error_code == NOT_CONTROLLER
    election = {"topic_partitions": [{"topic": topic, "partitions": [0]}]}
    (result,) = guest.call(build("ElectLeaders", 2, election)).replica_election_results
    assert result.partition_result[0].error_code == NOT_CONTROLLER

    assert advertised(guest) >= CONTROL_KEYS
    pair.stop(pair.kafka)
    assert not advertised(guest) & CONTROL_KEYS


def test_a_follower_that_is_behind_the_leaders_start_begins_again_there(pair):
    for leader, follower in ((pair.kafka, pair.guest), (pair.guest, pair.kafka)):
        topic = pair.create_topic([[leader.id, follower.id]])
        append(pair, topic, b"old")
        pair.stop(follower)
        offsets = [append(pair, topic, b"new") for _ in range(3)]
        deletion = {"name": topic, "partitions": [{"offset": offsets[-1]}]}
        succeed(
            pair.on(leader.id), "DeleteRecords", 2, {"topics": [deletion], "timeout_ms": 60_000}
        )

        pair.start(follower)

        pair.wait_whole(topic)
        pair.api.reassign(topic, [follower.id])
        pair.wait_for_partition(topic, leader=follower.id, replicas=[follower.id])
        pair.api.wait_for_leaders(topic, 1)
        assert pair.on(follower.id).offset(topic, EARLIEST, version=6).offset == offsets[-1]
        assert append(pair, topic, b"next") == offsets[-1] + 1


def test_a_topic_that_is_deleted_while_kafka_is_away_goes_once_kafka_is_back(pair):
    topic = pair.create_topic([[1, 2]])
    append(pair, topic, b"old")
    pair.kill(pair.kafka)
    pair.wait_for_controller()
    deletion = build("DeleteTopics", 5, {"topic_names": [topic], "timeout_ms": 1000})
    pair.on(2).call(deletion)
    wait_until("the guest's log to go", lambda: not pair.guest.partition_dir(topic, 0))

    pair.start(pair.kafka)

    pair.wait_whole()
    with pair.tree() as tree:
        wait_until("the request to go", lambda: not tree.exists(f"/admin/delete_topics/{topic}"))
        wait_until("the tombstone to go", lambda: not tree.client.get_children("/klamm/deleted"))
    assert not pair.kafka.partition_dir(topic, 0)
    pair.create_topic([[2, 1]], name=topic)
    assert append(pair, topic, b"new") == 0
    pair.check_replicas_identical(topic)


def test_kafka_that_was_paused_through_a_takeover_controls_again_at_once(pair):
    pair.kafka.pause()
    with pair.tree() as tree:
        wait_until("Klamm to take over", lambda: not tree.exists("/feature"))
        pair.kafka.resume()
        wait_until("Kafka's znode to be back", lambda: tree.exists("/feature"))

    pair.wait_for_controller()
    assert append(pair, pair.create_topic([[1, 2]]), b"served") == 0


def test_a_guest_that_has_lost_its_disks_copies_everything_again(pair):
    topic = pair.create_topic([[2, 1]])
    append(pair, topic, b"kept")

    pair.guest.kill()
    pair.guest.wipe()
    pair.guest.start()

    pair.check_replicas_identical(topic)
    assert [it.value for it in pair.on(pair.leader(topic).id).read_all(topic)] == [b"kept"]


def test_kafka_moves_leadership_off_a_guests_failed_directory(pair):
    topic = pair.create_topic([[2, 1]])
    append(pair, topic, b"before")
    directory = pair.guest.partition_dir(topic, 0).parent
    away = directory.with_name("away")

    directory.rename(away)
    directory.touch()

    pair.wait_for_partition(topic, leader=1, isr={1})
    wait_until("Kafka to know", lambda: pair.on(1).partitions(topic)[0].offline_replicas == [2])
    append(pair, topic, b"after")
    directory.unlink()
    shutil.move(away, directory)
    pair.check_replicas_identical(topic)


def test_a_cluster_that_cannot_be_joined_is_refused_by_name_and_nothing_is_written(new_kafka):
    site = new_kafka(2, settings={"inter.broker.protocol.version": "2.7"})
    site.cluster.start()
    topic, broker = site.create_topic([[1, 2]]), site.cluster.broker(2)
    site.stop(broker)
    broker.become(Klamm)
    usual, broker.settings[SESSION] = broker.settings[SESSION], 4000
    before = files(broker)

    broker.launch()

    assert broker.wait() != 0
    message = broker.output().splitlines()[-1]
    assert "inter.broker.protocol.version" in message and f"have no id: {topic}" in message
    assert {path: it for path, it in files(broker).items() if path.name != ".lock"} == before
    with site.tree() as tree:
        assert not tree.exists("/klamm")
    broker.become(Kafka3)
    broker.settings[SESSION] = usual
    site.start(broker)
    site.wait_in_sync(topic)


@pytest.mark.long
def test_an_old_protocol_in_the_file_of_another_broker_is_refused(new_kafka):
    site = new_kafka(2)
    old, new = site.cluster.brokers
    old.settings["inter.broker.protocol.version"] = "2.7"
    new.become(Klamm)
    new.settings[SESSION] = 4000
    site.cluster.zookeeper.start()
    old.start()

    new.launch()

    assert new.wait() != 0
    assert "broker 1 has an inter.broker.protocol.version below 2.8" in new.output()


def test_a_guest_names_a_returning_kafka_broker_only_once_that_knows_the_topics(pair):
    topic = pair.create_topic([[1]])
    pair.stop(pair.kafka)
    pair.wait_for_controller()

    pair.kafka.launch()

    wait_until("the guest to name it", lambda: len(pair.on(2).cluster().brokers) == 2)
    assert pair.on(1).partitions(topic)
