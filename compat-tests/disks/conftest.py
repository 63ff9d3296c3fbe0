import pytest

from cluster.conftest import new_site, zookeeper  # noqa: F401
from durability.conftest import new_disks  # noqa: F401
from support.console import CONSOLE
from support.site import Site

# These only save time.
SETTINGS = CONSOLE | {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.retention.check.interval.ms": 200,
    "auto.leader.rebalance.enable": False,
}


@pytest.fixture
def new_brokers(new_cluster, new_site):  # noqa: F811
    """One broker on its own store, or three on ZooKeeper. They have not started."""

    def make(count, settings=None, **options):
        settings = SETTINGS | (settings or {})
        if count == 1:
            return Site(new_cluster(settings=settings, **options))
        return new_site(count, settings, start=False, **options)

    return make
