"""Groups of the consumer protocol (KIP-848), alone and with classic members."""

import struct

from differential.requests import join, joined_member, offset_fetch, offsets, stable_member
from differential.script import scenario
from harness.wait import wait_until
from support.api import GROUP_RESOURCE

HEARTBEAT, DESCRIBE = "ConsumerGroupHeartbeat", "ConsumerGroupDescribe"


def configure(group, key, value):
    setting = {"name": key, "value": value}
    resource = {"resource_type": GROUP_RESOURCE, "resource_name": group, "configs": [setting]}
    return {"resources": [resource]}


def eager_group(broker):
    """A group whose assignments are never put off."""
    group = broker.name("group")
    broker.call("IncrementalAlterConfigs", configure(group, "consumer.assignment.interval.ms", "0"))
    return group


def joining(group, member, *topics, **fields):
    return {
        "group_id": group,
        "member_id": member,
        "member_epoch": 0,
        "rebalance_timeout_ms": 300_000,
        "subscribed_topic_names": list(topics),
        "server_assignor": "range",
        "topic_partitions": [],
    } | fields


def beat(group, member, epoch, **fields):
    return {"group_id": group, "member_id": member, "member_epoch": epoch} | fields


def owning(broker, topic, *partitions):
    return {"topic_partitions": [{"topic_id": broker.id_of(topic), "partitions": list(partitions)}]}


def sole_member(broker, **fields):
    group, topic = eager_group(broker), broker.topic(partitions=2)
    reply = broker.call(HEARTBEAT, joining(group, "a", topic, **fields))
    return group, topic, reply.member_epoch


@scenario(HEARTBEAT)
def rebalancing(broker):
    group, topic = eager_group(broker), broker.topic(partitions=2)
    first = broker.ask("a joins", joining(group, "a", topic)).member_epoch
    broker.ask("a acknowledges", beat(group, "a", first, **owning(broker, topic, 0, 1)))
    second = broker.ask("b joins", joining(group, "b", topic)).member_epoch
    broker.ask("a is told to revoke", beat(group, "a", first))
    broker.ask("b waits", beat(group, "b", second))
    broker.ask("reconciling", {"group_ids": [group]}, DESCRIBE)
    broker.ask("a has revoked", beat(group, "a", first, **owning(broker, topic, 0)))
    broker.ask("a missed the reply", beat(group, "a", first, **owning(broker, topic, 0)))
    broker.ask("a is behind", beat(group, "a", first, **owning(broker, topic, 0, 1)))
    broker.ask("a is ahead", beat(group, "a", 99))
    broker.ask("b receives", beat(group, "b", second))
    broker.ask("a rejoins", joining(group, "a", topic))
    broker.ask("a leaves", beat(group, "a", -1))
    third = broker.ask("b inherits", beat(group, "b", second)).member_epoch
    broker.ask("b unsubscribes", beat(group, "b", third, subscribed_topic_names=[]))


@scenario(HEARTBEAT)
def refusals(broker):
    group, topic, epoch = sole_member(broker)
    classic = stable_member(broker, broker.name("classic"))["group_id"]
    for label, request in {
        "empty group id": joining("", "b", topic),
        "empty instance id": joining(group, "b", topic, instance_id=""),
        "empty rack": joining(group, "b", topic, rack_id=""),
        "no rebalance timeout": joining(group, "b", topic, rebalance_timeout_ms=-1),
        "owns partitions": joining(group, "b", topic, **owning(broker, topic, 0)),
        "no subscription": joining(group, "b", subscribed_topic_names=None),
        "unknown assignor": joining(group, "b", topic, server_assignor="sticky"),
        "no member id": beat(group, "", epoch),
        "bad epoch": beat(group, "a", -3),
        "leaves as static": beat(group, "a", -2),
        "unknown member": beat(group, "b", epoch),
        "unknown member leaves": beat(group, "b", -1),
        "unknown instance": beat(group, "a", epoch, instance_id="one"),
        "another protocol type": joining(classic, "b", topic),
    }.items():
        broker.ask(label, request)
    for label, request in {
        "unknown group": beat(broker.name("missing"), "a", 1),
        "leaves an unknown group": beat(broker.name("missing"), "a", -1),
        "a classic group": beat(classic, "a", 1),
    }.items():
        broker.ask(label, request, own_words=True)


@scenario(HEARTBEAT, since=1)
def version_1(broker):
    group, topic = eager_group(broker), broker.topic()
    broker.ask("no member id", joining(group, "", topic))
    broker.ask("bad regex", joining(group, "a", subscribed_topic_regex="["), own_words=True)
    request = joining(group, "a", subscribed_topic_regex=broker.name("t.*c"))
    wait_until("a match", lambda: broker.call(HEARTBEAT, request).assignment.topic_partitions)
    broker.ask("matched", request, differs={"fewer-epochs": "member_epoch"})


@scenario(HEARTBEAT)
def static_members(broker):
    group, topic, epoch = sole_member(broker, instance_id="one")
    broker.ask("a second run", joining(group, "b", topic, instance_id="one"))
    broker.ask("the first leaves", beat(group, "a", -2, instance_id="one"))
    broker.ask("while away", {"group_ids": [group]}, DESCRIBE)
    broker.ask("the second takes over", joining(group, "b", topic, instance_id="one"))
    broker.ask("the first is fenced", beat(group, "a", epoch, instance_id="one"))
    removal = {"group_id": group, "members": [{"member_id": "", "group_instance_id": "one"}]}
    broker.ask("removed by an operator", removal, "LeaveGroup")


@scenario(HEARTBEAT, since=1)
def migrating(broker):
    group, topic = eager_group(broker), broker.topic(partitions=2)
    name = struct.pack(">ih", 1, len(topic)) + topic.encode()
    subscription = b"\0\0" + name + b"\xff" * 4
    assignment = b"\0\0" + name + struct.pack(">iiii", 2, 0, 1, -1)
    fields = {"protocol_type": "consumer", "wishes": subscription}
    old = joined_member(broker, group, **fields)
    shares = [{"member_id": old["member_id"], "assignment": assignment}]
    broker.call("SyncGroup", old | {"assignments": shares}, 4)

    epoch = broker.ask("upgrade", joining(group, "z", topic)).member_epoch
    broker.ask("the classic member is called", old, "Heartbeat")
    rejoined = broker.ask("it rejoins", join(group, old["member_id"], **fields), "JoinGroup")
    old["generation_id"] = rejoined.generation_id
    protocol = {"protocol_type": "consumer", "protocol_name": "plain", "assignments": []}
    broker.ask("it syncs", old | protocol, "SyncGroup")
    broker.ask("the new member receives", beat(group, "z", epoch))
    broker.ask("mixed", {"group_ids": [group]}, DESCRIBE)
    broker.ask("downgrade", beat(group, "z", -1))
    broker.ask("classic again", {"group_ids": [group]}, DESCRIBE)


@scenario(DESCRIBE)
def describing(broker):
    group, _, _ = sole_member(broker, instance_id="one", rack_id="east")
    classic = stable_member(broker, broker.name("classic"))["group_id"]
    groups = {"group_ids": [group, classic, broker.name("missing"), ""]}
    broker.ask("each kind", groups | {"include_authorized_operations": True})
    broker.call(HEARTBEAT, beat(group, "a", -1))
    broker.ask("empty", {"group_ids": [group]}, differs={"fewer-epochs": "assignment_epoch"})


@scenario("DescribeGroups", "ListGroups", "DeleteGroups", "OffsetDelete")
def with_a_consumer_group(broker):
    group, topic, _ = sole_member(broker)
    partitions = [{"name": topic, "partitions": [{"partition_index": 0}]}]
    request = {
        "DescribeGroups": {"groups": [group]},
        "ListGroups": {"types_filter": ["Consumer"]},
        "DeleteGroups": {"groups_names": [group]},
        "OffsetDelete": {"group_id": group, "topics": partitions},
    }[broker.api]
    broker.ask("with a member", request, listing=broker.api == "ListGroups")
    broker.call(HEARTBEAT, beat(group, "a", -1))
    broker.ask("empty", request, listing=broker.api == "ListGroups")


@scenario("OffsetCommit", since=8)
def committing_by_member_epoch(broker):
    group, topic, epoch = sole_member(broker)
    for member, sent in [("a", epoch), ("a", epoch - 1), ("a", epoch + 1), ("b", epoch), ("", -1)]:
        who = {"member_id": member, "generation_id_or_member_epoch": sent}
        broker.ask(f"{member!r} at {sent}", {"group_id": group, "topics": offsets(topic)} | who)


@scenario("OffsetFetch", since=9)
def fetching_by_member_epoch(broker):
    group, topic, epoch = sole_member(broker)
    for member, sent in [("a", epoch), ("a", epoch - 1), ("b", epoch), (None, -1)]:
        request = offset_fetch(group, topic)
        request["groups"][0] |= {"member_id": member, "member_epoch": sent}
        broker.ask(f"{member!r} at {sent}", request)


@scenario("IncrementalAlterConfigs")
def altering_a_group(broker):
    group, session = broker.name("a/b c"), "consumer.session.timeout.ms"
    for key, value in [(session, "50000"), (session, "1"), (session, "70000"), ("no.key", "1")]:
        broker.ask(f"{key}={value}", configure(group, key, value))
    broker.ask("not a number", configure(group, session, "soon"))
    broker.ask("no group", configure("", session, "50000"))
    resource = {"resource_type": GROUP_RESOURCE, "resource_name": group}
    keys = {"configuration_keys": [session, "consumer.heartbeat.interval.ms"]}
    query = {"resources": [resource | keys], "include_synonyms": True}
    broker.ask("described", query, "DescribeConfigs")
    broker.ask("listed", {"resource_types": [GROUP_RESOURCE]}, "ListConfigResources", listing=True)
