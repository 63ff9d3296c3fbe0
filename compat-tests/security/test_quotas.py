"""Client quotas, as `kafka-configs` sets them and as clients meet them."""

import time

import pytest
from confluent_kafka import Producer

from differential.messages import build
from harness.java import tool
from harness.wait import PATIENCE, wait_until
from support.api import fetch_request, fetch_topic, produce_request
from support.batches import batch
from support.rights import Guarded, acl, error_codes, quota_change

MB = 1_000_000
# The client id of the harness's connections.
CLIENT = "klamm-harness"


@pytest.fixture
def guarded(new_cluster):
    guarded = Guarded(new_cluster(settings={"quota.window.num": 2}), ["ann", "bob"])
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
