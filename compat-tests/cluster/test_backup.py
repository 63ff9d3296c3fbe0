"""The steps of docs/backup.md, on one broker with its own store and on three with ZooKeeper."""

import shutil
from dataclasses import dataclass

import pytest

from harness.broker import klamm_binary
from harness.process import ProgramFailed, run
from harness.wait import wait_until
from support.api import EARLIEST, TOPIC_RESOURCE, Error
from support.batches import batch
from support.groups import Group
from support.site import SESSION, SETTINGS, Site
from support.transactions import Transactional, committed_values

pytestmark = pytest.mark.klamm_only("Kafka has no such tools, and hands out ids again")

# A topic without settings of its own loses its records at once.
HASTY_RETENTION = {
    "log.retention.ms": 1,
    "log.retention.check.interval.ms": 100,
    "log.initial.task.delay.ms": 0,
}
UNHURRIED = {"auto.leader.rebalance.enable": False, "transaction.state.log.num.partitions": 3}
KEPT_MS = 10**10


def metadata(action, broker, *arguments, stdin=""):
    return run([klamm_binary(), "metadata", action, broker.settings_file, *arguments], stdin)


class Operator(Site):
    def __init__(self, cluster):
        super().__init__(cluster)
        self.brokers = cluster.brokers
        self.ids = [broker.id for broker in cluster.brokers]
        self.backup = cluster.directory / "backup"

    @property
    def store_file(self):
        return self.brokers[0].log_dirs[0] / "klamm-metadata.redb"

    def export(self):
        metadata("export", self.brokers[0], "--output", self.backup)

    def copy_files(self):
        """As a snapshot of the file system would."""
        zookeeper = self.cluster.zookeeper
        owner = zookeeper or self.brokers[0]
        owner.pause()
        if zookeeper:
            shutil.copytree(zookeeper.home / "data", self.backup)
        else:
            shutil.copy(self.store_file, self.backup)
        owner.resume()

    def lose_store(self):
        """Leaves every broker stopped, and the store stopped and empty."""
        for broker in self.brokers:
            broker.kill()
        if zookeeper := self.cluster.zookeeper:
            zookeeper.kill()
            shutil.rmtree(zookeeper.home / "data")
        else:
            self.store_file.unlink()

    def start_store(self):
        if self.cluster.zookeeper:
            self.cluster.zookeeper.start()

    def import_export(self):
        self.start_store()
        metadata("import", self.brokers[0], stdin=self.backup.read_text())

    def put_files_back(self):
        if zookeeper := self.cluster.zookeeper:
            shutil.copytree(self.backup, zookeeper.home / "data")
        else:
            shutil.copy(self.backup, self.store_file)
        self.start_store()

    def rebuild(self, *options, scanned=None):
        arguments = list(options)
        if len(self.brokers) > 1:
            for broker in scanned or self.brokers:
                scan = self.cluster.directory / f"{broker.name}.json"
                scan.write_text(metadata("scan", broker))
                arguments += ["--scan", scan]
        return metadata("rebuild", self.brokers[0], *arguments)

    def leader_api(self, topic, partitions=1, partition=0):
        self.api.wait_for_leaders(topic, partitions)
        return self.on(self.leader(topic, partition).id)

    def write(self, topic, value):
        """As a new idempotent producer, whose id it returns."""
        leader = self.leader_api(topic)
        producer = leader.new_producer()
        leader.append(topic, batch(value, producer=producer, sequence=0))
        return producer[0]

    def values(self, topic):
        return committed_values(self.leader_api(topic), topic)

    def epoch(self, topic):
        return self.api.partitions(topic)[0].leader_epoch

    def identity(self, *topics):
        return self.api.cluster().cluster_id, [self.api.topic(name).topic_id for name in topics]

    def transact(self, topic, value):
        producer = Transactional(self.leader_api(topic), "transfers")
        producer.write(topic, value)
        assert producer.end(committed=True) == Error.NONE
        return producer.producer[0]


@pytest.fixture
def new_operator(new_cluster):
    def make(brokers):
        cluster = new_cluster(brokers, settings=SETTINGS | HASTY_RETENTION | UNHURRIED)
        if cluster.zookeeper:
            for broker in cluster.brokers:
                broker.settings[SESSION] = 4000
        cluster.start()
        return Operator(cluster)

    return make


@pytest.fixture(params=[1, 3])
def operator(request, new_operator):
    return new_operator(request.param)


@dataclass
class Facts:
    identity: tuple
    epoch: int
    producer_ids: set
    transactional_producer_id: int


def live(operator, back_up):
    """Uses the cluster before and after a backup, and then loses the store.

    Of three brokers, the last leads `orders` in the backup and lacks its later records, and `moved`
    has gone from the first to the second.
    """
    operator.create_topic([operator.ids[::-1]], name="orders", retention_ms=KEPT_MS)
    operator.create_topic([[1]], name="moved", retention_ms=KEPT_MS)
    producer_ids = {operator.write("orders", b"before"), operator.write("moved", b"only copy")}
    transactional_producer_id = operator.transact("orders", b"transaction")
    assert Group(operator.api, "readers").commit("orders", 1) == Error.NONE

    back_up()

    last = operator.brokers[-1]
    last.restart()
    operator.wait_in_sync("orders", "__consumer_offsets", "__transaction_state")
    producer_ids.add(operator.on(last.id).new_producer()[0])
    operator.create_topic([operator.ids], name="later", retention_ms=KEPT_MS)
    if len(operator.brokers) > 1:
        operator.api.reassign("moved", [2])
        operator.wait_for_partition("moved", leader=2, replicas=[2])
        first = operator.brokers[0]
        wait_until("the old log to go", lambda: not first.partition_dir("moved", 0))
        operator.stop(last)
    producer_ids |= {operator.write("orders", b"after"), operator.write("later", b"new")}
    assert Group(operator.api, "readers").commit("orders", 2) == Error.NONE
    identity = operator.identity("orders", "later")
    facts = Facts(identity, operator.epoch("orders"), producer_ids, transactional_producer_id)
    operator.lose_store()
    return facts


def start_stalest_first(operator, facts):
    last = operator.brokers[-1]
    last.start()
    assert operator.api.new_producer()[0] > max(facts.producer_ids)
    assert operator.epoch("orders") > facts.epoch
    if len(operator.brokers) > 1:
        assert operator.api.partitions("orders")[0].leader_id == -1
    operator.cluster.start()


def check_orders(operator, facts):
    operator.wait_in_sync("orders", "__consumer_offsets", "__transaction_state")
    assert operator.write("orders", b"restored") not in facts.producer_ids
    assert operator.transact("orders", b"again") == facts.transactional_producer_id
    written = [b"before", b"transaction", b"after", b"restored", b"again"]
    wait_until("the last marker", lambda: operator.values("orders")[-1] == written[-1])
    assert operator.values("orders") == written
    operator.check_replicas_identical("orders")
    group = Group(operator.api, "readers")
    assert group.committed("orders").committed_offset == 2
    assert group.commit("orders", 3) == Error.NONE


def check_everything(operator, facts):
    check_orders(operator, facts)
    assert operator.identity("orders", "later") == facts.identity
    wait_for_retention(operator)
    assert operator.values("later") == [b"new"]
    assert operator.values("moved") == [b"only copy"]


def wait_for_retention(operator):
    """Until every broker has applied it."""
    for broker_id in operator.ids:
        topic, api = operator.create_topic([[broker_id]]), operator.on(broker_id)
        api.append(topic, batch(b"expires"))
        wait_until("retention", lambda api=api, topic=topic: api.offset(topic, EARLIEST).offset > 0)


def retention_ms(operator, topic):
    return int(operator.api.configs(TOPIC_RESOURCE, topic)["retention.ms"].value)


@pytest.mark.parametrize("backup", ["export", "files"])
def test_backup_is_restored(operator, backup):
    if backup == "export":
        facts = live(operator, operator.export)
        operator.import_export()
    else:
        facts = live(operator, operator.copy_files)
        operator.put_files_back()

    report = operator.rebuild("--restored")
    start_stalest_first(operator, facts)

    check_everything(operator, facts)
    assert "later: rebuilt" in report and "orders: rebuilt" not in report
    assert (retention_ms(operator, "orders"), retention_ms(operator, "later")) == (KEPT_MS, -1)


def test_cluster_is_rebuilt_without_a_backup(operator):
    facts = live(operator, lambda: None)
    operator.start_store()

    report = operator.rebuild()
    start_stalest_first(operator, facts)

    check_everything(operator, facts)
    assert "orders: rebuilt" in report and "ACLs" in report
    assert retention_ms(operator, "orders") == -1
    assert operator.values("orders")[0] == b"before"


def test_brokers_notice_files_that_were_put_back_without_a_rebuild(operator):
    facts = live(operator, operator.copy_files)
    operator.put_files_back()

    start_stalest_first(operator, facts)

    check_orders(operator, facts)
    assert operator.brokers[0].partition_dir("later", 0)
    if len(operator.brokers) > 1:
        (segment,) = operator.brokers[1].log_dirs[0].glob("moved-0.*-stray/*.log")
        assert b"only copy" in segment.read_bytes()


def test_isr_that_shrank_within_an_epoch_is_not_trusted_after_a_restore(new_operator):
    operator = new_operator(3)
    leader, follower, lagging = operator.brokers
    operator.create_topic([[1, 3, 2]], name="orders", retention_ms=KEPT_MS)
    operator.write("orders", b"before")
    operator.copy_files()
    operator.kill(lagging)
    operator.wait_for_partition("orders", isr={1, 2})
    operator.write("orders", b"after")
    seen = follower.log_dirs[0] / "klamm-seen-writes"
    wait_until("the follower's note", lambda: "/orders/" in seen.read_text())
    operator.lose_store()
    operator.put_files_back()

    for broker in (follower, lagging, leader):
        broker.start()

    operator.check_replicas_identical("orders")
    assert operator.values("orders") == [b"before", b"after"]


def test_state_that_goes_back_under_running_brokers_is_raised(new_site):
    site = new_site(2, UNHURRIED)
    topic = site.create_topic([[1, 2]])
    site.cluster.broker(1).restart()
    site.wait_for_partition(topic, leader=2, isr={1, 2})
    site.on(2).append(topic, batch(b"kept"))
    used = site.api.partitions(topic)[0].leader_epoch

    with site.tree() as tree:
        path = f"/brokers/topics/{topic}/partitions/0/state"
        tree.write(path, tree.read(path) | {"leader": 1, "leader_epoch": 0, "isr": [1]})
        wait_until("a later epoch", lambda: tree.read(path)["leader_epoch"] > used, timeout=30)

    site.check_replicas_identical(topic)
    assert b"kept" in site.stored(1, topic)


def test_rebuild_refuses_a_gap_and_a_store_in_use(new_operator):
    operator = new_operator(3)
    operator.create_topic([[3], [1]], name="spread", retention_ms=KEPT_MS)
    with pytest.raises(ProgramFailed, match="already holds a cluster"):
        operator.rebuild()
    operator.lose_store()
    operator.start_store()

    with pytest.raises(ProgramFailed, match="no scan has a log of these partitions of spread: 0"):
        operator.rebuild(scanned=operator.brokers[:2])

    assert "spread: rebuilt" in operator.rebuild()
