"""The limits on connections and memory, met by clients that misbehave."""

import re
import resource
import socket
import struct
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import zstandard
from kafka.record.util import calc_crc32c, encode_varint

from harness.wait import wait_until
from harness.wire import Connection
from support.api import Api, Error, fetch_request, fetch_topic, produce_request
from support.batches import batch, values_in
from support.connections import admitted, is_served
from support.rights import error_codes
from support.secured import listen
from support.stored import EVERY_BROKER, store

pytestmark = pytest.mark.klamm_only("Kafka makes a client wait where Klamm refuses")

MIB = 2**20


def test_connection_limits_are_dynamic_and_spare_the_brokers_listener(new_cluster):
    cluster = new_cluster(settings={"max.connections": 8})
    clients, api = (
        listen(cluster.brokers[0], CLIENTS="PLAINTEXT")["CLIENTS"],
        Api(cluster.bootstrap),
    )
    cluster.start()
    with ExitStack() as stack:
        assert sum(is_served(stack.enter_context(Connection(clients))) for _ in range(12)) == 8
        assert admitted(api.address, 12) == 12
    wait_until("room for eight again", lambda: admitted(clients, 12) == 8)

    store(api, {"max.connections.per.ip": "4"}, EVERY_BROKER)
    wait_until("four from one address", lambda: admitted(clients, 12) == 4)
    store(api, {"max.connections.per.ip.overrides": "127.0.0.1:6"}, EVERY_BROKER)
    wait_until("six from this address", lambda: admitted(clients, 12) == 6)


def test_a_silent_connection_is_closed(new_cluster):
    cluster = new_cluster(settings={"connections.max.idle.ms": 1000})
    cluster.start()
    with Connection(cluster.bootstrap) as connection:
        assert connection.socket.recv(1) == b""


def test_a_request_over_the_largest_size_closes_its_connection(new_cluster):
    cluster = new_cluster(settings={"socket.request.max.bytes": 10_000})
    cluster.start()
    api = Api(cluster.bootstrap)
    topic = api.create_topic()
    with pytest.raises(ConnectionError):
        api.produce(topic, batch(bytes(10_000)))
    assert api.append(topic, batch(bytes(9_000))) == 0


def test_a_stalled_frame_is_closed_when_others_need_its_memory(new_cluster):
    limits = ["socket.request.max.bytes", "queued.max.request.bytes"]
    cluster = new_cluster(settings=dict.fromkeys(limits, MIB))
    cluster.start()
    api = Api(cluster.bootstrap)
    topic = api.create_topic()
    stalled = BadClient(api.address, "stalled", struct.pack(">i", 900_000))

    def is_closed_for_another():
        api.append(topic, batch(bytes(500_000)))
        return stalled.has_an_outcome()

    with stalled.socket:
        stalled.push()
        assert any(is_closed_for_another() for _ in range(20))


def test_a_fetch_stops_waiting_when_its_client_hangs_up(new_cluster):
    cluster = new_cluster()
    cluster.start()
    topic = Api(cluster.bootstrap).create_topic()
    fetch = fetch_request(fetch_topic(topic, {0: 0}), max_wait_ms=2**31 - 1)
    with Connection(cluster.bootstrap) as connection:
        connection.send(fetch)
        connection.socket.sendall(b"\0")
        connection.socket.shutdown(socket.SHUT_WR)
        assert not error_codes(connection.receive(fetch))
        assert connection.socket.recv(1) == b""


def test_a_fetch_of_more_partitions_than_descriptors_is_served_in_turns(new_cluster):
    cluster = new_cluster()
    (broker,) = cluster.brokers
    broker.wrapper = ["prlimit", "--nofile=128"]
    cluster.start()
    api = Api(broker.address)
    topic, unread = api.create_topic(partitions=200), dict.fromkeys(range(200), 0)
    for partition in unread:
        api.append(topic, batch(b"a"), partition=partition)

    while unread:
        replies = api.call(fetch_request(fetch_topic(topic, unread))).responses[0].partitions
        assert {reply.error_code for reply in replies} == {Error.NONE}
        served = [reply.partition_index for reply in replies if reply.records]
        assert served
        unread = {partition: 0 for partition in unread if partition not in served}


def test_running_out_of_descriptors_is_survived(new_cluster):
    cluster = new_cluster()
    (broker,) = cluster.brokers
    clients = listen(broker, CLIENTS="PLAINTEXT")["CLIENTS"]
    broker.wrapper = ["prlimit", "--nofile=128"]
    cluster.start()
    api = Api(broker.address)
    topic = api.create_topic(partitions=2)
    assert admitted(clients, 150) == 80
    with ExitStack() as stack:
        early = stack.enter_context(Connection(broker.address))
        assert is_served(early)
        resource.prlimit(broker.pid, resource.RLIMIT_NOFILE, (0, 128))
        late = stack.enter_context(Connection(broker.address))
        wait_until("the descriptors to run out", lambda: "cannot accept" in broker.output())
        assert is_served(early)
        early.call(produce_request(topic, batch(b"while there are none"), partition=1))
        resource.prlimit(broker.pid, resource.RLIMIT_NOFILE, (128, 128))
        assert is_served(late)
    for partition in (0, 1):
        assert api.produce(topic, batch(b"later"), partition=partition).error_code == Error.NONE


def varints(*numbers):
    encoded = bytearray()
    for number in numbers:
        encode_varint(number, encoded.append)
    return bytes(encoded)


def bomb(size, count):
    """A few KiB of zstd with the largest window, which hold `count` records of `size` zeros."""
    settings = zstandard.ZstdCompressionParameters(compression_level=1, window_log=27)
    compressor = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    body = b""
    for offset in range(count):
        start = varints(0, 0, offset, -1, size)
        body += compressor.compress(varints(len(start) + size + 1) + start + bytes(size + 1))
    body += compressor.flush()
    header = batch(*[b""] * count)[:61]
    checked = struct.pack(">h", 4) + header[23:] + body
    length = struct.pack(">i", len(checked) + 9)
    return header[:8] + length + header[12:17] + struct.pack(">I", calc_crc32c(checked)) + checked


def misbehaviours(topic, wide_topic):
    """What each kind of bad client sends at first, by name."""

    def frame(request):
        return bytes(request.encode(header=True, framed=True))

    def claim(size, sent):
        return struct.pack(">i", size) + bytes(sent)

    everything = fetch_topic(wide_topic, dict.fromkeys(range(64), 0))
    crowded = fetch_topic(topic, dict.fromkeys(range(20_000), 0))
    requests = {
        "compressed": produce_request(topic, bomb(3 * MIB, 50)),
        "compressed, huge records": produce_request(topic, bomb(31 * MIB, 5)),
        "never reads": fetch_request(everything),
        "crowded": fetch_request(crowded),
    }
    for request in requests.values():
        request.with_header(correlation_id=1, client_id="bad")
    sent = {name: frame(request) for name, request in requests.items()}
    return sent | {
        "never reads": sent["never reads"] * 20,
        "oversized": claim(2**31 - 1, MIB),
        "truncated": sent["crowded"][:-1],
        "huge and truncated": claim(100 * MIB, 30 * MIB),
        "slow": claim(MIB, 100_000),
        "small and slow": claim(50_000, 10),
    }


class BadClient:
    def __init__(self, address, kind, data):
        self.kind, self.unsent = kind, memoryview(data)
        self.socket = Connection(address).socket
        self.socket.setblocking(False)

    def push(self):
        with suppress(BlockingIOError, ConnectionError):
            if self.unsent:
                self.unsent = self.unsent[self.socket.send(self.unsent) :]
            elif self.kind.endswith("slow"):
                self.socket.send(b"\0")

    def has_an_outcome(self):
        """The broker has answered or hung up."""
        with suppress(BlockingIOError):
            with suppress(ConnectionError):
                self.socket.recv(1, socket.MSG_PEEK)
            return True
        return False


def test_a_healthy_client_is_served_in_512_mib_among_1000_bad_ones(new_cluster):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    cluster = new_cluster(settings={"socket.listen.backlog.size": 1024})
    cluster.start()
    api = Api(cluster.bootstrap)
    topic, attacked, wide = api.create_topic(), api.create_topic(), api.create_topic(partitions=64)
    for partition in range(64):
        api.append(wide, batch(bytes(15_000)), partition=partition)
    kinds = list(misbehaviours(attacked, wide).items())

    with ExitStack() as stack:
        bad = [BadClient(api.address, *kinds[index % len(kinds)]) for index in range(1000)]
        for client in bad:
            stack.enter_context(client.socket)
        # A small frame that is slow harms nobody, and is left alone.
        undecided = {kind for kind, _ in kinds} - {"small and slow"}
        for turn in range(10_000):
            for client in bad:
                client.push()
            value = b"%d" % turn
            assert values_in(api.fetch(topic, api.append(topic, batch(value))).records) == [value]
            undecided -= {it.kind for it in bad if it.kind in undecided and it.has_an_outcome()}
            if turn >= 20 and not undecided:
                break
        assert not undecided
        api.append(topic, batch(bytes(900_000)))

    status = Path(f"/proc/{cluster.brokers[0].pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) // 1024
    print(f"The broker's memory peaked at {peak} MiB")
    assert peak < 512
