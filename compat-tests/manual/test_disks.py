"""The repair of docs/disks.md, as it is written."""

import pytest

from support.api import Api
from support.batches import batch
from support.damage import flip_a_bit
from support.runbooks import Runbook

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]


def test_a_damaged_only_replica_is_found_and_repaired(new_cluster):
    cluster = new_cluster()
    cluster.start()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    api.create_topic(name="orders")
    for value in [b"first", b"damaged", b"last"]:
        api.append("orders", batch(value))
    assert broker.terminate() == 0
    (segment,) = (broker.log_dirs[0] / "orders-0").glob("*.log")
    flip_a_bit(segment, segment.read_bytes().index(b"damaged"))
    repair = Runbook("`klamm repair`", "disks.md", SETTINGS=broker.settings_file)

    found = repair.run(2)
    assert found.returncode == 1 and "is damaged. Missing offsets: 1-1" in found.stdout
    assert "Gone offsets: 1-1\nLogs checked: 1. Repairs: 1." in repair.follow(3)

    broker.start()
    api.wait_for_leaders("orders", 1)
    assert [record.value for record in api.read_all("orders")] == [b"first", b"last"]
