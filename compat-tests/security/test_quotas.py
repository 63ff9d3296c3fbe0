"""Client quotas, as `kafka-configs` sets them and as clients meet them."""

import time

import pytest
from confluent_kafka import Producer

from differential.messages import build
from harness import wire
from harness.java import tool
from harness.wait import PATIENCE, wait_until
from support.api import Error, fetch_request, fetch_topic, produce_request, unique
from support.batches import batch
from support.rights import Guarded, acl, error_codes, quota_change

MB = 1_000_000
# The client id of the harness's connections.
CLIENT = "klamm-harness"


@pytest.fixture
def guarded(new_cluster):
    # A `controller_mutation_rate` of 0.001 allows 2 partitions at once, and 1 more in 1000 s.
    mutations = {"controller.quota.window.num": 2, "controller.quota.window.size.seconds": 1000}
    guarded = Guarded(new_cluster(settings={"quota.window.num": 2} | mutations), ["ann", "bob"])
    guarded.grant(acl("*", "Topic", "All"))
    return guarded


def alter(guarded, entity, **values):
    def described():
        return guarded.call(build("DescribeClientQuotas", 1, {})).entries

    before = described()
    entries = [quota_change(entity, **values)]
    assert not error_codes(guarded.call(build("AlterClientQuotas", 1, {"entries": entries})))
    wait_until("the quota to be in force", lambda: described() != before)


def test_a_quota_from_kafka_configs_holds_one_producer_to_its_rate(guarded):
    def configs(*arguments):
        entity = ["--entity-type", "clients", "--entity-name", "greedy"]
        return tool("kafka-configs", "--bootstrap-server", guarded.address, *entity, *arguments)

    def send(client_id):
        throttles = []
        settings = {"bootstrap.servers": guarded.address, "client.id": client_id}
        producer = Producer(settings | {"batch.size": MB // 10, "throttle_cb": throttles.append})
        start = time.monotonic()
        for _ in range(500):
            producer.produce(topic, bytes(MB // 100))
        assert producer.flush(PATIENCE) == 0
        return time.monotonic() - start, [each.throttle_time for each in throttles]

    topic = guarded.create_topic()
    configs("--alter", "--add-config", f"producer_byte_rate={MB}")
    assert "producer_byte_rate=1000000" in configs("--describe")
    assert send("modest")[1] == []
    # A busy machine can only add to the time, and only take from the throttles.
    seconds, throttles = send("greedy")
    assert seconds > 3, "5 MB, less the window that is free and the last batch"
    assert 0 < sum(throttles) < 5.5
    assert guarded.offset(topic, -1).offset == 1000


def test_a_throttled_client_is_answered_at_once_and_then_not_read_from(guarded):
    topic = guarded.create_topic()
    guarded.append(topic, batch(bytes(20_000)))
    alter(guarded, {"user": "ann"}, consumer_byte_rate=10_000)
    with guarded.login("ann") as connection:
        start = time.monotonic()
        replies = (connection.call(fetch_request(fetch_topic(topic, {0: 0}))) for _ in range(10))
        throttle = next(it.throttle_time_ms for it in replies if it.throttle_time_ms)
        connection.call(build("ApiVersions", 0, {}))
        assert time.monotonic() - start >= throttle / 1000 > 0.5
    with guarded.login("bob") as connection:
        assert connection.call(fetch_request(fetch_topic(topic, {0: 0}))).throttle_time_ms == 0


def test_request_time_is_throttled_in_any_reply(guarded):
    def throttled():
        return guarded.ask("ann", "Metadata", {"topics": None}, 12).throttle_time_ms

    alter(guarded, {"user": "ann"}, request_percentage=0.001)
    assert wait_until("a throttle", throttled) <= 1000


@pytest.mark.klamm_only("Kafka keeps a client's past rate under its new quota")
def test_the_most_specific_quota_wins(guarded):
    def is_throttled():
        with guarded.login("ann") as connection:
            return connection.call(produce_request(topic, batch(bytes(1000)))).throttle_time_ms > 0

    topic = guarded.create_topic()
    with_clients = [{"client-id": None}, {"client-id": CLIENT}]
    weakest_first = with_clients + [
        {"user": user} | client for user in (None, "ann") for client in [{}, *with_clients]
    ]
    for rank, entity in enumerate(weakest_first):
        is_tight = rank % 2 == 0
        alter(guarded, entity, producer_byte_rate=10 if is_tight else MB)
        assert is_throttled() == is_tight, entity


def test_a_client_may_use_all_its_windows_but_one_at_once(new_cluster):
    windows = {"quota.window.num": 3, "quota.window.size.seconds": 100}
    guarded = Guarded(new_cluster(settings=windows), ["ann"])
    topic = guarded.create_topic()
    alter(guarded, {"user": "ANONYMOUS"}, producer_byte_rate=1000)
    reply = guarded.call(produce_request(topic, batch(bytes(300_000))))
    assert 100_000 <= reply.throttle_time_ms < 101_000


def creation(guarded, partitions):
    topic = {"name": unique("new"), "num_partitions": partitions, "replication_factor": 1}
    return {"topics": [topic]}


def growth(guarded, partitions):
    topic = {"name": guarded.create_topic(), "count": 1 + partitions, "assignments": None}
    return {"topics": [topic]}


def deletion(guarded, partitions):
    return {"topic_names": [guarded.create_topic(partitions)]}


# Each request, the first version that can be refused, and its fields for so many partitions.
MUTATIONS = [("CreateTopics", 6, creation), ("CreatePartitions", 3, growth)]
MUTATIONS += [("DeleteTopics", 5, deletion)]


def partition_count(guarded):
    topics = guarded.call(build("Metadata", 12, {"topics": None})).topics
    return sum(len(topic.partitions) for topic in topics)


@pytest.mark.parametrize(("api", "strict", "fields"), MUTATIONS, ids=[it[0] for it in MUTATIONS])
def test_partitions_beyond_the_mutation_rate_are_refused_or_throttled(guarded, api, strict, fields):
    def mutate(user, partitions, version):
        """The errors, the throttle in thousands of seconds, and the partitions that changed."""
        request = fields(guarded, partitions) | {"timeout_ms": 60_000}
        before = partition_count(guarded)
        reply = guarded.ask(user, api, request, version)
        if not error_codes(reply):
            wait_until("the change", lambda: partition_count(guarded) != before)
        changed = abs(partition_count(guarded) - before)
        return error_codes(reply), round(reply.throttle_time_ms / 10**6), changed

    alter(guarded, {"user": "ann"}, controller_mutation_rate=0.001, producer_byte_rate=MB)
    assert mutate("ann", 5, strict) == (set(), 0, 5)
    assert mutate("ann", 1, strict) == ({Error.THROTTLING_QUOTA_EXCEEDED}, 3, 0)
    assert mutate("ann", 1, strict - 1) == (set(), 4, 1)
    assert mutate("bob", 1, strict) == (set(), 0, 1)


def test_each_valid_topic_of_a_request_is_charged_in_turn(guarded):
    alter(guarded, {"client-id": None}, controller_mutation_rate=0.001)
    topics = [creation(guarded, partitions)["topics"][0] for partitions in (50, 3, 3)]
    topics[0]["replication_factor"] = 9
    reply = guarded.ask("ann", "CreateTopics", {"topics": topics, "timeout_ms": 60_000}, 7)
    expected = [Error.NONE, Error.INVALID_REPLICATION_FACTOR, Error.THROTTLING_QUOTA_EXCEEDED]
    assert sorted(topic.error_code for topic in reply.topics) == expected


def test_no_topic_is_created_in_passing_beyond_the_mutation_rate(guarded):
    def mention(user, name):
        fields = {"topics": [{"name": name}], "allow_auto_topic_creation": True}
        return error_codes(guarded.ask(user, "Metadata", fields, 12))

    alter(guarded, {"user": "ann"}, controller_mutation_rate=0.001)
    for name in ("first", "second", "overdraft"):
        mention("ann", name)
        guarded.wait_for_leaders(name, 1)
    assert mention("ann", "refused") == {Error.UNKNOWN_TOPIC_OR_PARTITION}
    wait_until("another user's topic", lambda: not mention("bob", "allowed"))
    assert error_codes(wire.metadata(guarded.address, "refused"))
