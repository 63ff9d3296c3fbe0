"""The commands of docs/upgrading.md. releases/ has the upgrade from an earlier binary."""

import re

import pytest

from harness.wait import wait_until
from support.console import CONSOLE, console_url
from support.operations import klamm
from support.runbooks import Runbook

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]


def test_a_single_broker_shows_its_stored_settings_and_is_awaited(new_cluster):
    cluster = new_cluster(settings=CONSOLE)
    cluster.start()
    (broker,), setting = cluster.brokers, "log.retention.ms=123456"
    klamm(broker.address, "configs", "--alter", "--broker", 1, "--add-config", setting).ok()

    before = Runbook("Before you upgrade", "upgrading.md", BOOTSTRAP=broker.address)
    wait_until("the stored setting", lambda: setting in before.follow(2))
    assert broker.terminate() == 0
    broker.log.write_text("")
    broker.launch()

    upgrade = Runbook("Upgrading a single broker", "upgrading.md", HTTP=console_url(broker))
    assert upgrade.follow(4).endswith("ready\n")
    assert setting in before.follow(2)


def test_a_cluster_shows_its_missing_replicas_and_its_features(new_site):
    site = new_site(2)
    topic = site.create_topic([[1, 2]])
    upgrade = Runbook("Upgrading a cluster", "upgrading.md", BOOTSTRAP=site.api.address)

    assert upgrade.follow(2) == ""
    assert re.search(r"share\.version.*FinalizedVersionLevel: [1-9]", upgrade.follow(0))
    site.stop(site.cluster.broker(2))
    wait_until("the missing replica", lambda: topic in upgrade.follow(2))
