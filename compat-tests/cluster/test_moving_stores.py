"""A broker's data belongs to one tree, which can be moved."""

import pytest

from harness.broker import klamm_binary
from harness.process import run
from support.api import TOPIC_RESOURCE, Api, Error
from support.batches import batch
from support.groups import Group
from support.site import Site


def logs(broker):
    segments = broker.home.glob("*/compat-*/*.log")
    return {segment: segment.read_bytes() for segment in segments}


def test_data_of_another_tree_is_refused_and_left_alone(new_site):
    site = new_site(1)
    (broker,) = site.cluster.brokers
    topic = site.create_topic([[1]])
    site.api.append(topic, batch(b"kept"))
    cluster_id = site.api.cluster().cluster_id
    broker.terminate()
    before = logs(broker)

    broker.settings["zookeeper.connect"] = f"{site.cluster.zookeeper_connect}-other"
    broker.launch()

    assert broker.wait() != 0
    assert cluster_id in broker.output()
    assert before and logs(broker) == before
    broker.settings["zookeeper.connect"] = site.cluster.zookeeper_connect
    broker.start()
    site.api.wait_for_leaders(topic, 1)
    assert [record.value for record in site.api.read_all(topic)] == [b"kept"]


@pytest.mark.klamm_only("Kafka has no embedded store")
def test_single_broker_moves_to_zookeeper_with_its_data_and_grows(new_cluster, zookeeper):
    cluster = new_cluster()
    cluster.start()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    topic, group = api.create_topic(config={"retention.ms": 10**9}), Group(api)
    api.append(topic, batch(b"kept"))
    assert group.commit(topic, 1) == Error.NONE
    identity = api.cluster().cluster_id, api.topic(topic).topic_id
    producer_id, _ = api.new_producer()
    broker.terminate()

    exported = run([klamm_binary(), "metadata", "export", broker.settings_file])
    broker.settings["zookeeper.connect"] = f"{zookeeper.address}/{cluster.directory.name}"
    broker.prepare()
    run([klamm_binary(), "metadata", "import", broker.settings_file], stdin=exported)
    cluster.add_broker().settings["zookeeper.connect"] = broker.settings["zookeeper.connect"]
    cluster.start()

    api.wait_for_leaders(topic, 1)
    assert (api.cluster().cluster_id, api.topic(topic).topic_id) == identity
    assert [record.value for record in api.read_all(topic)] == [b"kept"]
    assert api.configs(TOPIC_RESOURCE, topic)["retention.ms"].value == str(10**9)
    assert Group(api, group.name).committed(topic).committed_offset == 1
    assert api.new_producer()[0] > producer_id
    site = Site(cluster)
    site.wait_in_sync(site.create_topic([[1, 2]]))
