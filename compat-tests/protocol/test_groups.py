import pytest
from kafka.protocol.admin import ListGroupsRequest

from harness.wait import wait_until
from harness.wire import Connection
from support.api import Error, unique
from support.groups import Group
from support.versions import every_version


@pytest.fixture
def group(api):
    return Group(api)


@every_version("FindCoordinator")
def test_the_only_broker_coordinates(api, group, version):
    found = api.find_coordinator(group.name, version)

    assert (found.error_code, f"{found.host}:{found.port}") == (Error.NONE, api.address)


@every_version("JoinGroup")
def test_first_member_leads_with_no_api_versions_first(group, version):
    joined = group.join(version)

    assert (joined.error_code, joined.generation_id) == (Error.NONE, 1)
    assert (joined.leader, joined.protocol_name) == (joined.member_id, "plain")
    assert [(m.member_id, m.metadata) for m in joined.members] == [(joined.member_id, b"wishes")]


@every_version("SyncGroup")
def test_member_gets_the_leaders_assignment(group, version):
    synced = group.sync(group.join(), version)

    assert (synced.error_code, synced.assignment) == (Error.NONE, b"share")


@every_version("Heartbeat")
def test_heartbeat_checks_member_and_generation(group, version):
    joined = group.settle()

    assert group.heartbeat(joined, version) == Error.NONE
    assert group.heartbeat(joined, version, generation_id=7) == Error.ILLEGAL_GENERATION
    assert group.heartbeat(joined, version, member_id="stranger") == Error.UNKNOWN_MEMBER_ID


@every_version("LeaveGroup")
def test_last_member_leaves_the_group_empty(group, version):
    joined = group.settle()

    assert group.leave(joined, version).error_code == Error.NONE

    assert group.describe().group_state == "Empty"
    assert group.heartbeat(joined) == Error.UNKNOWN_MEMBER_ID


@every_version("DescribeGroups")
def test_stable_group_is_described_with_its_members(group, version):
    joined = group.settle()

    found = group.describe(version)

    assert (found.group_state, found.protocol_type, found.protocol_data) == (
        "Stable",
        "compat",
        "plain",
    )
    (member,) = found.members
    assert (member.member_id, member.client_id) == (joined.member_id, "klamm-harness")
    assert (member.member_metadata, member.member_assignment) == (b"wishes", b"share")


@every_version("ListGroups")
def test_group_is_listed(api, group, version):
    group.settle()

    def listed():
        response = api.call(ListGroupsRequest[version]())
        return response.error_code != Error.COORDINATOR_LOAD_IN_PROGRESS and response.groups

    groups = wait_until("every partition of the offsets topic to load", listed)
    (found,) = [each for each in groups if each.group_id == group.name]
    assert found.protocol_type == "compat"
    assert version < 4 or found.group_state == "Stable"


def test_group_passes_through_its_states(api, group):
    assert group.describe().group_state == "Dead"
    first = group.join()
    assert group.describe().group_state == "CompletingRebalance"
    group.sync(first)
    assert group.describe().group_state == "Stable"

    invitation = api.call(group.join_request())
    assert invitation.error_code == Error.MEMBER_ID_REQUIRED
    with Connection(api.address) as newcomer:
        newcomer.send(request := group.join_request(invitation.member_id))
        wait_until("a rebalance", lambda: group.heartbeat(first) == Error.REBALANCE_IN_PROGRESS)
        assert group.describe().group_state == "PreparingRebalance"
        first = api.call(group.join_request(first.member_id))
        second = newcomer.receive(request)

    assert first.generation_id == second.generation_id == 2
    assert (len(first.members), len(second.members)) == (2, 0)
    assert group.sync(first).assignment == group.sync(second).assignment == b"share"


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"session_timeout_ms": 10}, Error.INVALID_SESSION_TIMEOUT),
        ({"protocol": "other"}, Error.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocol_type": "other"}, Error.INCONSISTENT_GROUP_PROTOCOL),
        ({"member_id": "stranger"}, Error.UNKNOWN_MEMBER_ID),
    ],
)
def test_refused_join_leaves_the_group_alone(group, fields, error):
    joined = group.settle()

    assert group.join(**fields).error_code == error
    assert group.heartbeat(joined) == Error.NONE


def test_static_member_fences_its_former_self(group):
    former = group.settle(group_instance_id="one")

    current = group.join(group_instance_id="one")

    assert (current.error_code, current.generation_id) == (Error.NONE, former.generation_id)
    assert group.heartbeat(former, group_instance_id="one") == Error.FENCED_INSTANCE_ID


@every_version("OffsetCommit")
def test_commit_is_stored_with_its_metadata(group, topic, version):
    assert group.commit(topic, 42, metadata="note", version=version) == Error.NONE

    found = group.committed(topic)
    assert (found.committed_offset, found.metadata) == (42, "note")
    # An unknown epoch is -1, not 0, or the Java consumer sees a truncation.
    assert found.committed_leader_epoch == -1


@every_version("OffsetFetch")
def test_partition_without_a_commit_is_minus_one_with_no_error(api, group, version):
    """Sarama takes anything else for a failure."""
    topic = api.create_topic(2)
    group.commit(topic, 7)

    found = [group.committed(topic, partition, version) for partition in [0, 1]]
    found.append(Group(api).committed(topic, 0, version))

    assert [(each.error_code, each.committed_offset) for each in found] == [
        (0, 7),
        (0, -1),
        (0, -1),
    ]


def test_refused_commit_changes_nothing(group, topic):
    joined = group.settle()
    member = {"member_id": joined.member_id, "generation_id_or_member_epoch": joined.generation_id}
    assert group.commit(topic, 1, **member) == Error.NONE

    stale = member | {"generation_id_or_member_epoch": 9}
    assert group.commit(topic, 2, **stale) == Error.ILLEGAL_GENERATION
    assert group.commit(topic, 2) == Error.UNKNOWN_MEMBER_ID
    assert group.commit(topic, 2, metadata="x" * 5000, **member) == Error.OFFSET_METADATA_TOO_LARGE
    assert group.commit(unique("absent"), 2, **member) == Error.UNKNOWN_TOPIC_OR_PARTITION
    assert group.committed(topic).committed_offset == 1
