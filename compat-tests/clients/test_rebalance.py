"""Consumers of each stock library share a topic as members come and go."""

import pytest

from support.api import Error
from support.drivers import CLIENTS, check_owners_receive, wait_until_shared
from support.groups import Group

# Longer than any test waits, so only leaving can explain a rebalance.
LONG_SESSION = 290_000
SHORTEST_SESSION = 6000


@pytest.mark.parametrize(
    ("client", "options"),
    [
        *(pytest.param(client, {}, id=client) for client in CLIENTS if client != "java"),
        *(
            pytest.param("java", {"assignor": assignor}, id=f"java-{assignor}")
            for assignor in ["range", "roundrobin", "sticky", "cooperative-sticky"]
        ),
        pytest.param("confluent-kafka", {"assignor": "cooperative-sticky"}, id="confluent-sticky"),
    ],
)
def test_three_consumers_rebalance_on_join_growth_leave_and_kill(api, join, client, options):
    topic = api.create_topic(6)
    survivor = join(client, topic, session_ms=LONG_SESSION, **options)
    leaver = join(client, topic, session_ms=LONG_SESSION, **options)
    check_owners_receive(api, topic, [survivor, leaver], 6)

    victim = join(client, topic, session_ms=SHORTEST_SESSION, **options)
    check_owners_receive(api, topic, [survivor, leaver, victim], 6)
    if options:
        assert Group(api, join.group).describe().protocol_data == options["assignor"]

    assert api.add_partitions(topic, 9).error_code == Error.NONE
    api.wait_for_leaders(topic, 9)
    check_owners_receive(api, topic, [survivor, leaver, victim], 9)

    leaver.leave()
    check_owners_receive(api, topic, [survivor, victim], 9)

    victim.kill()
    check_owners_receive(api, topic, [survivor], 9)


@pytest.mark.parametrize("client", ["java", "confluent-kafka"])
def test_cooperative_rebalance_revokes_only_what_moves(api, join, client):
    topic = api.create_topic(6)
    options = {"session_ms": LONG_SESSION, "assignor": "cooperative-sticky"}
    first = join(client, topic, **options)
    wait_until_shared([first], 6)

    second = join(client, topic, **options)
    wait_until_shared([first, second], 6)

    assert sorted(first.revoked) == sorted(second.owned)


@pytest.mark.parametrize("client", ["java", "confluent-kafka"])
def test_static_member_restarts_without_a_rebalance(api, join, client):
    topic = api.create_topic(6)
    steady = join(client, topic, session_ms=LONG_SESSION, instance="steady")
    restarting = join(client, topic, session_ms=LONG_SESSION, instance="restarting")
    check_owners_receive(api, topic, [steady, restarting], 6)
    share, revoked = restarting.owned, list(steady.revoked)

    restarting.kill()
    restarted = join(client, topic, session_ms=LONG_SESSION, instance="restarting")
    check_owners_receive(api, topic, [steady, restarted], 6)

    assert restarted.owned == share
    assert steady.revoked == revoked
