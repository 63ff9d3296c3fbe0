"""The settings that decide whether a topic, an offset or a producer's state exists."""

import pytest
from kafka.protocol.metadata import MetadataRequest

from harness.wait import wait_until
from support.api import Api, Error, unique
from support.batches import batch
from support.groups import Group
from support.transactions import Transactional

SMALL = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1}


@pytest.fixture
def broker_with(new_cluster):
    def start(settings):
        cluster = new_cluster(settings=SMALL | settings)
        cluster.start()
        return Api(cluster.bootstrap)

    return start


def test_no_topic_is_deleted_while_deletion_is_off(broker_with):
    api = broker_with({"delete.topic.enable": False})
    topic = api.create_topic()
    api.append(topic, batch(b"kept"))

    assert api.delete_topic(topic).error_code == Error.TOPIC_DELETION_DISABLED
    assert [record.value for record in api.read_all(topic)] == [b"kept"]


def test_asking_creates_no_topic_while_auto_creation_is_off(broker_with):
    api = broker_with({"auto.create.topics.enable": False})
    wanted = [MetadataRequest.MetadataRequestTopic(name=unique("compat"))]

    (topic,) = api.call(MetadataRequest[12](topics=wanted, allow_auto_topic_creation=True)).topics

    assert topic.error_code == Error.UNKNOWN_TOPIC_OR_PARTITION
    assert api.request_topic(topic.name).error_code == Error.NONE


def test_an_unused_transactional_id_expires_and_one_in_a_transaction_does_not(broker_with):
    api = broker_with(
        {
            "transactional.id.expiration.ms": 2000,
            "transaction.remove.expired.transaction.cleanup.interval.ms": 100,
        }
    )
    topic, busy = api.create_topic(), Transactional(api, timeout_ms=600_000)
    busy.write(topic, b"open")
    unused = Transactional(api)

    wait_until("expiry", lambda: unused.describe().error_code == Error.TRANSACTIONAL_ID_NOT_FOUND)

    assert busy.describe().transaction_state == "Ongoing"


def test_a_partition_forgets_a_producer_only_after_its_expiration(broker_with):
    often = {"producer.id.expiration.check.interval.ms": 100}
    patient, forgetful = broker_with(often), broker_with(often | {"producer.id.expiration.ms": 500})
    records = batch(b"once", producer=(1234, 0), sequence=0)
    for api in patient, forgetful:
        assert api.append(api.create_topic(name="topic"), records) == 0

    wait_until("the retry to be taken for new", lambda: forgetful.append("topic", records) > 0)

    assert patient.append("topic", records) == 0


@pytest.mark.parametrize(
    ("verifies", "error"), [(True, Error.TRANSACTION_ABORTABLE), (False, Error.NONE)]
)
def test_a_write_outside_a_transaction_is_refused_only_with_verification(
    broker_with, verifies, error
):
    api = broker_with({"transaction.partition.verification.enable": verifies})

    assert Transactional(api).produce(api.create_topic(), b"never added") == error


@pytest.mark.long
def test_offsets_of_an_empty_group_expire_after_their_retention(broker_with):
    """It takes the shortest retention, which is a minute."""
    often = {"offsets.retention.check.interval.ms": 500}
    patient, forgetful = broker_with(often), broker_with(often | {"offsets.retention.minutes": 1})
    groups = [Group(patient), Group(forgetful)]
    for group in groups:
        assert group.commit(group.api.create_topic(name="topic"), 7) == Error.NONE

    wait_until("expiry", lambda: groups[1].committed("topic").committed_offset == -1)

    assert groups[0].committed("topic").committed_offset == 7
