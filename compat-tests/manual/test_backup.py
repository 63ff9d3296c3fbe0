"""The commands of docs/backup.md, as they are written. cluster/test_backup.py tests the guards."""

import shutil

import pytest

from harness.wait import wait_until
from support.api import TOPIC_RESOURCE
from support.batches import batch
from support.manual import follow, path_with_tools
from support.runbooks import Runbook

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]

KEPT_MS = "10000000000"


@pytest.fixture
def site(new_site):
    site = new_site()
    site.create_topic([[1, 2, 3]], name="orders", retention_ms=KEPT_MS)
    site.api.wait_for_leaders("orders", 1)
    site.api.append("orders", batch(b"kept"))
    return site


def on_machine(broker, heading):
    return Runbook(heading, "backup.md", broker.home)


def lose_the_store(site):
    """Stops the brokers, and gives them an empty chroot."""
    for broker in site.cluster.brokers:
        broker.kill()
        broker.settings["zookeeper.connect"] += "-empty"
        broker.prepare()


def scan_and_rebuild(site, heading):
    """Steps 3 and 4 of either section. Returns the report."""
    first, *others = site.cluster.brokers
    for broker in site.cluster.brokers:
        on_machine(broker, heading).follow(3)
    for broker in others:
        shutil.copy(broker.home / "broker-1.json", first.home / f"broker-{broker.id}.json")
    return on_machine(first, heading).follow(4)


def use_tool(site, heading, directory):
    script = Runbook(heading, "backup.md").script(0).replace("localhost:9092", site.api.address)
    follow(script, directory, {"PATH": path_with_tools(directory / "bin")})


def values(site):
    site.api.wait_for_leaders("orders", 1)
    return [record.value for record in site.on(site.leader("orders").id).read_all("orders")]


def retention_ms(site):
    return site.api.configs(TOPIC_RESOURCE, "orders")["retention.ms"].value


def test_a_backup_is_made_and_restored(site):
    first = site.cluster.broker(1)
    on_machine(first, "Making a backup").follow(0)
    assert (first.home / "metadata.json").stat().st_mode & 0o777 == 0o600
    site.create_topic([[2]], name="later")
    site.api.wait_for_leaders("later", 1)
    lose_the_store(site)

    on_machine(first, "Restoring a backup").follow(2)
    report = scan_and_rebuild(site, "Restoring a backup")
    site.cluster.start()

    assert "later: rebuilt" in report and "orders: rebuilt" not in report
    assert values(site) == [b"kept"] and retention_ms(site) == KEPT_MS


def test_a_cluster_is_rebuilt_and_goes_on_without_one_broker(site, tmp_path):
    lose_the_store(site)

    assert "orders: rebuilt" in scan_and_rebuild(site, "Rebuilding without a backup")
    site.start(*site.cluster.brokers[:2])
    site.wait_for_partition("orders", leader=-1)
    use_tool(site, "What happens at the first start", tmp_path)

    assert values(site) == [b"kept"] and retention_ms(site) == "-1"
    use_tool(site, "After a rebuild", tmp_path)
    wait_until("the default retention", lambda: retention_ms(site) == str(7 * 24 * 3600 * 1000))
