"""The unit, and what `klamm serve` tells systemd. A socket of the test's stands for systemd."""

import shlex
import socket
import subprocess

import pytest

from harness.broker import klamm_binary
from harness.cache import CHECKOUT
from harness.process import run
from harness.wait import PATIENCE, wait_until
from support.api import Api
from support.sandbox import Container, Network

pytestmark = pytest.mark.klamm_only("our own unit")

FILES = CHECKOUT / "docker/systemd"
UNIT = (FILES / "klamm.service").read_text()
DIRECTIVES = dict(line.split("=", 1) for line in UNIT.splitlines() if line[:1].isalpha())
PROGRAM, *ARGUMENTS = shlex.split(DIRECTIVES["ExecStart"])


@pytest.fixture
def manager(tmp_path_factory):
    # The path of a socket is too short for one with the test's name.
    path = tmp_path_factory.mktemp("systemd") / "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(path))
        manager.settimeout(PATIENCE)
        yield manager


def notification(manager):
    return dict(line.split("=", 1) for line in manager.recv(4096).decode().splitlines())


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = tmp_path / "klamm.service"
    unit.write_text(UNIT.replace(PROGRAM, str(klamm_binary())))

    # An unknown directive is only printed, and leaves the status at 0.
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)

    assert done.returncode == 0 and "klamm.service" not in done.stdout + done.stderr, done
    assert DIRECTIVES["Type"] == "notify"


def test_readiness_is_announced_only_once_clients_are_served(new_cluster, manager):
    cluster = new_cluster(zookeeper=True)
    (broker,) = cluster.brokers
    broker.wrapper = ["env", f"NOTIFY_SOCKET={manager.getsockname()}"]
    broker.launch()
    assert notification(manager).keys() == {"STATUS"}

    cluster.zookeeper.start()
    ready = notification(manager)

    assert ready["READY"] == "1" and broker.address in ready["STATUS"]
    assert [it.node_id for it in Api(broker.address).cluster().brokers] == [broker.id]
    assert broker.terminate() == 0
    assert notification(manager)["STOPPING"] == "1"


def test_a_broker_that_cannot_start_is_never_announced_as_ready(new_cluster, manager):
    (broker,) = new_cluster().brokers
    broker.wrapper = ["env", f"NOTIFY_SOCKET={manager.getsockname()}"]
    with socket.create_server((broker.port.host, broker.port.number)):
        broker.launch()
        assert broker.wait() == 1

    assert notification(manager).keys() == {"STATUS"}
    manager.setblocking(False)
    with pytest.raises(BlockingIOError):
        notification(manager)


def test_a_broker_serves_though_its_socket_is_gone(new_cluster, tmp_path):
    (broker,) = new_cluster().brokers
    broker.wrapper = ["env", "NOTIFY_SOCKET=/dev/null/gone"]

    broker.start()

    assert "Cannot notify systemd" in broker.output()


def test_the_units_command_and_settings_serve_with_only_the_state_directory(tmp_path):
    network = Network(tmp_path)
    state = tmp_path / "state"
    state.mkdir()
    run(["chown", "999:999", state])
    volumes = {f"/var/lib/{DIRECTIVES['StateDirectory']}": state}
    machine = Container(network, tmp_path / "machine", {}, volumes)
    machine.user, machine.groups = "999:999", "999"
    machine.write(ARGUMENTS[-1], (FILES / "server.properties").read_text())
    try:
        machine.launch_command("/klamm", *ARGUMENTS)
        wait_until("the broker", lambda: machine.check_running() or "serving" in machine.output())

        machine.produce(["hello"])

        assert machine.kcat("localhost:9092", "-C", "-e", "-t", "events") == "hello\n"
        assert machine.stop() == 0
        assert "WARN" not in machine.output()
    finally:
        network.kill()
