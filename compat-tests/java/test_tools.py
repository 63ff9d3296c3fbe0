"""Kafka's command-line tools, with their default settings."""

import re

from harness.java import tool
from harness.wait import wait_until
from support.api import unique
from support.batches import batch, now_ms
from support.drivers import wait_until_shared
from support.groups import Group


def repeated(option, *values):
    return [argument for value in values for argument in (option, value)]


def test_console_producer_and_consumer_on_a_topic_that_they_create(bootstrap):
    target = ["--bootstrap-server", bootstrap, "--topic", unique("compat")]
    lines = [f"trace:{n},origin:console\tkey-{n}\tvalue {n}" for n in range(50)]
    started = now_ms()

    parse = repeated("--reader-property", "parse.key=true", "parse.headers=true")
    tool("kafka-console-producer", *target, *parse, stdin="\n".join(lines))
    show = repeated(
        "--formatter-property", "print.timestamp=true", "print.headers=true", "print.key=true"
    )
    group = ["--group", unique("compat"), "--from-beginning", "--max-messages", "50"]
    output = tool("kafka-console-consumer", *target, *group, *show)

    printed = re.findall(r"^CreateTime:(\d+)\t(.*)$", output, re.MULTILINE)
    assert [line for _, line in printed] == lines
    assert all(started <= int(timestamp) <= now_ms() for timestamp, _ in printed)


def test_kafka_topics_creates_alters_describes_lists_and_deletes(api):
    name = unique("compat")

    def topics(*arguments):
        return tool("kafka-topics", "--bootstrap-server", api.address, *arguments)

    topics("--create", "--topic", name, "--partitions", "2", "--config", "retention.ms=60000")
    topics("--alter", "--topic", name, "--partitions", "3")
    api.wait_for_leaders(name, 3)

    description = topics("--describe", "--topic", name)
    assert re.search(r"PartitionCount: 3\tReplicationFactor: 1\t.*retention.ms=60000", description)
    rows = re.findall(r"Partition: (\d)\tLeader: (\d+)\tReplicas: \2\tIsr: \2", description)
    assert [partition for partition, _ in rows] == ["0", "1", "2"]
    assert name in topics("--list").split()

    topics("--delete", "--topic", name)
    wait_until("the topic to go", lambda: api.topic(name).error_code)


def test_kafka_consumer_groups_describes_offsets_lag_and_owner(api, topic, join):
    api.append(topic, batch(b"a", b"b", b"c"))
    member = join("confluent-kafka", topic)
    member.wait_for(3)
    member.leave()
    assert Group(api, join.group).committed(topic).committed_offset == 3
    api.append(topic, batch(b"d", b"e"))

    def describe():
        target = ["--bootstrap-server", api.address, "--group", join.group]
        rows = map(str.split, tool("kafka-consumer-groups", *target, "--describe").splitlines())
        (row,) = [row for row in rows if row[:2] == [join.group, topic]]
        return row[2:]

    assert describe() == ["0", "3", "5", "2", "-", "-", "-"]

    wait_until_shared([join("confluent-kafka", topic)], 1)
    *_, member_id, host, client_id = describe()
    assert member_id.startswith("rdkafka-")
    assert (host, client_id) == ("/127.0.0.1", "rdkafka")
