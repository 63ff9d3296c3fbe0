import json

from harness.process import run
from support.api import unique
from support.batches import batch, now_ms


def kcat(bootstrap, *arguments, stdin=""):
    return run(["kcat", "-b", bootstrap, *arguments], stdin)


def test_round_trip_through_a_group_on_a_topic_that_it_creates(bootstrap):
    topic, group = unique("compat"), unique("compat")
    started = now_ms()
    lines = "".join(f"key-{n}:value {n}\n" for n in range(50))
    kcat(bootstrap, "-P", "-t", topic, "-K", ":", "-H", "origin=kcat", stdin=lines)

    def consume():
        arguments = ["-G", group, "-X", "auto.offset.reset=earliest", "-e", "-J", topic]
        return [json.loads(line) for line in kcat(bootstrap, *arguments).splitlines()]

    records = consume()
    assert [(r["offset"], r["key"], r["payload"], r["headers"]) for r in records] == [
        (n, f"key-{n}", f"value {n}", ["origin", "kcat"]) for n in range(50)
    ]
    assert all(r["tstype"] == "create" and started <= r["ts"] <= now_ms() for r in records)
    assert consume() == []


def test_lists_the_broker_and_partitions(api):
    topic = api.create_topic(2)

    listing = json.loads(kcat(api.address, "-L", "-J", "-t", topic))

    assert [broker["name"] for broker in listing["brokers"]] == [api.address]
    assert sorted(each["partition"] for each in listing["topics"][0]["partitions"]) == [0, 1]


def test_reads_from_a_time_and_from_the_tail(api, topic):
    start = now_ms() - 1000
    api.append(topic, batch(b"a", b"b", b"c", b"d", timestamps=range(start, start + 40, 10)))

    def read_from(position):
        return kcat(api.address, "-C", "-t", topic, "-o", position, "-e").split()

    assert read_from(f"s@{start + 5}") == ["b", "c", "d"]
    assert read_from("-2") == ["c", "d"]
