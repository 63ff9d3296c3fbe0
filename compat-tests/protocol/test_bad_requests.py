"""A request that cannot be served closes its own connection, and nothing else."""

import contextlib
import struct

import pytest
from kafka.protocol.metadata import MetadataRequest

from harness.wait import wait_until
from harness.wire import Connection
from support.api import Error, produce_request
from support.batches import batch
from support.groups import Group

METADATA, PRODUCE = 3, 0
HUGE = 2**31 - 1


def framed(payload):
    return struct.pack(">i", len(payload)) + payload


def request(api_key, version, body=b""):
    return framed(struct.pack(">hhih", api_key, version, 1, -1) + body)


BAD_REQUESTS = {
    "size above socket.request.max.bytes": struct.pack(">i", 104_857_601),
    "largest size": struct.pack(">i", HUGE),
    "negative size": struct.pack(">i", -5),
    "empty frame": framed(b""),
    "frame shorter than a header": framed(b"\0\3\0"),
    "HTTP": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "unknown API": request(9999, 0),
    "negative API": request(-1, 0),
    "too new a version": request(METADATA, 999, b"\0\0\0\0"),
    "negative version": request(METADATA, -1, b"\0\0\0\0"),
    "the console's own API": request(10_000, 0),
    "missing body": request(METADATA, 1),
    "client id past the end": framed(struct.pack(">hhih", METADATA, 1, 1, 30000)),
    "array past the end": request(METADATA, 1, struct.pack(">i", HUGE)),
    "compact array past the end": request(METADATA, 12, b"\0\xff\xff\xff\xff\x07"),
    "string past the end": request(METADATA, 1, struct.pack(">ih", 1, 30000) + b"x"),
    "endless varint": request(METADATA, 12, b"\0" + b"\xff" * 20),
    "records past the end": request(
        PRODUCE, 3, struct.pack(">hhiih1siii", -1, 1, 1000, 1, 1, b"t", 1, 0, HUGE)
    ),
}


def is_closed_without_a_reply(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.socket.recv(1) == b""
    return True


@pytest.mark.parametrize("bad", BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_bad_request_closes_only_its_own_connection(bootstrap, bad):
    with Connection(bootstrap) as bystander, Connection(bootstrap) as offender:
        assert bystander.call(MetadataRequest[1](topics=[])).brokers

        offender.socket.sendall(bad)

        assert is_closed_without_a_reply(offender)
        assert bystander.call(MetadataRequest[1](topics=[])).brokers


@pytest.mark.klamm_only("reads Klamm's log")
def test_a_request_that_is_not_served_is_logged_once_with_its_client(new_cluster):
    cluster = new_cluster()
    cluster.start()
    client_id = b"billing\nforged line"
    for key in [METADATA] * 5 + [9999]:
        with Connection(cluster.bootstrap) as connection:
            header = struct.pack(">hhih", key, 99, 1, len(client_id)) + client_id
            connection.socket.sendall(framed(header + b"\0"))
            assert is_closed_without_a_reply(connection)

    broker = cluster.brokers[0]
    wait_until("the last line", lambda: "version 99 of API 9999" in broker.output())
    (line,) = [line for line in broker.output().splitlines() if "API Metadata" in line]
    assert '"billing\\nforged line" sent version 99' in line and "127.0.0.1" in line


def test_text_in_latin_1_is_taken(api, topic):
    def latin_1(request):
        with Connection(api.address) as connection:
            frame = connection.frame(request).replace(b"harness", b"harn\xe9ss")
            connection.socket.sendall(frame.replace(b"caf?", b"caf\xe9"))
            return connection.receive(request)

    group = Group(api, "caf\N{REPLACEMENT CHARACTER}")
    joining = group.join_request(version=3)
    joining.group_id = "caf?"

    assert latin_1(MetadataRequest[12](topics=[])).brokers
    assert latin_1(joining).error_code == Error.NONE
    assert group.describe().members[0].client_id == "klamm-harn\N{REPLACEMENT CHARACTER}ss"


def test_half_sent_request_holds_nobody_up_and_is_served_once_whole(api, topic):
    late = produce_request(topic, batch(b"late"))
    with Connection(api.address) as slow:
        frame = slow.frame(late)
        slow.socket.sendall(frame[:30])

        assert api.append(topic, batch(b"prompt")) == 0

        slow.socket.sendall(frame[30:])
        result = slow.receive(late).responses[0].partition_responses[0]
    assert (result.error_code, result.base_offset) == (Error.NONE, 1)


@pytest.mark.parametrize("later_partition", [0, 1])
@pytest.mark.parametrize("failure", ["unknown partition", "out of sequence"])
def test_requests_behind_a_failed_produce_without_acks_append_nothing(
    api, failure, later_partition
):
    topic, producer = api.create_topic(2), api.new_producer()
    api.append(topic, batch(b"first", producer=producer, sequence=0))
    failing = {
        "unknown partition": produce_request(topic, batch(b"lost"), partition=7, acks=0),
        "out of sequence": produce_request(
            topic, batch(b"lost", producer=producer, sequence=9), acks=0
        ),
    }[failure]
    requests = [
        produce_request(topic, batch(b"before"), acks=0),
        failing,
        produce_request(topic, batch(b"behind"), partition=later_partition, acks=0),
        produce_request(topic, batch(b"behind"), partition=later_partition, acks=1),
    ]

    with Connection(api.address) as connection:
        connection.socket.sendall(b"".join(connection.frame(request) for request in requests))
        assert is_closed_without_a_reply(connection)

    # A record is read only once it is synced, and these syncs cover all that came before.
    for partition in (0, 1):
        api.append(topic, batch(b"last"), partition=partition)
    assert [record.value for record in api.read_all(topic)] == [b"first", b"before", b"last"]
    assert [record.value for record in api.read_all(topic, partition=1)] == [b"last"]


def test_failed_produce_without_acks_closes_the_connection(api, topic):
    """It is the only way to tell that client to refresh its metadata."""
    with Connection(api.address) as connection:
        connection.send(produce_request(topic, batch(b"lost"), partition=7, acks=0))
        assert is_closed_without_a_reply(connection)
