"""Each alert is raised by a real fault, and cleared by the commands of its runbook."""

import re
from contextlib import closing

import pytest
from confluent_kafka import ShareConsumer
from kazoo.security import OPEN_ACL_UNSAFE, make_acl

from harness.cache import CHECKOUT
from harness.ports import Port
from harness.wait import wait_until
from support.api import Error, unique
from support.batches import batch
from support.console import console_url
from support.damage import flip_a_bit
from support.groups import Group
from support.pki import Pki
from support.prometheus import Prometheus
from support.runbooks import Runbook
from support.secured import listen
from support.share_tools import Queue
from support.tools import NativeTools

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own runbooks")]


class Operator:
    """Watches a cluster with the rules, in which seconds stand for the minutes of each wait."""

    def __init__(self, site, directory):
        self.site, self._directory, self.prometheus = site, directory, None
        rules = (CHECKOUT / "docker/monitoring/alerts.yaml").read_text()
        self._rules = directory / "alerts.yaml"
        self._rules.write_text(re.sub(r"(for: |offset )(\d+)m", r"\1\2s", rules))
        # A scrape target must keep its port through a restart.
        self._ports = [Port() for _ in site.cluster.brokers]
        for broker, port in zip(site.cluster.brokers, self._ports, strict=True):
            broker.settings["klamm.http.listener"] = port.address

    def start(self):
        self.site.cluster.start()
        self.scrape(self.site.cluster.brokers)
        return self.site.cluster.brokers

    def scrape(self, brokers, job="klamm"):
        if self.prometheus:
            self.prometheus.close()
        directory = self._directory / unique(job)
        self.prometheus = Prometheus(directory, brokers, self._rules, job)
        self.prometheus.start()
        wait_until("a scrape", lambda: len(self.prometheus.query("up == 1")) == len(brokers))

    def paged(self, alert, broker, **variables):
        """Waits for the alert to fire, and opens its runbook."""
        firing = f'ALERTS{{alertname="{alert}", alertstate="firing"}}'
        wait_until(alert, lambda: self.prometheus.query(firing))
        bootstrap = ",".join(each.address for each in self.site.cluster.serving())
        return Runbook(alert, BOOTSTRAP=bootstrap, HTTP=console_url(broker), **variables)

    def wait_until_over(self, alert):
        wait_until(f"the end of {alert}", lambda: alert not in self.prometheus.alerts())

    def close(self):
        if self.prometheus:
            self.prometheus.close()
        for port in self._ports:
            port.release()


@pytest.fixture
def new_operator(new_site, tmp_path):
    made = []

    def make(brokers=2, settings=None):
        made.append(Operator(new_site(brokers, settings, start=False), tmp_path))
        return made[-1], made[-1].site

    yield make
    for operator in made:
        operator.close()


def test_not_scraped(new_operator):
    operator, _ = new_operator(1)
    brokers = operator.start()
    operator.scrape(brokers, job="kafka")
    operator.paged("KlammNotScraped", brokers[0])

    operator.scrape(brokers)

    operator.wait_until_over("KlammNotScraped")


def test_broker_down(new_operator):
    operator, site = new_operator()
    _, broker = operator.start()
    site.create_topic([[1, 2], [2, 1]])
    broker.pause()
    runbook = operator.paged("KlammBrokerDown", broker)

    assert "timed out" in runbook.step(1)
    broker.kill()
    assert "Failed to connect" in runbook.step(1)
    broker.launch()
    assert runbook.step(2).endswith("ready\n")

    operator.wait_until_over("KlammBrokerDown")


def test_store_unreachable(new_operator, zookeeper, relay):
    operator, site = new_operator()
    connect = site.cluster.zookeeper_connect.replace(zookeeper.address, relay.address)
    site.cluster.broker(1).settings["zookeeper.connect"] = connect
    lost, other = operator.start()

    for cause, answer in [(zookeeper, "ready"), (relay, "cut off from the store")]:
        topic = site.create_topic([[lost.id, other.id]])
        site.wait_in_sync(topic)
        cause.pause()
        try:
            runbook = operator.paged("KlammStoreUnreachable", lost)
            wait_until(answer, lambda runbook=runbook, answer=answer: answer in runbook.step(1))
        finally:
            cause.resume()
        assert runbook.step(2).endswith("ready\n")
        operator.wait_until_over("KlammStoreUnreachable")


def test_no_controller(new_operator):
    operator, site = new_operator()
    brokers = operator.start()
    controller = site.controller()
    (other,) = (it for it in brokers if it is not controller)
    operator.scrape([other])
    assert operator.paged("KlammNoController", other).step(1).split()[1] == str(controller.id)
    operator.scrape(brokers)
    operator.wait_until_over("KlammNoController")

    with site.tree() as tree:
        tree.client.set_acls(
            "/controller_epoch", [make_acl("world", "anyone", read=True, admin=True)]
        )
        tree.client.delete("/controller")
        runbook = operator.paged("KlammNoController", other)
        assert runbook.step(1).split()[1] == "-1"
        tree.client.set_acls("/controller_epoch", OPEN_ACL_UNSAFE)

    operator.wait_until_over("KlammNoController")


def test_partitions_offline(new_operator):
    operator, site = new_operator()
    complete, stale = operator.start()
    topic = site.create_topic([[1, 2]])
    site.api.append(topic, batch(b"on both"))
    site.stop(stale)
    site.api.append(topic, batch(b"on one"))
    complete.terminate()
    site.start(stale)
    runbook = operator.paged("KlammPartitionsOffline", stale, TOPIC=topic)

    assert re.search(rf"{topic}.*Replicas: 1,2", runbook.step(1))
    runbook.step(3)
    wait_until("a leader", lambda: topic not in runbook.step(1))
    assert "Completed" in runbook.step(4)

    operator.wait_until_over("KlammPartitionsOffline")
    assert [record.value for record in site.api.read_all(topic)] == [b"on both"]


def test_partitions_under_min_isr(new_operator):
    operator, site = new_operator()
    leader, follower = operator.start()
    topic = site.create_topic([[1, 2]], min_insync_replicas=2)
    site.stop(follower)
    runbook = operator.paged("KlammPartitionsUnderMinIsr", leader, TOPIC=topic)

    assert re.search(rf"{topic}.*Replicas: 1,2\s+Isr: 1\s", runbook.step(1))
    runbook.step(3)
    operator.wait_until_over("KlammPartitionsUnderMinIsr")
    site.api.append(topic, batch(b"one copy"))
    site.start(follower)
    site.wait_in_sync(topic)
    assert "Completed" in runbook.step(4)
    assert runbook.step(1) == ""


def test_partitions_under_replicated(new_operator):
    operator, site = new_operator()
    leader, follower = operator.start()
    topic = site.create_topic([[1, 2]], leader_replication_throttled_replicas="*")
    with site.tree() as tree:
        throttle = {"leader.replication.throttled.rate": "100"}
        tree.write("/config/brokers/1", {"version": 1, "config": throttle})
    site.stop(follower)
    for _ in range(8):
        site.api.append(topic, batch(bytes(900_000)))
    site.start(follower)
    runbook = operator.paged("KlammPartitionsUnderReplicated", follower)

    assert re.search(rf"{topic}.*Replicas: 1,2\s+Isr: 1\s", runbook.step(1))
    assert "replicas out of sync" in runbook.step(2)
    assert "leader.replication.throttled.rate=100 " in runbook.step(3)
    runbook.step(4, BROKER=leader.id)

    operator.wait_until_over("KlammPartitionsUnderReplicated")


def test_isr_flapping(new_operator):
    operator, site = new_operator(settings={"zookeeper.session.timeout.ms": 60_000})
    leader, follower = operator.start()
    topic = site.create_topic([[1, 2]])
    for _ in range(4):
        follower.pause()
        site.api.append(topic, batch(b"waits for the drop"))
        follower.resume()
        site.wait_in_sync(topic)
    runbook = operator.paged("KlammIsrFlapping", leader)

    dropped = f"Broker {follower.id} has left the ISR"
    wait_until("the drops", lambda: runbook.step(1).count(dropped) >= 4)


def test_log_dir_offline(new_operator, new_disks):
    operator, site = new_operator(settings={"log.dir.failure.timeout.ms": 3000})
    disk = new_disks(site.cluster)[0]
    operator.start()
    site.create_topic([[1, 2]])

    with disk.frozen():
        runbook = operator.paged("KlammLogDirOffline", disk.broker)
        assert "data-0" in runbook.step(1, disk.broker.output())

    assert runbook.step(3).endswith("ready\n")
    operator.wait_until_over("KlammLogDirOffline")


def test_log_dir_filling_up_and_full(new_operator, new_disks):
    operator, site = new_operator(1, {"log.retention.check.interval.ms": 500})
    (disk,) = new_disks(site.cluster, size=100 * 2**20)
    (broker,) = operator.start()
    small, large = site.create_topic([[1]]), site.create_topic([[1]])
    site.api.append(small, batch(b"kept"))

    # A directory that has refused a batch takes produces again while it has room for smaller ones.
    def fills_up():
        site.api.produce(large, batch(bytes(min(900_000, disk.free_bytes // 100))))
        return operator.prometheus.query("min_over_time(klamm_log_dir_full[3s]) == 1")

    wait_until("the disk to fill", fills_up)
    operator.paged("KlammLogDirFillingUp", broker)
    runbook = operator.paged("KlammLogDirFull", broker, TOPIC=large, RETENTION_MS=1000)

    assert large in runbook.step(2).splitlines()[0]
    runbook.step(3)
    wait_until("room", lambda: runbook.step(4).endswith(" 0\n"))

    site.api.append(small, batch(b"accepted"))
    operator.wait_until_over("KlammLogDirFull")
    operator.wait_until_over("KlammLogDirFillingUp")


def test_replicas_damaged(new_operator):
    operator, site = new_operator(1)
    (broker,) = operator.start()
    topic = site.create_topic([[1]])
    for value in [b"first", b"second", b"third"]:
        site.api.append(topic, batch(value))
    broker.terminate()
    (segment,) = broker.partition_dir(topic, 0).glob("*.log")
    flip_a_bit(segment, segment.read_bytes().index(b"second"))
    broker.start()
    wait_until("the damage to be found", lambda: site.api.fetch(topic, 1).error_code != Error.NONE)
    runbook = operator.paged("KlammReplicasDamaged", broker, SETTINGS=broker.settings_file)

    assert f"{topic}-0" in runbook.step(1, broker.output())
    broker.terminate()
    assert "Missing offsets: 1-1" in runbook.step(3)
    assert "Repairs: 1" in runbook.step(4, PARTITION=f"{topic}-0")
    broker.start()

    site.api.wait_for_leaders(topic, 1)
    wait_until("a healthy scrape", lambda: operator.prometheus.query("klamm_damaged_replicas == 0"))
    operator.wait_until_over("KlammReplicasDamaged")


def test_consumer_group_stalled(new_operator):
    operator, site = new_operator(1)
    (broker,) = operator.start()
    topic = site.create_topic([[1]])
    group = Group(site.api)
    assert group.commit(topic, 0) == Error.NONE
    member = group.settle()

    def falls_behind():
        site.api.append(topic, batch(b"unread"))
        return operator.prometheus.query('ALERTS{alertname=~".*Stalled", alertstate="firing"}')

    wait_until("the group to stall", falls_behind)
    runbook = operator.paged("KlammConsumerGroupStalled", broker, GROUP=group.name, TOPIC=topic)

    assert re.search(rf"{topic} +0 +0 +\d+ +[1-9]", runbook.step(1))
    group.leave(member)
    runbook.step(3, INDEX=0)

    assert re.search(rf"{topic} +0 +1 ", runbook.step(1))
    operator.wait_until_over("KlammConsumerGroupStalled")


def test_share_group_stalled(new_operator, tmp_path):
    operator, site = new_operator(1)
    (broker,) = operator.start()
    (tools := tmp_path / "tools").mkdir()
    queue = Queue(NativeTools(tools), broker.address, site.create_topic([[1]]))
    queue.configure("errors.deadletterqueue.topic.name=dlq.jobs")
    site.api.append(queue.topic, batch(b"good", b"poison"))
    queue.take(1)
    queue.take(1, "--reject")

    settings = {"bootstrap.servers": broker.address, "group.id": queue.group}
    with closing(ShareConsumer(settings)) as worker:
        worker.subscribe([queue.topic])

        def falls_behind():
            site.api.append(queue.topic, batch(*[b"job"] * 100))
            worker.poll(0.1)
            return operator.prometheus.query('ALERTS{alertname=~".*Stalled", alertstate="firing"}')

        wait_until("the group to stall", falls_behind)
        runbook = operator.paged("KlammShareGroupStalled", broker, GROUP=queue.group)
        assert re.search(rf"{queue.topic} +0 +1 +[1-9]", runbook.step(1))
        assert "errors.deadletterqueue.topic.name=dlq.jobs" in runbook.step(2)
        assert "dead letters" in broker.output()
        runbook.step(3, DEAD_LETTERS="dlq.jobs")

        def recovered():
            worker.poll(0.1)
            return "KlammShareGroupStalled" not in operator.prometheus.alerts()

        wait_until("the group to go on", recovered)
    wait_until("the dead letter", lambda: site.api.offset("dlq.jobs", -1).offset == 1)


def test_a_certificate_that_expires_soon(new_operator, tmp_path):
    operator, site = new_operator(1)
    (broker,), pki = site.cluster.brokers, Pki(tmp_path / "pki")
    listen(broker, SSL="SSL")
    store = pki.issue("broker", days=10).pem
    broker.settings |= {"ssl.keystore.type": "PEM", "ssl.keystore.location": store}
    operator.start()

    runbook = operator.paged("KlammCertificateExpiring", broker)

    assert re.search(r'subject="CN=broker".* 9$', runbook.step(1), re.M)
    runbook.step(2, RENEWED=pki.issue("renewed").pem, STORE=store)
    operator.wait_until_over("KlammCertificateExpiring")
