"""Three brokers, replication 3 and min ISR 2 lose nothing, whatever happens to them under load."""

import random
import time

import pytest

from harness.wait import wait_until
from support.load import Load
from support.site import SESSION

OFFSETS = "__consumer_offsets"


def kill_and_start(site, load, broker):
    site.kill(broker)
    load.wait_for_progress()
    site.start(broker)


def kill_leader(site, load):
    kill_and_start(site, load, site.leader(load.topic))


def kill_controller(site, load):
    kill_and_start(site, load, site.controller())


def kill_coordinator(site, load):
    kill_and_start(site, load, site.coordinator(load.group))


def restart_before_anyone_notices(site, load):
    broker = site.leader(load.topic)
    broker.kill()
    site.start(broker)


def pause_past_its_session(site, load, broker):
    broker.pause()
    site.wait_until_missed(broker)
    load.wait_for_progress()
    broker.resume()


def pause_controller(site, load):
    pause_past_its_session(site, load, site.controller())


def pause_coordinator(site, load):
    pause_past_its_session(site, load, site.coordinator(load.group))


def pause_all(site, load):
    for broker in site.cluster.brokers:
        broker.pause()
    with site.tree() as tree:
        wait_until("every session to expire", lambda: not tree.client.get_children("/brokers/ids"))
    for broker in site.cluster.brokers:
        broker.resume()

    def registered_again():
        assert all(site.on(broker.id).cluster().brokers for broker in site.cluster.brokers)
        with site.tree() as tree:
            return len(tree.client.get_children("/brokers/ids")) == 3

    wait_until("every broker to register again", registered_again)


def wipe_leader(site, load):
    broker = site.leader(load.topic)
    site.kill(broker)
    broker.wipe()
    site.start(broker)


def kill_all(site, load):
    for broker in site.cluster.brokers:
        broker.pause()
    for broker in site.cluster.brokers:
        broker.kill()
    site.start(*site.cluster.brokers)


def rolling_restart(site, load):
    for broker in site.cluster.brokers:
        broker.terminate()
        load.wait_for_progress()
        site.start(broker)
        site.cluster.wait_ready()
        site.wait_in_sync(load.topic, OFFSETS)


def restart_zookeeper(site, load):
    site.cluster.zookeeper.restart()


def lose_zookeeper_for_longer_than_a_session(site, load):
    site.cluster.zookeeper.kill()
    deadline = time.monotonic() + 2 * site.cluster.brokers[0].settings[SESSION] / 1000
    while time.monotonic() < deadline:
        load.wait_for_progress()
    site.cluster.zookeeper.start()


def survive(site, faults):
    topic = site.create_topic(min_insync_replicas=2)
    with Load(site.cluster, topic, 3) as load:
        load.wait_for_progress()
        for fault in faults:
            print(fault.__name__)
            fault(site, load)
            site.cluster.wait_ready()
            load.wait_for_progress()
            site.wait_in_sync(topic, OFFSETS)
        load.verify()
    site.check_replicas_identical(topic, OFFSETS)


BROKER_FAULTS = {
    "kill-each-role": [kill_leader, kill_controller, kill_coordinator],
    "fast-restart": [restart_before_anyone_notices],
    "pause": [pause_controller, pause_coordinator],
    "pause-all": [pause_all, kill_coordinator],
    "wipe": [wipe_leader],
    "kill-all": [kill_all],
    "rolling-restart": [rolling_restart],
}
ZOOKEEPER_FAULTS = [restart_zookeeper, lose_zookeeper_for_longer_than_a_session]


@pytest.mark.parametrize("faults", BROKER_FAULTS.values(), ids=BROKER_FAULTS)
def test_broker_faults(site, faults):
    survive(site, faults)


@pytest.mark.parametrize("fault", ZOOKEEPER_FAULTS)
def test_zookeeper_faults(new_site, fault):
    # The failover afterwards shows that the brokers' watches work again.
    survive(new_site(zookeeper=True), [fault, kill_leader])


def test_zookeeper_outage_costs_no_broker_its_registration(new_site):
    # The session also has to cover ZooKeeper's start, whose clock runs before it serves.
    site = new_site(zookeeper=True, settings={SESSION: 12_000})
    topic = site.create_topic()

    def registrations():
        with site.tree() as tree:
            return [tree.client.exists(f"/brokers/ids/{n}").czxid for n in [1, 2, 3]]

    before = registrations()
    with Load(site.cluster, topic, 3) as load:
        load.wait_for_progress()
        lose_zookeeper_for_longer_than_a_session(site, load)
    # Needs every broker back in touch with ZooKeeper.
    site.wait_in_sync(site.create_topic())

    assert registrations() == before


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("seed", range(4))
def test_every_fault_in_a_random_order(new_site, seed):
    faults = [fault for group in [*BROKER_FAULTS.values(), ZOOKEEPER_FAULTS] for fault in group] * 2
    random.Random(seed).shuffle(faults)
    survive(new_site(zookeeper=True), faults)
