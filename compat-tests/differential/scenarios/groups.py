"""Membership of classic groups."""

from differential.requests import commit, join, joined_member, stable_member, sync
from differential.script import scenario
from harness.wait import wait_until
from support.api import Error


def start_rebalance(broker, member):
    """Has a second member join. Returns the function that waits for its reply."""
    group = member["group_id"]
    request = join(group, wishes=b"second")
    if broker.api != "JoinGroup" or broker.version >= 4:
        request["member_id"] = broker.call("JoinGroup", request).member_id
    second = broker.ask_later(request, "JoinGroup")

    def rebalancing():
        return broker.call("Heartbeat", member).error_code == Error.REBALANCE_IN_PROGRESS

    wait_until("the rebalance", rebalancing)
    return second


def impostors(broker, member):
    """Requests that `member` might have sent, but for one field."""
    return {
        "unknown member": member | {"member_id": "stranger"},
        "no member id": member | {"member_id": ""},
        "wrong generation": member | {"generation_id": 9},
        "unknown instance": member | {"group_instance_id": "stranger"},
        "unknown group": member | {"group_id": broker.name("missing")},
        "empty group id": member | {"group_id": ""},
    }


@scenario("JoinGroup")
def joining(broker):
    group = broker.name("group")
    reply = broker.ask("first", join(group, protocols=("plain", "fancy")))
    if reply.error_code == Error.MEMBER_ID_REQUIRED:
        reply = broker.ask("with its id", join(group, reply.member_id, ("plain", "fancy")))
    member = {"group_id": group, "generation_id": 1, "member_id": reply.member_id}
    broker.ask("repeated", join(group, reply.member_id, ("plain", "fancy")))
    broker.call("SyncGroup", sync(member), 4)
    for label, request in {
        "unknown member": join(group, "stranger"),
        "unknown member of an unknown group": join(broker.name("missing"), "stranger"),
        "empty group id": join(""),
        "short session": join(group, session_timeout_ms=1),
        "long session": join(group, session_timeout_ms=10**9),
        "another type": join(group, protocol_type="other"),
        "no shared protocol": join(group, protocols=("other",)),
        "no protocols": join(broker.name("new"), protocols=()),
        "no type": join(broker.name("new"), protocol_type=""),
    }.items():
        broker.ask(label, request)
    second = start_rebalance(broker, member)
    broker.ask("the leader rejoins", join(group, reply.member_id, ("fancy", "plain")))
    second("the second member")


@scenario("JoinGroup", since=5)
def static_members(broker):
    group, static = broker.name("group"), {"group_instance_id": "one"}
    old = broker.ask("first", join(group, **static)).member_id
    broker.call("SyncGroup", sync({"group_id": group, "generation_id": 1, "member_id": old}), 4)
    new = broker.ask("restarted", join(group, **static)).member_id
    broker.ask("its former self", join(group, old, **static))
    broker.ask("another's instance id", join(group, new, group_instance_id="two"))
    broker.ask("restarted with another protocol", join(group, protocols=("other",), **static))


@scenario("SyncGroup")
def syncing(broker):
    member = joined_member(broker, broker.name("group"))
    for label, request in impostors(broker, member).items():
        broker.ask(label, request)
    protocol = {"protocol_type": "compat", "protocol_name": "plain"}
    broker.ask("another type", sync(member, **protocol | {"protocol_type": "other"}))
    broker.ask("another protocol", sync(member, **protocol | {"protocol_name": "other"}))
    broker.ask("no protocol", sync(member))
    broker.ask("the leader", sync(member, **protocol))
    broker.ask("again", member | protocol)
    second = start_rebalance(broker, member)
    broker.ask("during a rebalance", sync(member, **protocol))
    broker.call("JoinGroup", join(member["group_id"], member["member_id"]))
    follower = member | {"member_id": second("joined").member_id, "generation_id": 2}
    left_out = broker.ask_later(follower | protocol)
    broker.ask("the leader again", sync(member | {"generation_id": 2}, **protocol))
    left_out("a follower with no share")


@scenario("Heartbeat")
def heartbeats(broker):
    member = joined_member(broker, broker.name("group"), group_instance_id="one")
    broker.ask("before the assignment", member)
    broker.call("SyncGroup", sync(member), 4)
    broker.ask("stable", member)
    for label, request in impostors(broker, member).items():
        broker.ask(label, request)
    broker.ask("fenced", member | {"member_id": "former", "group_instance_id": "one"})


@scenario("LeaveGroup")
def leaving(broker):
    group = broker.name("group")

    def leave(label, *members, group_id=group):
        first = members[0].get("member_id", "") if members else ""
        broker.ask(label, {"group_id": group_id, "member_id": first, "members": list(members)})

    me = {"member_id": stable_member(broker, group, group_instance_id="one")["member_id"]}
    leave("unknown member", {"member_id": "stranger"})
    leave("unknown instance", {"group_instance_id": "stranger"})
    leave("fenced", {"member_id": "former", "group_instance_id": "one"})
    leave("nobody")
    leave("unknown group", me, group_id=broker.name("missing"))
    leave("empty group id", me, group_id="")
    leave("a member and a stranger", me, {"member_id": "stranger"})
    leave("again", me)
    stable_member(broker, group, group_instance_id="two")
    leave("by instance id", {"group_instance_id": "two"})
    pending = broker.call("JoinGroup", join(group)).member_id
    leave("before it has joined", {"member_id": pending})


@scenario("DescribeGroups")
def states(broker):
    group = broker.name("group")

    def describe(label, *groups, **fields):
        broker.ask(label, {"groups": list(groups or [group])} | fields)

    describe("unknown", include_authorized_operations=True)
    member = joined_member(broker, group, group_instance_id="one")
    describe("completing")
    broker.call("SyncGroup", sync(member), 4)
    describe("stable", include_authorized_operations=True)
    broker.ask("named twice", {"groups": [group, group]}, differs={"answered-once": "'/"})
    second = start_rebalance(broker, member)
    describe("preparing")
    broker.call("LeaveGroup", {"group_id": group, "member_id": member["member_id"]}, 2)
    broker.call("LeaveGroup", {"group_id": group, "member_id": second("joined").member_id}, 2)
    describe("empty")


@scenario("ListGroups")
def filters(broker):
    stable_member(broker, broker.name("stable"))
    joined_member(broker, broker.name("completing"))
    commit(broker, broker.name("offsets-only"), broker.topic())
    for label, fields in {
        "all": {},
        "by state": {"states_filter": ["Stable", "Empty"]},
        "by state, loosely typed": {"states_filter": [" sTABLE "]},
        "by an unknown state": {"states_filter": ["Sleepy"]},
        "by type": {"types_filter": ["CLASSIC"]},
        "by another type": {"types_filter": ["consumer"]},
        "by an unknown type": {"types_filter": ["modern"]},
    }.items():
        broker.ask(label, fields, listing=True)


@scenario("DeleteGroups")
def deleting(broker):
    busy, idle = broker.name("busy"), broker.name("idle")
    stable_member(broker, busy)
    commit(broker, idle, broker.topic())
    broker.ask("each kind", {"groups_names": [busy, idle, idle, broker.name("missing")]})
    broker.ask("again", {"groups_names": [idle]})
    broker.ask("no groups", {"groups_names": []})
    broker.ask("what is left", {}, "ListGroups", listing=True)
