from contextlib import ExitStack

import pytest

from cluster.conftest import new_site, zookeeper  # noqa: F401
from support.disks import Disk


@pytest.fixture
def new_disks():
    """Gives each broker of a cluster that has not started a disk; takes `Disk`'s options."""
    with ExitStack() as cleanup:

        def make(cluster, **options):
            disks = [Disk(broker, **options) for broker in cluster.brokers]
            for disk in disks:
                cleanup.callback(disk.close)
                disk.install()
            return disks

        yield make
