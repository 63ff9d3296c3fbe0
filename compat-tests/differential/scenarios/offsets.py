"""Committing, fetching and deleting a group's offsets."""

from kafka.protocol.consumer.metadata import ConsumerProtocolSubscription

from differential.requests import (
    commit,
    joined_member,
    offset_fetch,
    offsets,
    stable_member,
    sync,
)
from differential.script import scenario


@scenario("OffsetCommit")
def without_membership(broker):
    group, topic = broker.name("group"), broker.topic(partitions=3)

    def send(label, topics, group_id=group, **fields):
        broker.ask(label, {"group_id": group_id, "topics": topics} | fields)

    send("a generation of an unknown group", offsets(topic), generation_id_or_member_epoch=1)
    send("plain", offsets(topic, committed_leader_epoch=4))
    send("null metadata", offsets(topic, partition=1, committed_metadata=None))
    send("negative offset", offsets(topic, -7, partition=2), retention_time_ms=10**9)
    send("long metadata", offsets(topic, 9, committed_metadata="x" * 4097))
    send("unknown partition", offsets(topic, partition=3))
    send("negative partition", offsets(topic, partition=-1))
    send("one topic of two", offsets(broker.name("missing")) + offsets(topic, 6, partition=1))
    send("no topics", [])
    send("a member of an empty group", offsets(topic), member_id="stranger")
    broker.ask("the result", offset_fetch(group), "OffsetFetch")


@scenario("OffsetCommit")
def as_a_member(broker):
    group, topic = broker.name("group"), broker.topic()
    member = joined_member(broker, group, group_instance_id="one")

    def send(label, generation=1, member_id=member["member_id"], **fields):
        who = {"generation_id_or_member_epoch": generation, "member_id": member_id}
        broker.ask(label, {"group_id": group, "topics": offsets(topic)} | who | fields)

    send("before the assignment")
    broker.call("SyncGroup", sync(member), 4)
    send("stable")
    send("wrong generation", generation=9)
    send("no generation", generation=-1)
    send("unknown member", member_id="stranger")
    send("from outside", generation=-1, member_id="")
    send("fenced", member_id="former", group_instance_id="one")


@scenario("OffsetFetch")
def fetching(broker):
    group, topic = broker.name("group"), broker.topic(partitions=2)
    broker.ask("unknown group", offset_fetch(group, topic))
    commit(broker, group, topic, committed_leader_epoch=4)
    broker.ask("with and without a commit", offset_fetch(group, topic, [0, 1, 2, -1]))
    broker.ask("stable", offset_fetch(group, topic, require_stable=True))
    broker.ask("unknown topic", offset_fetch(group, broker.name("missing")))
    broker.ask("no partitions", offset_fetch(group, topic, []))
    twice = offset_fetch(group, topic, [0, 0])
    broker.ask("a partition twice", twice, differs={"answered-once": "'/"})
    if broker.version >= 2:
        broker.ask("every topic", offset_fetch(group))
        broker.ask("every topic of an unknown group", offset_fetch(broker.name("missing")))
    if broker.version >= 8:
        groups = [{"group_id": name, "topics": None} for name in (group, broker.name("missing"))]
        broker.ask("two groups", {"groups": groups})
        broker.ask("as a stranger", {"groups": [groups[0] | {"member_id": "x", "member_epoch": 3}]})


@scenario("OffsetDelete")
def deleting(broker):
    read, unread = broker.topic("read"), broker.topic("unread")

    def delete(label, group, *topics, partition=0):
        wanted = [{"name": it, "partitions": [{"partition_index": partition}]} for it in topics]
        broker.ask(label, {"group_id": group, "topics": wanted})

    consumers, others = broker.name("consumers"), broker.name("others")
    for topic in (read, unread):
        commit(broker, consumers, topic)
    subscription = bytes(ConsumerProtocolSubscription(0, [read], b"").encode())
    stable_member(broker, consumers, protocol_type="consumer", wishes=subscription)
    stable_member(broker, others)
    delete("subscribed, not subscribed, unknown", consumers, read, unread, broker.name("missing"))
    delete("nothing committed", consumers, unread)
    delete("unknown partition", consumers, unread, partition=1)
    delete("not a consumer group", others, read)
    delete("unknown group", broker.name("missing"), read)
    delete("empty group id", "", read)
    broker.ask("the result", offset_fetch(consumers), "OffsetFetch")


@scenario("OffsetCommit", alone=True)
def the_empty_group_id(broker):
    """Old consumers commit to it, though no member can join it."""
    topic = broker.topic()
    differs = {"no-znode-name": "error_code$"} if broker.version == 0 else None
    broker.ask("committed", {"group_id": "", "topics": offsets(topic)}, differs=differs)
    broker.ask("fetched", offset_fetch("", topic), "OffsetFetch")
    broker.ask("described", {"groups": [""]}, "DescribeGroups")
    broker.ask("deleted", {"groups_names": [""]}, "DeleteGroups")
