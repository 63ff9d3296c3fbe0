"""A name's first address hangs, and must not keep Klamm from the second."""

from contextlib import ExitStack

import pytest

from harness.broker import klamm_binary
from harness.ports import Port
from harness.process import run
from support.batches import batch
from support.several_addresses import SeveralAddresses, with_private_hosts

pytestmark = pytest.mark.klamm_only("the subject is Klamm's own connections")


@pytest.mark.parametrize("accepts", [False, True], ids=["unreachable", "frozen"])
def test_broker_reaches_zookeeper(new_site, zookeeper, tmp_path, accepts):
    site = new_site(1, start=False)
    (broker,) = site.cluster.brokers
    broker.wrapper = with_private_hosts(tmp_path)
    with SeveralAddresses(zookeeper.address, accepts) as name:
        connect = site.cluster.zookeeper_connect.replace(zookeeper.address, name.address)
        broker.settings["zookeeper.connect"] = connect

        broker.start()

        topic = site.api.create_topic()
        with site.tree() as tree:
            assert tree.exists(f"/brokers/topics/{topic}")


def test_follower_reaches_its_leader(new_site, tmp_path):
    # A follower that never fetches must not leave the ISR, which would let the write through.
    site = new_site(2, {"replica.lag.time.max.ms": 600_000}, start=False)
    with ExitStack() as stack:
        for broker in site.cluster.brokers:
            port = Port()
            stack.callback(port.release)
            name = stack.enter_context(SeveralAddresses(port.address))
            broker.wrapper = with_private_hosts(tmp_path)
            broker.settings |= {
                "listeners": f"PLAINTEXT://{broker.address},PEERS://{port.address}",
                "advertised.listeners": f"PLAINTEXT://{broker.address},PEERS://{name.address}",
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,PEERS:PLAINTEXT",
                "inter.broker.listener.name": "PEERS",
            }
        site.cluster.start()
        topic = site.create_topic([[1, 2]])

        site.on(1).append(topic, batch(b"copied"))

        segments = site.cluster.broker(2).partition_dir(topic, 0).glob("*.log")
        assert any(b"copied" in segment.read_bytes() for segment in segments)


def test_tool_reaches_its_bootstrap_server(api, topic, tmp_path):
    with SeveralAddresses(api.address) as name:
        command = [klamm_binary(), "topics", "--bootstrap-server", name.address, "--list"]

        listed = run([*with_private_hosts(tmp_path), *command])

    assert topic in listed.split()
