import pytest

from harness.zookeeper import ZooKeeper
from support.site import SESSION, SESSION_MS, SETTINGS, Site


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory):
    """Shared by a worker's clusters, each under a chroot."""
    server = ZooKeeper(tmp_path_factory.mktemp("zookeeper"))
    server.start()
    yield server
    server.close()


@pytest.fixture
def new_site(new_cluster, zookeeper):
    """Starts three brokers, unless told otherwise; takes `Cluster`'s options."""

    def make(brokers=3, settings=None, start=True, **options):
        options = {"zookeeper": zookeeper, "settings": SETTINGS | (settings or {})} | options
        cluster = new_cluster(brokers, **options)
        for broker in cluster.brokers:
            broker.settings.setdefault(SESSION, SESSION_MS[cluster.product])
        if start:
            cluster.start()
        return Site(cluster)

    return make


@pytest.fixture
def site(new_site):
    return new_site()
