"""A cluster goes from the latest release to this build one broker at a time, and loses nothing."""

import pytest

from harness.wait import wait_until
from releases.listed import latest_binary
from support.api import Api, Error
from support.load import Load
from support.site import SESSION, SETTINGS, Site
from support.transactions import Transactional, committed_values

pytestmark = [pytest.mark.long, pytest.mark.klamm_only("the releases are Klamm's")]

INTERNAL = "__consumer_offsets", "__transaction_state"


def commit(site, topic, value):
    site.api.wait_for_leaders(topic, 1)
    transaction = Transactional(Api(site.leader(topic).address))
    transaction.write(topic, value)
    assert transaction.end(True) == Error.NONE


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("controller_goes", ["first", "last"])
def test_a_rolling_upgrade_under_load_loses_nothing(new_cluster, controller_goes):
    release = latest_binary()
    settings = {SESSION: 4000, "min.insync.replicas": 2, "transaction.state.log.num.partitions": 3}
    site = Site(new_cluster(3, settings=SETTINGS | settings))
    for broker in site.cluster.brokers:
        broker.command = lambda broker=broker: [release, "serve", broker.settings_file]
    site.cluster.start()
    topic, ledger = site.create_topic(), site.create_topic([[1, 2, 3]])
    committed, waiting = [b"before"], list(site.cluster.brokers)
    commit(site, ledger, committed[-1])

    with Load(site.cluster, topic, partitions=3) as load:
        while waiting:
            load.wait_for_progress()
            controller = site.controller()
            waiting.sort(key=lambda each: (each is controller) == (controller_goes == "first"))
            broker = waiting.pop()
            site.stop(broker)
            load.wait_for_progress()
            del broker.command
            site.start(broker)
            site.cluster.wait_ready()
            site.wait_in_sync(topic, ledger, *INTERNAL)
            # Each mix of old and new brokers also creates a topic and commits a transaction.
            site.wait_in_sync(site.create_topic())
            committed.append(broker.name.encode())
            commit(site, ledger, committed[-1])
        load.wait_for_progress()
        assert load.verify() > 0

    site.check_replicas_identical(topic, ledger)
    leader = Api(site.leader(ledger).address)
    wait_until("every commit", lambda: committed_values(leader, ledger) == committed)
