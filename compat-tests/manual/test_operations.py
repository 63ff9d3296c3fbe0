"""The jobs of docs/operations.md, with its commands as they are written."""

import re
from collections import Counter

import pytest

from harness.wait import wait_until
from support.api import BROKER_RESOURCE
from support.batches import batch
from support.console import CONSOLE, console_url
from support.runbooks import Runbook
from support.site import SPREAD

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]

REPLACING = "Replacing a dead broker"


@pytest.fixture
def site(new_site):
    """Three brokers, with a record in each partition of `orders`."""
    site = new_site(3, CONSOLE | {"min.insync.replicas": 2})
    site.create_topic(SPREAD * 2, name="orders")
    site.api.wait_for_leaders("orders", 6)
    for index in range(6):
        leader = site.on(site.leader("orders", index).id)
        leader.append("orders", batch(b"kept"), partition=index)
    return site


def job(site, heading, **variables):
    bootstrap = ",".join(broker.address for broker in site.cluster.serving())
    return Runbook(heading, "operations.md", BOOTSTRAP=bootstrap, **variables)


def replica_counts(site, topic="orders"):
    return Counter(id for state in site.api.partitions(topic) for id in state.replica_nodes)


def wait_for_replicas_on(site, ids, topic="orders"):
    wait_until(f"replicas on {ids}", lambda: set(replica_counts(site, topic)) == ids)


def check_nothing_is_lost(site):
    site.check_replicas_identical("orders")
    for state in site.api.partitions("orders"):
        assert b"kept" in site.stored(state.leader_id, "orders", state.partition_index)


def test_a_broker_is_added_and_another_is_removed(site):
    site.cluster.add_broker()
    site.cluster.start()
    adding = job(site, "Adding brokers")

    assert re.search(r"^4 ", adding.follow(2), re.M)
    assert 4 not in replica_counts(site)
    adding.follow(3)
    wait_until("even counts", lambda: sorted(replica_counts(site).values()) == [4, 4, 5, 5])

    removing = job(site, "Removing a broker", BROKER=3)
    removing.follow(1)
    wait_for_replicas_on(site, {1, 2, 4})
    assert "Broker 3 can be stopped." in removing.follow(2)
    assert removing.run(3).returncode == 1
    site.stop(site.cluster.broker(3))
    assert "no longer registered" in removing.follow(3)
    check_nothing_is_lost(site)


def test_automatic_balancing_is_turned_on_for_every_broker(site):
    job(site, "Balancing automatically").follow(0)

    def is_on(broker):
        settings = site.on(broker.id).configs(BROKER_RESOURCE, str(broker.id))
        return settings["klamm.balance.auto"].value == "true"

    wait_until("the setting", lambda: all(map(is_on, site.cluster.brokers)))


def lose_broker_3(site):
    """Steps 1 and 2 of a replacement."""
    dead = site.cluster.broker(3)
    site.kill(dead)
    dead.wipe()
    for index in range(6):
        site.wait_for_partition("orders", index, isr={1, 2})
    replacing = job(site, REPLACING)
    assert re.search(r"orders.*Replicas: 3,1,2\s+Isr: (1,2|2,1)\s", replacing.follow(1))
    assert replacing.follow(2) == ""
    return dead


def start_replacement(site, broker):
    """Steps 3 to 5."""
    broker.log.write_text("")
    broker.prepare()
    job(site, REPLACING, directory=broker.home).serve(4, broker)
    assert job(site, REPLACING, HTTP=console_url(broker)).follow(5).endswith("ready\n")
    wait_until("the log line", lambda: f"is serving as broker {broker.id}" in broker.output())


def test_a_dead_broker_is_replaced_under_its_id(site):
    start_replacement(site, lose_broker_3(site))

    wait_until("no missing replica", lambda: job(site, REPLACING).follow(1) == "")
    check_nothing_is_lost(site)


def test_a_dead_broker_is_replaced_under_a_new_id(site):
    lose_broker_3(site)
    start_replacement(site, site.cluster.add_broker())
    replacing = job(site, "With a new broker id", BROKER=3)

    replacing.follow(2)
    assert "no longer registered" in replacing.follow(3)
    replacing.follow(4)

    wait_for_replicas_on(site, {1, 2, 4})
    check_nothing_is_lost(site)
    preferred = Counter(state.replica_nodes[0] for state in site.api.partitions("orders"))
    assert preferred == {1: 2, 2: 2, 4: 2}


def test_every_broker_is_restarted_with_the_controller_last(site):
    rolling = job(site, "Restarting or upgrading every broker")
    controller = site.controller()
    assert rolling.follow(0, HTTP=console_url(controller)).split()[1] == str(controller.id)

    for broker in sorted(site.cluster.brokers, key=lambda broker: broker is controller):
        assert f"Broker {broker.id} can be stopped." in rolling.follow(1, BROKER=broker.id)
        assert broker.terminate() == 0
        broker.log.write_text("")
        broker.launch()
        assert rolling.follow(3, HTTP=console_url(broker)).endswith("ready\n")

    check_nothing_is_lost(site)


def test_a_replication_factor_is_raised_and_the_topics_history_is_shown(site):
    topic = site.create_topic([[1]])

    job(site, "Changing a replication factor", TOPIC=topic).follow(0)

    wait_for_replicas_on(site, {1, 2, 3}, topic)
    history = job(site, "Finding out what happened", TOPIC=topic)
    wait_until("the topic's events", lambda: topic in history.follow(0))
    assert "orders" not in history.follow(0)
