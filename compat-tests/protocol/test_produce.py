import struct

import pytest

from harness.wait import wait_until
from harness.wire import Connection
from support.api import LATEST, Error, produce_request, unique
from support.batches import CODECS, batch, batches_in, now_ms, records_in, values_in
from support.versions import every_version

COMPRESSIBLE = b"compressible " * 100


@every_version("Produce")
def test_batches_get_consecutive_offsets(api, topic, version):
    options = {"version": version, "topic_id": api.topic(topic).topic_id}

    assert api.append(topic, batch(b"a", b"b"), **options) == 0
    assert api.append(topic, batch(b"c"), **options) == 2
    assert values_in(api.fetch(topic).records) == [b"a", b"b", b"c"]


@pytest.mark.parametrize("acks", [0, 1, -1])
def test_pipelined_requests_are_appended_and_answered_in_order(api, topic, acks):
    values = [b"%d" % n for n in range(20)]
    requests = [produce_request(topic, batch(value), acks=acks) for value in values]
    last = produce_request(topic, batch(b"last"))
    with Connection(api.address) as connection:
        connection.socket.sendall(b"".join(map(connection.frame, [*requests, last])))
        answered = [*requests, last] if acks else [last]
        replies = [connection.receive(request) for request in answered]

    offsets = [reply.responses[0].partition_responses[0].base_offset for reply in replies]
    assert offsets == (list(range(21)) if acks else [20])
    assert values_in(api.fetch(topic).records) == [*values, b"last"]


def test_each_pipelined_request_gets_its_own_outcome(api):
    topic, producer = api.create_topic(partitions=2), api.new_producer()
    sent = [(0, 0), (1, 0), (0, 1), (0, 1), (2, 0), (0, 5), (1, 1), (0, 2)]
    requests = [
        produce_request(topic, batch(b"x", producer=producer, sequence=sequence), partition)
        for partition, sequence in sent
    ]
    with Connection(api.address) as connection:
        connection.socket.sendall(b"".join(map(connection.frame, requests)))
        replies = [connection.receive(it).responses[0].partition_responses[0] for it in requests]

    assert [reply.index for reply in replies] == [partition for partition, _ in sent]
    assert [reply.error_code or reply.base_offset for reply in replies] == [
        *(0, 0, 1, 1),
        Error.UNKNOWN_TOPIC_OR_PARTITION,
        Error.OUT_OF_ORDER_SEQUENCE_NUMBER,
        *(1, 2),
    ]


def test_a_produce_is_answered_though_the_one_behind_it_is_malformed(api, topic):
    request = produce_request(topic, batch(b"a"))
    cut_short = struct.pack(">ihh", 4, 0, 11)
    with Connection(api.address) as connection:
        connection.socket.sendall(connection.frame(request) + cut_short)

        assert connection.receive(request).responses[0].partition_responses[0].base_offset == 0
        with pytest.raises(ConnectionResetError):
            connection.receive_frame()


@pytest.mark.parametrize("epoch", [-1, 0, 12345])
def test_any_leader_epoch_in_a_batch_is_overwritten(api, topic, epoch):
    """Sarama does not set it."""
    records = bytearray(batch(b"a"))
    struct.pack_into(">i", records, 12, epoch)

    api.append(topic, bytes(records))

    (stored,) = batches_in(api.fetch(topic).records)
    assert stored.leader_epoch == api.partitions(topic)[0].leader_epoch


@pytest.mark.parametrize("sent", CODECS)
@pytest.mark.parametrize(
    "configured", ["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]
)
def test_compression_type_decides_the_stored_codec(api, sent, configured):
    topic = api.create_topic(config={"compression.type": configured})

    api.append(topic, batch(COMPRESSIBLE, COMPRESSIBLE, codec=sent))

    (stored,) = batches_in(api.fetch(topic).records)
    expected = {"producer": sent, "uncompressed": "none"}.get(configured, configured)
    assert stored.compression_type == CODECS[expected]
    assert [record.value for record in stored] == [COMPRESSIBLE] * 2


@pytest.mark.parametrize("codec", ["none", "lz4"])
def test_log_append_time_replaces_the_producers_timestamps(api, codec):
    topic = api.create_topic(config={"message.timestamp.type": "LogAppendTime"})
    before = now_ms()

    result = api.produce(topic, batch(COMPRESSIBLE, b"b", timestamps=[1000, 2000], codec=codec))

    assert before <= result.log_append_time_ms <= now_ms()
    stored = [(each.timestamp_type, each.timestamp) for each in api.read_all(topic)]
    assert stored == [(1, result.log_append_time_ms)] * 2


def test_a_record_dated_beyond_a_topics_limits_is_refused(api):
    limits = {"message.timestamp.before.max.ms": 300_000, "message.timestamp.after.max.ms": 900_000}
    topic = api.create_topic(config=limits)

    dated = (batch(b"a", timestamps=[now_ms() + minutes * 60_000]) for minutes in (-10, 10, 20))

    codes = [api.produce(topic, records).error_code for records in dated]
    assert codes == [Error.INVALID_TIMESTAMP, Error.NONE, Error.INVALID_TIMESTAMP]


def test_create_time_is_kept(api, topic):
    result = api.produce(topic, batch(b"a", b"b", timestamps=[now := now_ms(), now - 5]))

    assert result.log_append_time_ms == -1
    stored = [(each.timestamp_type, each.timestamp) for each in api.read_all(topic)]
    assert stored == [(0, now), (0, now - 5)]


PLAIN = batch(b"abc")
REFUSALS = {
    "bad checksum": (Error.CORRUPT_MESSAGE, PLAIN.replace(b"abc", b"abd"), {}, {}),
    "two batches": (Error.INVALID_RECORD, PLAIN + PLAIN, {}, {}),
    "no batch": (Error.INVALID_RECORD, b"", {}, {}),
    "bad acks": (Error.INVALID_REQUIRED_ACKS, PLAIN, {}, {"acks": 2}),
    "no such partition": (Error.UNKNOWN_TOPIC_OR_PARTITION, PLAIN, {}, {"partition": 1}),
    "too large": (Error.MESSAGE_TOO_LARGE, batch(b"x" * 500), {"max.message.bytes": 500}, {}),
    "no key to compact by": (Error.INVALID_RECORD, PLAIN, {"cleanup.policy": "compact"}, {}),
    "far future": (Error.INVALID_TIMESTAMP, batch(b"a", timestamps=[now_ms() + 10**8]), {}, {}),
}


@pytest.mark.parametrize(("error", "records", "config", "options"), REFUSALS.values(), ids=REFUSALS)
def test_refused_batch_gets_its_error_and_offset_minus_one(api, error, records, config, options):
    topic = api.create_topic(config=config)

    result = api.produce(topic, records, **options)

    assert (result.error_code, result.base_offset) == (error, -1)
    assert api.offset(topic, LATEST).offset == 0


@pytest.mark.klamm_only("Kafka may answer before the new leader is ready")
def test_produce_works_straight_after_create_topics(api):
    for name in (unique("compat") for _ in range(10)):
        assert api.request_topic(name, partitions=3).error_code == Error.NONE
        assert api.append(name, batch(b"first"), partition=2) == 0


@every_version("InitProducerId")
def test_each_producer_gets_an_id_of_its_own(api, version):
    (first, first_epoch), (second, _) = api.new_producer(version), api.new_producer(version)

    assert first >= 0 and second >= 0 and first != second
    assert first_epoch == 0


def test_resending_any_of_the_last_five_batches_returns_its_first_offset(api, topic):
    producer = api.new_producer()
    sent = [batch(b"a", b"b", producer=producer, sequence=2 * n) for n in range(6)]
    offsets = [api.append(topic, each) for each in sent]

    assert [api.append(topic, each) for each in sent[1:]] == offsets[1:]
    assert api.produce(topic, sent[0]).error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert len(records_in(api.fetch(topic).records)) == 12


def test_any_first_sequence_is_accepted_from_a_producer_without_state(api, topic):
    """Flink resumes producers whose state has expired."""
    api.append(topic, batch(b"another producer's"))
    producer = api.new_producer()

    assert api.append(topic, batch(b"a", producer=producer, sequence=41)) == 1
    gap = api.produce(topic, batch(b"b", producer=producer, sequence=43))
    assert gap.error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER


def test_newer_producer_epoch_fences_the_older(api, topic):
    producer_id, _ = api.new_producer()
    api.append(topic, batch(b"a", producer=(producer_id, 0), sequence=0))
    api.append(topic, batch(b"b", producer=(producer_id, 1), sequence=0))

    stale = api.produce(topic, batch(b"c", producer=(producer_id, 0), sequence=1))

    assert stale.error_code == Error.INVALID_PRODUCER_EPOCH


def test_record_sent_without_acks_survives_the_connection_closing(api, topic):
    with Connection(api.address) as connection:
        connection.send(produce_request(topic, batch(b"parting"), acks=0))

    assert wait_until("the record", lambda: values_in(api.fetch(topic).records)) == [b"parting"]
