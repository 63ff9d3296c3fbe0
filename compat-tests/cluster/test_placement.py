"""Broker ids, listeners, racks, and where replicas go."""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Consumer, TopicPartition
from kafka.protocol.metadata import MetadataRequest

from harness.ports import Port
from harness.wait import wait_until
from support.api import Api, Error, unique
from support.batches import batch, values_in


def test_brokers_without_an_id_are_given_one_and_keep_it(new_site):
    cluster = new_site(2, start=False).cluster
    for broker in cluster.brokers:
        del broker.settings["broker.id"]

    def ids():
        return {
            each.port: each.node_id for each in Api(cluster.brokers[0].address).cluster().brokers
        }

    cluster.start()
    given = ids()
    cluster.brokers[1].restart()
    cluster.wait_ready()

    assert sorted(given.values()) == [1001, 1002]
    assert ids() == given


def test_clients_see_their_own_listener_and_replication_uses_another(new_site):
    site = new_site(2, start=False)
    inner = {broker: Port() for broker in site.cluster.brokers}
    for broker, port in inner.items():
        broker.settings |= {
            "listeners": f"OUTER://{broker.address},INNER://{port.address}",
            "listener.security.protocol.map": "OUTER:PLAINTEXT,INNER:PLAINTEXT",
            "inter.broker.listener.name": "INNER",
        }
    site.cluster.start()
    topic = site.create_topic([[1, 2]], min_insync_replicas=2)

    site.on(1).append(topic, batch(b"a"))

    assert values_in(site.stored(2, topic)) == [b"a"]
    for ports in [[broker.port for broker in inner], list(inner.values())]:
        listed = Api(ports[0].address).cluster().brokers
        assert {each.port for each in listed} == {port.number for port in ports}


def test_replicas_and_leaders_are_spread_over_racks_and_brokers(new_site):
    site = new_site(4, racks=["a", "a", "b", "b"])
    racks = {each.node_id: each.rack for each in site.api.cluster().brokers}

    states = site.api.partitions(site.api.create_topic(8, 2))

    assert racks == {1: "a", 2: "a", 3: "b", 4: "b"}
    assert all(sorted(racks[b] for b in state.replica_nodes) == ["a", "b"] for state in states)
    assert Counter(state.leader_id for state in states) == dict.fromkeys(racks, 2)
    assert Counter(b for state in states for b in state.replica_nodes) == dict.fromkeys(racks, 4)


def test_consumer_reads_from_the_follower_in_its_rack(new_site):
    selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
    site = new_site(2, {"replica.selector.class": selector}, racks=["far", "near"])
    topic = site.create_topic([[1, 2]])
    site.on(1).append(topic, batch(b"a", b"b"))

    def redirected():
        return site.on(1).fetch(topic, rack_id="near").preferred_read_replica == 2

    wait_until("the leader to name the follower", redirected)
    assert values_in(site.on(1).fetch(topic, rack_id="far").records) == [b"a", b"b"]
    wait_until("the follower to serve", lambda: site.on(2).fetch(topic, rack_id="near").records)

    config = {
        "bootstrap.servers": site.cluster.bootstrap,
        "group.id": "near",
        "client.rack": "near",
    }
    consumer = Consumer(config | {"enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, 0)])
    messages = [wait_until("a record", lambda: consumer.consume(1, 1))[0] for _ in range(2)]
    consumer.close()
    assert [message.value() for message in messages] == [b"a", b"b"]


@pytest.mark.klamm_only("Kafka on ZooKeeper creates topics only on the controller")
def test_topic_created_through_any_broker_takes_records_at_once_on_another(site):
    for asked, leader in itertools.permutations([1, 2, 3], 2):
        name = unique("compat")
        assert (
            site.on(asked).request_topic(name, assignment=[[leader, asked]]).error_code
            == Error.NONE
        )
        assert site.on(leader).append(name, batch(b"first")) == 0


def test_a_new_topic_and_new_partitions_appear_whole_and_with_their_leaders(site):
    def leaders(api):
        listed = api.call(MetadataRequest[12](topics=None)).topics
        return {topic.name: [each.leader_id for each in topic.partitions] for topic in listed}

    def create_and_grow():
        for _ in range(10):
            topic = site.api.create_topic(4, 3)
            assert site.api.add_partitions(topic, 8).error_code == Error.NONE

    seen = set()
    with ThreadPoolExecutor() as pool:
        creating = pool.submit(create_and_grow)
        for broker_id in itertools.cycle([1, 2, 3]):
            seen |= {(len(each), -1 in each) for each in leaders(site.on(broker_id)).values()}
            if creating.done():
                break
    creating.result()

    assert seen and seen <= {(4, False), (8, False)}
