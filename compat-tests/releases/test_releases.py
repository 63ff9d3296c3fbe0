"""What each release stored, up to a `kill -9`, opens whole in this build."""

import json
import re
import tarfile
from types import SimpleNamespace

import pytest

from releases import write
from releases.listed import RELEASES
from support.api import EARLIEST, GROUP_RESOURCE, LATEST, TOPIC_RESOURCE, Api, Error
from support.batches import CODECS, batches_in
from support.consumer_protocol import describe
from support.groups import Group
from support.rights import OPERATIONS, acl_filter, succeed
from support.scram import can_write
from support.transactions import Transactional, committed_values

pytestmark = pytest.mark.klamm_only("the data is Klamm's")


def test_the_page_lists_every_release_that_has_an_archive():
    assert RELEASES
    assert set(RELEASES) == {path.name.partition(".")[0] for path in write.ARCHIVES.iterdir()}


@pytest.mark.parametrize("store", write.STORES)
@pytest.mark.parametrize("release", RELEASES)
def test_data_of_a_release_opens_whole(new_cluster, release, store):
    cluster = new_cluster(settings=write.SETTINGS, zookeeper=store == "zookeeper")
    sasl = write.configure(cluster)
    with tarfile.open(write.ARCHIVES / f"{release}.{store}.tar.xz") as archive:
        archive.extractall(cluster.directory, filter="data")
    facts = json.loads((cluster.directory / write.FACTS).read_text())

    cluster.start()

    api = Api(cluster.bootstrap)
    check_topics(api, facts)
    check_records(api, facts)
    check_transactions(api, facts)
    check_groups(api, facts)
    check_rights(api, sasl)
    assert not re.search(" (WARN|ERROR) ", cluster.brokers[0].output())


def check_topics(api, facts):
    assert api.cluster().cluster_id == facts["cluster_id"]
    for name, config in write.TOPICS.items():
        api.wait_for_leaders(name, 1)
        assert str(api.topic(name).topic_id) == facts["topic_ids"][name]
        found = api.configs(TOPIC_RESOURCE, name)
        assert {key: found[key].value for key in config} == config


def records(api, topic):
    """The offset and value of each, through every segment."""
    found, offset = [], api.offset(topic, EARLIEST).offset
    while offset < api.offset(topic, LATEST).offset:
        for batch in batches_in(api.fetch(topic, offset).records):
            found += [(record.offset, record.value) for record in batch]
            offset = batch.last_offset + 1
    return found


def check_records(api, facts):
    last = len(CODECS) - 1
    resent = write.plain_batch(last, facts["producer"])
    assert api.append("plain", resent) == last
    assert records(api, "plain") == list(enumerate(codec.encode() * 100 for codec in CODECS))[1:]
    assert api.offset("plain", write.at(2) - 1).offset == 2
    assert records(api, "compacted") == [(1, b"b1"), (2, b"a2"), (3, b"c1")]


def check_transactions(api, facts):
    visible = [value for value in committed_values(api, "transactional") if value != b"after"]
    assert visible == [b"committed"] * len(write.TRANSACTIONS)
    assert records(api, "transactional")[-1] == (8, b"after")
    for name, (producer_id, epoch) in facts["transactions"].items():
        assert Transactional(api, name).producer == (producer_id, epoch + 1)
    taken = [facts["producer"], *facts["transactions"].values()]
    assert api.new_producer()[0] > max(producer_id for producer_id, _ in taken)


def check_groups(api, facts):
    classic = Group(api, "classic")
    position = classic.committed("plain")
    assert (position.committed_offset, position.metadata) == (2, "mine")
    assert classic.heartbeat(SimpleNamespace(**facts["classic_member"])) == Error.NONE
    assert [member.member_assignment for member in classic.describe().members] == [b"share"]

    assert Group(api, "consumer").committed("plain").committed_offset == 3
    (member,) = describe(api, "consumer").members
    (share,) = member.assignment.topic_partitions
    assert (member.member_id, share.topic_name, share.partitions) == ("scripted", "plain", [0])
    key, value = write.GROUP_CONFIG
    assert api.configs(GROUP_RESOURCE, "consumer")[key].value == value


def check_rights(api, sasl):
    (resource,) = succeed(api, "DescribeAcls", 3, acl_filter(write.USER)).resources
    assert resource.resource_name == "plain"
    assert [entry.operation for entry in resource.acls] == [OPERATIONS["Write"]]
    assert can_write(sasl, write.USER, write.PASSWORD, "plain")
