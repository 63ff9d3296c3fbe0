"""Kafka 3.9 starts beside Klamm's journal, and Klamm never replays it over what Kafka wrote."""

import os

import pytest

from harness.cluster import Product
from support.batches import batch
from support.disks import cut_power
from support.ledger import Ledger
from support.site import SESSION, SESSION_MS
from support.takeover import JOURNAL, STATE, become

pytestmark = pytest.mark.klamm_only("runs both products")

KAFKA, KLAMM = Product.KAFKA_3, Product.KLAMM
SETTINGS = {"transaction.state.log.num.partitions": 1}


def start(site, product):
    site.wait_until_none_is_registered()
    become(site, product)
    (broker,) = site.cluster.brokers
    broker.settings[SESSION] = SESSION_MS[product]
    broker.start()


def klamms_files(broker, directory="*"):
    """Kafka deletes files with this ending as it loads a directory."""
    return list(broker.log_dirs[0].glob(f"{directory}/*.deleted"))


def check_journal_is_left(broker):
    assert any(file.stat().st_size for file in klamms_files(broker, JOURNAL)), "there is no journal"


def stop_klamm_cleanly(broker):
    assert broker.terminate() == 0
    assert not (broker.log_dirs[0] / JOURNAL).exists()


def served(site, topics):
    for topic in topics:
        site.api.wait_for_leaders(topic, 1)
    return {topic: [record.value for record in site.api.read_all(topic)] for topic in topics}


def keep_first_batches(broker, topic, count):
    """Shortens the only segment as a power cut might."""
    (segment,) = broker.partition_dir(topic, 0).glob("*.log")
    data, end = segment.read_bytes(), 0
    for _ in range(count):
        # A batch begins with its offset, in eight bytes, and the length of the rest, in four.
        end += 12 + int.from_bytes(data[end + 8 : end + 12])
    os.truncate(segment, end)


@pytest.mark.parametrize("stop_kafka", ["terminate", pytest.param("kill", marks=pytest.mark.long)])
def test_kafka_serves_a_killed_klamms_records_and_no_replay_follows(new_site, stop_kafka):
    site = new_site(1, SETTINGS)
    (broker,) = site.cluster.brokers
    topics = [site.create_topic([[1]], name=name) for name in ("whole", "shortened", "rewritten")]
    values = [b"klamm-%d" % number for number in range(10)]
    for topic in topics:
        for value in values:
            site.api.append(topic, batch(value))
    broker.kill()
    check_journal_is_left(broker)
    assert klamms_files(broker, STATE)
    # Both stay shorter than the journal's copy, so a replay would have batches to append.
    for topic in ("shortened", "rewritten"):
        keep_first_batches(broker, topic, 4)
    expected = {"whole": values.copy(), "shortened": values[:4], "rewritten": values[:4]}

    start(site, KAFKA)

    assert served(site, topics) == expected
    assert not klamms_files(broker)

    for topic in ("whole", "rewritten"):
        # As long as Klamm's values, so that the batches end at the same positions.
        for value in (b"kafka-0", b"kafka-1"):
            site.api.append(topic, batch(value))
            expected[topic].append(value)
    getattr(broker, stop_kafka)()
    left_by_kafka = {topic: site.stored(broker.id, topic) for topic in topics}

    start(site, KLAMM)

    assert served(site, topics) == expected
    stop_klamm_cleanly(broker)
    assert {topic: site.stored(broker.id, topic) for topic in topics} == left_by_kafka


@pytest.mark.long
def test_kafka_serves_everything_after_a_power_cut_and_one_run_of_klamm(new_site, new_disks):
    site = new_site(1, SETTINGS, start=False)
    (broker,) = site.cluster.brokers
    disks = new_disks(site.cluster)
    site.cluster.start()
    # Kafka 3.9 has only the classic protocol.
    ledger = Ledger(site, transactions_v2=False)
    with ledger.writing():
        ledger.write_to_a_new_topic()
        cut_power(*disks)
    check_journal_is_left(broker)

    broker.start()
    stop_klamm_cleanly(broker)
    start(site, KAFKA)

    audit = ledger.audit()
    assert audit.is_clean, audit
