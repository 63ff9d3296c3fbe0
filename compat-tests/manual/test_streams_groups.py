"""The commands of docs/streams-groups.md."""

import re

from differential.messages import build
from harness.broker import Klamm
from harness.cluster import Product
from support.api import GROUP_RESOURCE, Api, Error
from support.batches import batch
from support.groups import Group
from support.reader import MARKS, blocks, reader_fixture, words  # noqa: F401
from support.streams import QUICK_HEARTBEATS, joining, owning, subtopology

pytestmark = MARKS
PAGE = "streams-groups.md"


def test_the_feature_is_turned_on_after_a_takeover(reader):
    (upgrade,) = blocks(PAGE, "Streams groups")
    cluster = reader.start_cluster(product=Product.KAFKA_3)
    cluster.broker(1).terminate()
    cluster.broker(1).become(Klamm)
    cluster.start()

    def level():
        described = reader.run("klamm features --bootstrap-server localhost:9092 describe").out
        return re.search(r"streams\.version.*FinalizedVersionLevel: (\d+)", described)[1]

    assert level() == "0"
    reader.run(upgrade)
    assert level() == "1"


def test_one_group_gets_standby_replicas(reader):
    (alter,) = blocks(PAGE, "Settings of one group")
    api = Api(reader.start_cluster().bootstrap)
    reader.run(alter)
    key = "streams.num.standby.replicas"
    assert api.configs(GROUP_RESOURCE, "orders")[key].value == "1"
    assert api.configs(GROUP_RESOURCE, "other")[key].value == "0"


def test_an_application_is_inspected_and_reset(reader):
    describe, preview = blocks(PAGE, "Inspecting and resetting")
    api = Api(reader.start_cluster(settings=QUICK_HEARTBEATS).bootstrap)
    changelog = api.create_topic(name="orders-store-changelog")
    api.create_topic(name="purchases")
    api.append("purchases", batch(*[b"tea"] * 5))
    group = Group(api, "orders")
    assert group.commit("purchases", 2) == Error.NONE

    def heartbeat(fields):
        member = {"group_id": "orders", "member_id": "a"}
        reply = api.call(build("StreamsGroupHeartbeat", 1, member | fields))
        assert reply.error_code == Error.NONE, reply
        return reply

    joined = heartbeat(
        joining("orders", "a", subtopology("0", "purchases", changelogs=[changelog]))
    )
    heartbeat({"member_epoch": joined.member_epoch, **owning([0])})
    assert "ACTIVE: 0:[0];" in reader.run(describe).out
    assert "orders purchases 0 3" in words(reader.run(describe.replace("--members", "")).out)

    heartbeat({"member_epoch": -1})
    previewed = reader.run(preview).out
    assert "purchases" in previewed and changelog in previewed
    assert group.committed("purchases").committed_offset == 2
    assert api.partitions(changelog)

    reader.run(preview.replace("--dry-run", ""))
    assert group.committed("purchases").committed_offset == 0
    assert not api.partitions(changelog)
