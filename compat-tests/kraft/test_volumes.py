"""Klamm starts on the volumes of real Kafka in KRaft mode, and Kafka then refuses them."""

import itertools
import random
import shutil

import pytest

from harness.broker import klamm_binary
from harness.java import KAFKA_3, KAFKA_4, kafka_release
from harness.process import ProgramFailed, run
from harness.wait import wait_until
from support.api import Api
from support.batches import batch
from support.kraft import METADATA_LOG, ImportOnly, KraftNode, KraftSite, killed_at, version_of
from support.kraft_estate import KraftEstate
from support.rights import DENY, acl, acl_filter, succeed
from support.startup import refusal
from support.takeover import files

pytestmark = pytest.mark.klamm_only("runs both products")

long = pytest.mark.long
RELEASES = {"3.9": KAFKA_3, "4.4": KAFKA_4}
# The calls that make a step of the import durable, and those that send one to ZooKeeper.
FILE_CALLS = ["fsync", "fdatasync", "rename", "pwrite64", "unlink"]
NETWORK_CALLS = "writev,sendto"


def filled(site, release):
    estate = KraftEstate(site, is_kafka_4=release == "4.4")
    site.start_kafka()
    estate.fill()
    return estate


def check_whole(site, estate):
    """Also after new writes and a restart, between which Kafka is refused on every node."""
    estate.check()
    estate.grow()
    for broker in site.cluster.brokers:
        assert "The move is one way" in broker.output()
        assert broker.terminate() == 0
    for node in site.nodes:
        before = files(node)
        assert "klamm" in site.kafkas_refusal(node).replace(str(node.home), "")
        assert files(node) == before
    for broker in site.cluster.brokers:
        broker.launch()
    estate.check()


@pytest.mark.parametrize(
    ("release", "is_killed"),
    [
        ("4.4", True),
        pytest.param("4.4", False, marks=long),
        pytest.param("3.9", True, marks=long),
        pytest.param("3.9", False, marks=long),
    ],
)
def test_one_node_opens_whole(new_cluster, release, is_killed):
    site = KraftSite(new_cluster, RELEASES[release], log_dirs=2)
    (broker,) = site.cluster.brokers
    estate = filled(site, release)
    site.stop_all(is_killed)
    log = broker.log_dirs[0] / METADATA_LOG
    kept = {path: path.read_bytes() for path in log.iterdir()}
    assert any(path.suffix == ".checkpoint" and int(path.name[:20]) > 0 for path in kept)

    site.become_klamm()
    site.start_klamm()

    assert ("not closed cleanly" in broker.output()) == is_killed
    check_whole(site, estate)
    assert {path: path.read_bytes() for path in log.iterdir()} == kept


@long
@pytest.mark.parametrize("release", RELEASES)
def test_one_node_is_killed_at_every_step_of_its_import(new_cluster, tmp_path, release):
    """With a dynamic quorum, and a directory of its own for KRaft's log."""
    site = KraftSite(new_cluster, RELEASES[release], log_dirs=2)
    (broker,) = site.cluster.brokers
    own = broker.home / "metadata"
    voter = broker.settings.pop("controller.quorum.voters").removeprefix("1@")
    broker.settings |= {"controller.quorum.bootstrap.servers": voter, "metadata.log.dir": own}
    broker.format_arguments = ("--standalone",)
    estate = filled(site, release)
    site.stop_all(is_killed=False)
    directories, pristine = [own, *broker.log_dirs], tmp_path / "pristine"
    for directory in directories:
        shutil.copytree(directory, pristine / directory.name)
    broker.__class__ = ImportOnly

    def restore():
        for directory in directories:
            shutil.rmtree(directory)
            shutil.copytree(pristine / directory.name, directory)

    def imports(wrapper=()):
        broker.wrapper = wrapper
        broker.launch()
        status = broker.wait()
        assert status in {0, -9}, broker.output()[-2000:]
        return status == 0

    def outcome():
        assert imports()
        exported = run([klamm_binary(), "metadata", "export", broker.settings_file])
        return exported, [version_of(directory) for directory in directories]

    expected, seen = outcome(), set()
    for call in FILE_CALLS:
        for count in itertools.count(1):
            restore()
            if imports(killed_at(call, count, tmp_path / "strace")):
                break
            seen.add(tuple(version_of(directory) for directory in directories))
            assert outcome() == expected, (call, count)
    assert {("1", "1", "1"), ("klamm-importing", "1", "1"), ("klamm",) * 3} <= seen

    restore()
    chooser = random.Random(release)
    for _ in range(20):
        imports(killed_at(chooser.choice(FILE_CALLS), chooser.randint(1, 4), tmp_path / "strace"))
    broker.wrapper = []
    site.become_klamm()
    site.start_klamm()
    check_whole(site, estate)


@long
@pytest.mark.parametrize("release", RELEASES)
def test_three_nodes_open_whole_through_kills_and_the_stale_copy_is_not_taken(
    new_cluster, zookeeper, tmp_path, release
):
    site = KraftSite(new_cluster, RELEASES[release], brokers=3, zookeeper=zookeeper)
    estate = filled(site, release)
    stale, *others = site.cluster.brokers
    site.stop(stale)
    late = site.create_topic([[2, 3]])
    Api(site.leader(late).address).append(late, batch(b"late"))
    for broker in others:
        broker.kill()
    site.become_klamm()

    before = files(stale)
    stale.launch()
    wait_until("it to wait", lambda: "Yet to start: 2,3" in stale.output())
    assert stale.terminate() == 0
    assert files(stale) == before

    chooser, kills = random.Random(release), 0
    for broker in site.cluster.brokers:
        broker.__class__ = ImportOnly
    waiting = list(site.cluster.brokers)

    def all_have_imported():
        nonlocal kills
        for broker in [each for each in waiting if not each.running]:
            if broker.wrapper and broker.wait() == 0:
                waiting.remove(broker)
                continue
            assert not broker.wrapper or broker.wait() == -9, broker.output()[-2000:]
            kills += bool(broker.wrapper)
            calls, count = NETWORK_CALLS, chooser.randint(1, 10 + 4 * kills)
            if chooser.random() < 0.4:
                calls, count = chooser.choice(["fsync", "rename"]), chooser.randint(1, 2)
            broker.wrapper = killed_at(calls, count, tmp_path / f"strace-{broker.id}")
            broker.launch()
        return not waiting

    wait_until("every import to get through", all_have_imported)
    assert kills >= 3
    for broker in site.cluster.brokers:
        broker.wrapper = []
    site.become_klamm()
    site.start_klamm()

    site.api.wait_for_leaders(late, 1)
    assert [each.value for each in Api(site.leader(late).address).read_all(late)] == [b"late"]
    check_whole(site, estate)


@long
@pytest.mark.parametrize(("release", "controllers"), [("3.9", 1), ("4.4", 3)])
def test_nodes_that_are_only_controllers_take_part(new_cluster, zookeeper, release, controllers):
    site = KraftSite(new_cluster, RELEASES[release], 3, controllers, zookeeper)
    estate = filled(site, release)
    site.stop_all(is_killed=False)

    site.become_klamm()
    site.start_klamm()

    check_whole(site, estate)
    assert not any("stopped uncleanly" in broker.output() for broker in site.cluster.brokers)


@long
def test_the_oldest_release_opens(new_cluster):
    site = KraftSite(new_cluster, kafka_release("3.3.2"))
    (broker,) = site.cluster.brokers
    site.start_kafka()
    topic = site.create_topic([[1]], retention_ms=10**10)
    topic_id = site.api.topic(topic).topic_id
    site.api.append(topic, batch(b"kept"), version=9)
    site.stop_all(is_killed=False)

    site.become_klamm()
    site.start_klamm()

    assert site.api.topic(topic).topic_id == topic_id
    assert [record.value for record in site.api.read_all(topic)] == [b"kept"]
    broker.terminate()
    assert "klamm" in site.kafkas_refusal(broker).replace(str(broker.home), "")


@long
def test_kafka_goes_on_after_a_refusal(new_cluster):
    site = KraftSite(new_cluster, KAFKA_4)
    (broker,) = site.cluster.brokers
    site.start_kafka()
    group = acl("eve", "Group", "Read", "a/b", permission=DENY)
    succeed(site.api, "CreateAcls", 3, {"creations": [group]})
    check = [klamm_binary(), "import-kraft", "--check", broker.settings_file]
    with pytest.raises(ProgramFailed, match="Stop every Kafka node first"):
        run(check)
    site.stop_all(is_killed=False)
    before = files(broker)

    site.become_klamm()

    assert 'an ACL on "a/b"' in refusal(broker)
    assert files(broker) == before
    broker.__class__ = KraftNode
    site.start_kafka()
    succeed(site.api, "DeleteAcls", 3, {"filters": [acl_filter("eve")]})
    site.stop_all(is_killed=False)
    before = files(broker)
    assert run(check).startswith("This node can be imported")
    assert files(broker) == before
