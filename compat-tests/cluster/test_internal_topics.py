"""No change to an internal topic loses groups their offsets, or transactional ids their state."""

import pytest

from harness.wait import wait_until
from support.api import EARLIEST, TOPIC_RESOURCE, Error
from support.batches import batch
from support.copies import OFFSETS, TRANSACTIONS
from support.groups import Group
from support.tools import NativeTools
from support.transactions import Transactional

pytestmark = pytest.mark.klamm_only("Kafka allows these changes, and loses the offsets")

# With more than three partitions, most of these would hash to another.
GROUPS = "defg"


@pytest.fixture
def site(new_site):
    """One broker, whose groups have each committed an offset."""
    site = new_site(1, {"transaction.state.log.num.partitions": 3})
    site.create_topic([[1]], name="read")
    for name in GROUPS:
        assert Group(site.api, name).commit("read", 7) == Error.NONE
    Transactional(site.api)
    return site


def check_unchanged(site):
    assert [len(site.api.partitions(topic)) for topic in (OFFSETS, TRANSACTIONS)] == [3, 3]
    for name in GROUPS:
        assert Group(site.api, name).committed("read").committed_offset == 7


def test_requests_and_tools_can_neither_add_partitions_nor_delete(site, tmp_path):
    native = NativeTools(tmp_path)
    for topic in OFFSETS, TRANSACTIONS:
        assert site.api.add_partitions(topic, 7).error_code == Error.INVALID_TOPIC
        assert site.api.delete_topic(topic).error_code == Error.INVALID_TOPIC
        direct = ["--zookeeper", site.cluster.zookeeper_connect, "--topic", topic]
        assert native("kafka-topics", *direct, "--alter", "--partitions", 7).status == 1
        assert native("kafka-topics", *direct, "--delete").status == 1

    check_unchanged(site)


def test_partitions_that_are_written_to_zookeeper_are_removed(site):
    with site.tree() as tree:
        tree.assign(OFFSETS, [[1]] * 7)
        path = f"/brokers/topics/{OFFSETS}"
        wait_until("the controller to undo it", lambda: len(tree.read(path)["partitions"]) == 3)

    check_unchanged(site)


def test_another_number_of_partitions_in_the_settings_changes_nothing(site):
    (broker,) = site.cluster.brokers
    broker.settings["offsets.topic.num.partitions"] = 7
    broker.settings["transaction.state.log.num.partitions"] = 7

    broker.restart()

    check_unchanged(site)


def test_an_internal_topic_is_compacted_whoever_creates_or_alters_it(new_site, tmp_path):
    site, native = new_site(1), NativeTools(tmp_path)

    def policy():
        return site.api.configs(TOPIC_RESOURCE, OFFSETS)["cleanup.policy"].value

    def alter(*change):
        target = ["--bootstrap-server", site.api.address, "--topic", OFFSETS]
        return native("kafka-configs", *target, "--alter", *change).status

    refused = site.api.request_topic(OFFSETS, config={"cleanup.policy": "delete"})
    assert refused.error_code == Error.INVALID_CONFIG
    site.api.create_topic(name=OFFSETS)
    assert policy() == "compact"

    assert alter("--add-config", "cleanup.policy=[compact,delete]") == 1
    assert alter("--delete-config", "cleanup.policy") == 0
    assert policy() == "compact"

    with site.tree() as tree:
        tree.configure(OFFSETS, {"segment.ms": "12345"})
    wait_until(
        "the new settings",
        lambda: site.api.configs(TOPIC_RESOURCE, OFFSETS)["segment.ms"].value == "12345",
    )
    assert policy() == "compact"


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_retention_deletes_nothing_from_an_internal_topic_whatever_is_stored(site, policy):
    (broker,) = site.cluster.brokers
    site.api.append("read", batch(b"expires"))
    broker.terminate()
    with site.tree() as tree:
        for topic in OFFSETS, TRANSACTIONS, "read":
            tree.configure(topic, {"cleanup.policy": policy, "retention.ms": "1"})
    broker.settings |= {"log.retention.check.interval.ms": 100, "log.initial.task.delay.ms": 0}
    site.start(broker)

    # A second round of retention begins only once the first has been through every log.
    site.api.wait_for_leaders("read", 1)
    wait_until("one round", lambda: site.api.offset("read", EARLIEST).offset == 1)
    site.api.append("read", batch(b"expires", key=b"key"))
    wait_until("another", lambda: site.api.offset("read", EARLIEST).offset == 2)
    broker.restart()

    check_unchanged(site)
    for topic in OFFSETS, TRANSACTIONS:
        assert site.api.configs(TOPIC_RESOURCE, topic)["cleanup.policy"].value == "compact"
