"""The steps of docs/takeover.md, with its commands as they are written."""

import re

import pytest

from harness.broker import Kafka3, Klamm
from harness.java import tool
from harness.process import ProgramFailed
from support.load import Load
from support.mixed import runs_kafka
from support.runbooks import Runbook
from support.takeover import ALL_FEATURES, feature_levels

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("runs both products")]


class Operator:
    """Each method is a section of the page. Nothing but the page's commands says when to go on."""

    def __init__(self, site):
        self.site = site

    def run(self, heading, step, broker, stdin=""):
        return Runbook(heading, "takeover.md", SETTINGS=broker.settings_file).follow(step, stdin)

    def serve(self, heading, step, broker):
        broker.become(Klamm)
        runbook = Runbook(heading, "takeover.md", SETTINGS=broker.settings_file)
        runbook.serve(step, broker)

    def check(self):
        for broker in self.site.cluster.brokers:
            self.run("Before the first swap", 1, broker)

    def swap_next(self):
        heading = "Swapping a broker"
        status = self.run(heading, 1, self.site.cluster.broker(1))
        named = re.fullmatch(r"Broker (\d+) may be swapped next\.", status.splitlines()[-1])
        broker = self.site.cluster.broker(int(named[1]))
        broker.terminate()
        self.serve(heading, 3, broker)
        assert re.search(rf"^{broker.id} +Klamm ", self.run(heading, 4, broker), re.M)
        return broker

    def swap_back(self, broker):
        heading = "Swapping a broker back"
        self.run(heading, 1, broker)
        assert broker.terminate() == 0
        broker.become(Kafka3)
        broker.launch()
        assert re.search(rf"^{broker.id} +Kafka ", self.run(heading, 4, broker), re.M)

    def swap_all(self):
        heading, brokers = "All brokers at once", self.site.cluster.brokers
        self.run(heading, 1, brokers[0])
        for broker in brokers:
            broker.terminate()
        for broker in brokers:
            self.serve(heading, 4, broker)

    def swap_all_back(self):
        brokers = self.site.cluster.brokers
        self.run("All brokers back at once", 1, brokers[0])
        for broker in brokers:
            assert broker.terminate() == 0
        for broker in brokers:
            broker.become(Kafka3)
            broker.launch()

    def finish(self, broker):
        assert "No broker runs Kafka" in self.run("Finishing", 1, broker)
        assert "There is no way back" in self.run("Finishing", 2, broker, stdin="finish\n")


@pytest.mark.parametrize("release", ["3.9", "2.8"])
def test_brokers_are_swapped_and_swapped_back_and_the_move_is_finished(new_kafka, release):
    site = new_kafka(3, release, {"min.insync.replicas": 2})
    site.cluster.start()
    operator, topic = Operator(site), site.create_topic()

    with Load(site.cluster, topic, 3) as load:
        load.wait_for_progress()
        site.wait_whole(topic, "__consumer_offsets")
        operator.check()
        controller = site.controller()
        first = operator.swap_next()
        with pytest.raises(ProgramFailed):
            upgrade = "upgrade", "--feature", "group.version=1"
            tool("kafka-features", "--bootstrap-server", first.address, *upgrade)
        assert feature_levels(site.on(first.id)) == {}
        operator.swap_back(first)
        assert [operator.swap_next() for _ in range(3)][-1] is controller
        operator.swap_back(first)
        load.wait_for_progress()
        assert operator.swap_next() is first
        operator.finish(first)
        site.wait_everywhere("the features", lambda api: feature_levels(api) == ALL_FEATURES)

        site.stop(first)
        first.become(Kafka3)
        first.launch()
        assert first.wait() != 0 and "klamm.migration.finished" in first.output()
        first.become(Klamm)
        site.start(first)
        load.wait_for_progress()
        load.verify()

    assert not any(map(runs_kafka, site.cluster.brokers))
    site.check_replicas_identical(topic)


def test_all_brokers_change_at_once(new_kafka):
    site = new_kafka(2)
    site.cluster.start()
    operator, topic = Operator(site), site.create_topic([[1, 2], [2, 1]])

    with Load(site.cluster, topic, 2) as load:
        load.wait_for_progress()
        site.wait_whole(topic, "__consumer_offsets")
        operator.swap_all()
        load.wait_for_progress()
        operator.swap_all_back()
        load.wait_for_progress()
        operator.swap_all()
        operator.finish(site.cluster.broker(1))
        load.wait_for_progress()
        load.verify()
