"""The commands of docs/kraft-volumes.md, on the volumes of real Kafka."""

import pytest

from harness.java import KAFKA_4
from support.batches import batch
from support.kraft import CLUSTER_ID, KraftSite
from support.manual import path_with_tools
from support.operations import klamm
from support.runbooks import Runbook
from support.takeover import files

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]

PAGE = "kraft-volumes.md"


def run_kafka_and_leave_a_record(site, broker):
    site.start_kafka()
    site.create_topic([[broker.id]], name="orders")
    site.api.wait_for_leaders("orders", 1)
    site.on(broker.id).append("orders", batch(b"kept"))
    site.stop_all(is_killed=True)
    site.become_klamm()
    broker.prepare()


def check_imported(site):
    site.api.wait_for_leaders("orders", 1)
    assert site.api.cluster().cluster_id == CLUSTER_ID
    assert [record.value for record in site.api.read_all("orders")] == [b"kept"]


def test_one_node_is_checked_and_imported(new_cluster):
    site = KraftSite(new_cluster, KAFKA_4)
    (broker,) = site.cluster.brokers
    run_kafka_and_leave_a_record(site, broker)
    move, before = Runbook("One node", PAGE, broker.home), files(broker)

    move.follow(2)
    assert files(broker) == before
    move.serve(3, broker)

    broker.wait_ready()
    assert f'Node 1 of the KRaft cluster "{CLUSTER_ID}" is now Klamm\'s' in broker.output()
    check_imported(site)


def test_the_last_voter_of_three_imports_alone(new_cluster, zookeeper):
    site = KraftSite(new_cluster, KAFKA_4, brokers=3, zookeeper=zookeeper)
    survivor = site.cluster.broker(3)
    run_kafka_and_leave_a_record(site, survivor)

    Runbook("Several nodes", PAGE, survivor.home).follow(0)

    survivor.start()
    check_imported(site)


def test_formatting_creates_a_user_before_the_first_start(new_cluster, tmp_path):
    (broker,) = new_cluster().brokers
    broker.prepare()
    path = path_with_tools(tmp_path / "bin")

    Runbook("`kafka-storage`", PAGE, broker.home, PATH=path).serve(0, broker)

    broker.wait_ready()
    users = klamm(broker.address, "configs", "--describe", "--entity-type", "users").ok()
    assert "admin" in users and "SCRAM-SHA-512" in users
