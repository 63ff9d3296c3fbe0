"""A group of the consumer protocol outlives its coordinator."""

import pytest

from support.consumer_protocol import CLIENTS, SETTINGS, describe
from support.drivers import check_owners_receive


@pytest.fixture
def site(new_site):
    return new_site(settings=SETTINGS)


@pytest.fixture
def bootstrap(site):
    return site.cluster.bootstrap


@pytest.mark.klamm_only("Kafka has the consumer protocol only on KRaft")
def test_consumers_keep_their_partitions_and_rebalance_after_a_failover(site, join):
    coordinator = site.coordinator(join.group)
    others = [broker.id for broker in site.cluster.brokers if broker is not coordinator]
    topic, api = site.create_topic([others] * 6), site.on(others[0])
    members = [join(client, topic, protocol="consumer") for client in CLIENTS]
    check_owners_receive(api, topic, members, 6)
    before, shares = describe(api, join.group), [member.owned for member in members]

    site.kill(coordinator)
    after = describe(api, join.group)
    check_owners_receive(api, topic, members, 6)
    assert after.group_epoch == before.group_epoch
    assert [it.member_id for it in after.members] == [it.member_id for it in before.members]
    assert [member.owned for member in members] == shares

    members.append(join("franz-go", topic, protocol="consumer"))
    check_owners_receive(api, topic, members, 6)
    members.pop(0).leave()
    check_owners_receive(api, topic, members, 6)
