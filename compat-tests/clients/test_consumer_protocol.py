"""Stock consumers with `group.protocol=consumer` (KIP-848)."""

import itertools
import re

import pytest

from differential.messages import build
from harness.java import tool
from harness.wait import wait_until
from support.api import GROUP_RESOURCE, Api, Error
from support.batches import batch
from support.consumer_protocol import CLIENTS, SETTINGS, ScriptedMember, describe
from support.drivers import check_owners_receive, wait_until_shared
from support.groups import Group


@pytest.fixture(scope="module")
def cluster(new_shared_cluster):
    cluster = new_shared_cluster(settings=SETTINGS | {"offsets.topic.num.partitions": 1})
    cluster.start()
    yield cluster
    cluster.stop()


@pytest.fixture
def bootstrap(cluster):
    return cluster.bootstrap


def shorten_sessions(api: Api, group):
    setting = {"name": "consumer.session.timeout.ms", "value": "6000"}
    resource = {"resource_type": GROUP_RESOURCE, "resource_name": group, "configs": [setting]}
    reply = api.call(build("IncrementalAlterConfigs", 1, {"resources": [resource]}))
    assert reply.responses[0].error_code == Error.NONE


@pytest.mark.parametrize("client", CLIENTS)
def test_consumers_rebalance_on_join_growth_leave_and_kill(api, join, client):
    topic = api.create_topic(4)
    survivor, leaver = (join(client, topic, protocol="consumer") for _ in range(2))
    check_owners_receive(api, topic, [survivor, leaver], 4)
    assert [member.member_type for member in describe(api, join.group).members] == [1, 1]

    assert api.add_partitions(topic, 6).error_code == Error.NONE
    api.wait_for_leaders(topic, 6)
    check_owners_receive(api, topic, [survivor, leaver], 6)

    leaver.leave()
    check_owners_receive(api, topic, [survivor], 6)

    shorten_sessions(api, join.group)
    victim = join(client, topic, protocol="consumer")
    wait_until_shared([survivor, victim], 6)
    victim.kill()
    check_owners_receive(api, topic, [survivor], 6)


def test_members_whose_partitions_stay_keep_consuming_while_another_joins(api, join):
    topic, contested = api.create_topic(3), api.create_topic(2)
    slow = ScriptedMember(api, join.group, contested)
    steady = [join(client, topic, protocol="consumer") for client in CLIENTS]
    wait_until_shared(steady, 3)
    revoked = [list(member.revoked) for member in steady]

    joiner = join("franz-go", contested, protocol="consumer")

    def only_the_slow_member_is_behind():
        group = describe(api, join.group)
        return sum(member.member_epoch == group.group_epoch for member in group.members) == 4

    wait_until("the rebalance to wait for one member", only_the_slow_member_is_behind)
    check_owners_receive(api, topic, steady, 3)
    assert (describe(api, join.group).group_state, joiner.owned) == ("Reconciling", set())

    wait_until("the joiner's partition", lambda: slow.heartbeat() or joiner.owned)
    assert [member.revoked for member in steady] == revoked


def test_a_running_classic_group_is_rolled_to_the_new_protocol_and_back(api, join, cluster):
    topic, numbers, sent = api.create_topic(4), itertools.count(), set()
    clients = ["java", "confluent-kafka"]
    everyone = [join(client, topic, session_ms=290_000) for client in clients]

    def received(members):
        return {record["value"] for member in members for record in member.records}

    def send_until_shared():
        def shared():
            for partition in range(4):
                sent.add(value := str(next(numbers)))
                api.append(topic, batch(value.encode()), partition=partition)
            one, other = (member.owned for member in everyone[-2:])
            return len(one) == len(other) == 2 and not one & other

        wait_until("two members to share the topic", shared)

    def restart(client, **options):
        everyone[-2].leave()
        everyone.append(join(client, topic, **options))
        send_until_shared()

    send_until_shared()
    wait_until("the first records", lambda: received(everyone) == sent)
    before_the_roll = set(sent)

    restart(clients[0], protocol="consumer")
    assert sorted(member.member_type for member in describe(api, join.group).members) == [0, 1]
    restart(clients[1], protocol="consumer")
    target = ["--bootstrap-server", api.address, "--group", join.group]
    state = tool("kafka-consumer-groups", *target, "--describe", "--state")
    assert re.search(r"uniform\s+(Stable|Reconciling)\s+2", state)
    for client in clients:
        restart(client, session_ms=290_000)
    assert Group(api, join.group).describe().protocol_type == "consumer"

    wait_until("every record", lambda: received(everyone) == sent)
    assert not received(everyone[-2:]) & before_the_roll, "the group's offsets were lost"

    segments = cluster.brokers[0].partition_dir("__consumer_offsets", 0).glob("*.log")
    files = ",".join(map(str, segments))
    decoded = tool("kafka-dump-log", "--offsets-decoder", "--files", files)
    assert "Error" not in decoded
    for field in ["metadataHash", "assignmentTimestamp", "assignmentEpochs"]:
        assert f'"{field}":' in decoded
    assert '"classicMemberMetadata":{"sessionTimeoutMs":290000,' in decoded


@pytest.mark.klamm_only("Kafka revokes in its reply to the new subscription")
def test_a_new_subscription_revokes_at_the_next_heartbeat(api, topic):
    member, held = ScriptedMember(api, f"of-{topic}", topic), [api.topic(topic).topic_id]

    member.subscribe(api.create_topic())
    assert member.topic_ids() == held

    member.heartbeat()
    assert member.topic_ids() == []
