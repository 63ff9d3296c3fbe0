"""A cluster on a ZooKeeper that has neither recursive watches nor multi-reads."""

import pytest

from harness.zookeeper import ZOOKEEPER_3_4, ZOOKEEPER_3_5, ZooKeeper
from support.api import TOPIC_RESOURCE, Api, Error
from support.batches import batch


@pytest.fixture(
    params=[ZOOKEEPER_3_4, pytest.param(ZOOKEEPER_3_5, marks=pytest.mark.long)],
    ids=lambda jars: jars.name,
)
def zookeeper(request, tmp_path):
    """Not yet started."""
    server = ZooKeeper(tmp_path, jars=request.param)
    yield server
    server.close()


@pytest.mark.klamm_only("Kafka 3.9 gives up on a ZooKeeper that is late")
def test_cluster_waits_for_an_old_zookeeper_and_survives_faults_on_it(new_site, zookeeper):
    site = new_site(start=False)
    for broker in site.cluster.brokers:
        broker.launch()
    zookeeper.start()
    site.cluster.wait_ready()
    topic, doomed = site.create_topic(), site.create_topic()
    site.on(1).append(topic, batch(b"kept"))

    zookeeper.kill()
    zookeeper.start()
    with site.tree() as tree:
        tree.configure(topic, {"retention.ms": "-1"})
    site.wait_everywhere(
        "the setting", lambda api: api.configs(TOPIC_RESOURCE, topic)["retention.ms"].value == "-1"
    )
    assert site.api.delete_topic(doomed).error_code == Error.NONE
    site.wait_everywhere("the deletion", lambda api: not api.partitions(doomed))
    controller = site.controller()
    site.kill(controller)
    site.wait_for_partition(topic, isr={1, 2, 3} - {controller.id})
    site.start(controller)

    site.check_replicas_identical(topic)
    site.api.wait_for_leaders(topic, 3)
    assert [it.value for it in Api(site.leader(topic).address).read_all(topic)] == [b"kept"]
