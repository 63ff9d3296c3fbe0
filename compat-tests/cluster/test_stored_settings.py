"""What Kafka 3.9 stored takes effect after a takeover, or stops start-up."""

import pytest

from harness.cluster import Product
from harness.wait import wait_until
from support.api import EARLIEST, TOPIC_RESOURCE, Error
from support.batches import batch, now_ms
from support.connections import is_open
from support.secured import listen
from support.startup import refusal
from support.stored import store
from support.takeover import become

pytestmark = pytest.mark.klamm_only("runs both products")

MINUTE, DAY = 60_000, 86_400_000
DIFFERENCE = "message.timestamp.difference.max.ms"


def produce_dated(api, topic, offset_ms):
    return api.produce(topic, batch(b"dated", timestamps=[now_ms() + offset_ms])).error_code


def test_what_kafka_stored_holds_on_klamm(new_site):
    site = new_site(1, {"log.retention.check.interval.ms": 100}, False, product=Product.KAFKA_3)
    (broker,) = site.cluster.brokers
    remaining = broker.settings["listeners"]
    closed = listen(broker, OLD="PLAINTEXT")["OLD"]
    broker.settings["advertised.listeners"] = remaining
    site.cluster.start()
    api = site.api
    small = api.create_topic(config={"segment.bytes": 100_000, "retention.bytes": 100_000})
    punctual, plain = api.create_topic(config={DIFFERENCE: MINUTE}), api.create_topic()
    assert produce_dated(api, plain, DAY) == Error.NONE
    store(api, {"listeners": remaining})
    wait_until("Kafka to close the port", lambda: not is_open(closed))
    broker.terminate()
    become(site, Product.KLAMM)

    broker.start()

    assert not is_open(closed)
    for topic in (small, punctual, plain):
        api.wait_for_leaders(topic, 1)
    for _ in range(4):
        api.append(small, batch(bytes(60_000)))
    wait_until("retention", lambda: api.offset(small, EARLIEST).offset == 2)
    assert api.configs(TOPIC_RESOURCE, small)["segment.bytes"].value == "100000"
    outcomes = [produce_dated(api, punctual, minutes * MINUTE) for minutes in (-10, 0, 10)]
    assert outcomes == [Error.INVALID_TIMESTAMP, Error.NONE, Error.INVALID_TIMESTAMP]
    assert api.configs(TOPIC_RESOURCE, punctual)[DIFFERENCE].value == str(MINUTE)
    assert produce_dated(api, plain, DAY) == Error.NONE
    ahead = api.configs(TOPIC_RESOURCE, plain)["message.timestamp.after.max.ms"]
    assert ahead.value == str(2**63 - 1)


def test_a_cluster_that_klamm_made_refuses_a_record_dated_far_ahead(new_site):
    api = new_site(1).api

    assert produce_dated(api, api.create_topic(), DAY) == Error.INVALID_TIMESTAMP


def test_a_tiered_topic_stops_start_up_until_the_operator_gives_its_setting_up(new_site):
    site = new_site(1)
    (broker,), topic = site.cluster.brokers, site.api.create_topic()
    broker.terminate()
    with site.tree() as tree:
        tree.configure(topic, {"remote.storage.enable": "true"})

    message = refusal(broker)

    assert f"remote.storage.enable (from the znode /config/topics/{topic})" in message
    broker.settings["klamm.ignored.stored.settings"] = "remote.storage.enable"
    broker.start()
