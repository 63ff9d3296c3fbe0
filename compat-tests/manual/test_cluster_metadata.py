"""The move to ZooKeeper of docs/cluster-metadata.md, as it is written."""

import pytest

from support.api import Api, Error
from support.batches import batch
from support.groups import Group
from support.runbooks import Runbook
from support.site import Site

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]


def test_a_single_broker_moves_to_zookeeper_and_is_joined(new_cluster, zookeeper):
    cluster = new_cluster()
    cluster.start()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    topic, group = api.create_topic(), Group(api)
    api.append(topic, batch(b"kept"))
    assert group.commit(topic, 1) == Error.NONE
    chroot = f"{zookeeper.address}/{cluster.directory.name}"
    variables = {"SETTINGS": broker.settings_file, "ZOOKEEPER": chroot}
    heading = "Moving a single broker to ZooKeeper"
    move = Runbook(heading, "cluster-metadata.md", broker.home, **variables)

    assert broker.terminate() == 0
    move.follow(2)
    move.serve(3, broker)
    broker.wait_ready()
    (broker.log_dirs[0] / "klamm-metadata.redb").unlink()

    api.wait_for_leaders(topic, 1)
    assert [record.value for record in api.read_all(topic)] == [b"kept"]
    assert Group(api, group.name).committed(topic).committed_offset == 1
    cluster.add_broker().settings["zookeeper.connect"] = chroot
    cluster.start()
    site = Site(cluster)
    site.wait_in_sync(site.create_topic([[1, 2]]))
