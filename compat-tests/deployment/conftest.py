import sys

import pytest

from cluster.conftest import new_site, zookeeper  # noqa: F401
from durability.conftest import new_disks  # noqa: F401
from harness.ports import Port
from harness.process import Process


@pytest.fixture
def relay(zookeeper, tmp_path):  # noqa: F811
    """A second way to ZooKeeper, which pausing cuts."""
    relay = Process(tmp_path / "relay.log")
    port = Port()
    relay.address = port.address
    program = (
        "import socket; from support.several_addresses import forward; "
        f"forward(socket.create_server({(port.host, port.number)}), {zookeeper.address!r})"
    )
    relay.spawn([sys.executable, "-c", program])
    yield relay
    relay.kill()
    port.release()
