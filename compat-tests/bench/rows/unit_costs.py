"""What one partition costs ZooKeeper, every broker, and the brokers that hold it."""

import re
import socket
from statistics import mean

from kafka.protocol.metadata import MetadataRequest

from bench import proc, startup, topics
from bench.contenders import Side
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session
from harness.broker import Broker
from harness.ports import HOST
from harness.wait import PATIENCE, wait_until
from harness.wire import metadata
from harness.zookeeper import ZooKeeper

_DATA = Figure("ZooKeeper: paths and data", "bytes per partition")
_ZNODES = Figure("ZooKeeper: znodes", "per partition")
_LOAD = Figure("Start-up of a broker that holds no replica", "µs per partition")
_IMAGE = Figure("Memory of a broker that holds no replica", "bytes per partition")
_HOSTED = Figure("Further memory of a broker that holds one of each", "bytes per partition")
_TOPICS, _PARTITIONS = 100, 100


def row(session: Session) -> list[Line]:
    """Each figure is the rise from an empty cluster to one of 10,000 partitions."""
    session.close()
    cluster = session.klamm_in_memory(brokers=3)
    assert cluster.zookeeper
    zookeeper = cluster.zookeeper
    zookeeper.settings["4lw.commands.whitelist"] = "srvr,mntr"
    session.enter_context(cluster)
    holders, (empty_data, empty_znodes) = list(cluster.brokers), _tree(zookeeper)
    empty_mib = mean(proc.resident_mib(broker.pid) for broker in holders)
    names = [f"unit-{number}" for number in range(session.amount(_TOPICS))]
    partitions = len(names) * _PARTITIONS
    newcomer = cluster.add_broker()
    cluster.brokers.remove(newcomer)  # Topics are made for the other three.
    # The second start is like the later ones: it finds its directory and its id known.
    *_, (alone_seconds, alone_mib) = (_visit(newcomer, holders[0], []) for _ in range(2))
    topics.create(cluster, names, _PARTITIONS)
    for name in names:
        topics.leaders(cluster, name)

    def run() -> Reading:
        seconds, mib = _visit(newcomer, holders[0], names)
        image = mib - alone_mib
        held = mean(proc.resident_mib(broker.pid) for broker in holders) - empty_mib
        data, znodes = _tree(zookeeper)
        return {
            _DATA: (data - empty_data) / partitions,
            _ZNODES: (znodes - empty_znodes) / partitions,
            _LOAD: (seconds - alone_seconds) * 1e6 / partitions,
            _IMAGE: image * 2**20 / partitions,
            _HOSTED: (held - image) * 2**20 / partitions,
        }

    return alternate(session, {Side.KLAMM: run})


def _visit(broker: Broker, other: Broker, names: list[str]) -> tuple[float, float]:
    """Starts and stops a broker. Returns the seconds until it answered, and its MiB then."""
    seconds = startup.until_reply("Metadata", broker, MetadataRequest[12](topics=[]), bool)
    mib = proc.resident_mib(broker.pid)
    if len(topics.partitions_of(metadata(broker.address, *names))) != len(names) * _PARTITIONS:
        raise RuntimeError(f"{broker.name} answered before it had read the tree")
    broker.terminate()
    wait_until(f"{broker.name} to leave", lambda: len(metadata(other.address).brokers) == 3)
    return seconds, mib


def _tree(zookeeper: ZooKeeper) -> tuple[int, int]:
    """Its bytes and its znodes, by ZooKeeper's own count."""
    with socket.create_connection((HOST, zookeeper.port.number), PATIENCE) as connection:
        connection.sendall(b"mntr")
        counts = dict(re.findall(r"(\w+)\t(\d+)", connection.makefile().read()))
    return int(counts["zk_approximate_data_size"]), int(counts["zk_znode_count"])
