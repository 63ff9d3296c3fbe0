"""The classic transaction protocol, transactions v2, and offsets in both."""

import pytest
from kafka.protocol.metadata import ApiVersionsRequest

from harness.wait import wait_until
from support.api import Error, unique
from support.batches import batch
from support.groups import Group
from support.transactions import Transactional, committed_values
from support.versions import every_version

COMMIT, ABORT = True, False
# What a v2 commit gets after an abort. Kafka 4.3.1 gives the first, which is fatal to Streams.
ALREADY_ABORTED = {Error.INVALID_TXN_STATE, Error.PRODUCER_FENCED}


@pytest.fixture
def txn(api):
    return Transactional(api)


def fenced(version, since):
    return Error.PRODUCER_FENCED if version >= since else Error.INVALID_PRODUCER_EPOCH


@every_version("EndTxn")
def test_only_committed_records_are_read(api, topic, txn, version):
    for value, outcome in [(b"a", COMMIT), (b"b", ABORT), (b"c", COMMIT)]:
        txn.write(topic, value)
        assert txn.end(outcome, version) == Error.NONE
    txn.write(topic, b"open")
    api.append(topic, batch(b"behind the open one"))

    assert committed_values(api, topic) == [b"a", b"c"]
    reply = api.fetch(topic)
    assert (reply.last_stable_offset, reply.high_watermark) == (6, 8)


@every_version("InitProducerId")
def test_a_new_producer_aborts_and_fences_the_old_one(api, topic, txn, version):
    txn.write(topic, b"old")
    old = txn.producer

    wait_until("a new epoch", lambda: txn.init(version=version) == Error.NONE)

    assert txn.producer == (old[0], old[1] + 2)
    assert txn.produce(topic, b"late", as_producer=old) == Error.INVALID_PRODUCER_EPOCH
    if version >= 3:
        assert txn.init(old, version) == fenced(version, since=4)
    txn.write(topic, b"new")
    assert txn.end(COMMIT) == Error.NONE
    assert committed_values(api, topic) == [b"new"]


def test_a_producer_bumps_its_own_epoch_once_however_often_it_asks(txn):
    first = txn.producer
    for _ in range(2):
        assert txn.init(first) == Error.NONE
        assert txn.producer == (first[0], first[1] + 1)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"transactional_id": ""}, Error.INVALID_REQUEST),
        ({"claim": (5, -1)}, Error.INVALID_REQUEST),
        ({"claim": (-1, 5)}, Error.INVALID_REQUEST),
        ({"claim": (2**40, 0)}, Error.PRODUCER_FENCED),
        ({"transaction_timeout_ms": 0}, Error.INVALID_TRANSACTION_TIMEOUT),
        ({"transaction_timeout_ms": -1}, Error.INVALID_TRANSACTION_TIMEOUT),
        ({"transaction_timeout_ms": 900_001}, Error.INVALID_TRANSACTION_TIMEOUT),
    ],
)
def test_a_bad_init_is_refused(txn, fields, error):
    assert txn.init(**fields) == error


@every_version("AddPartitionsToTxn")
def test_partitions_are_added_all_or_none_and_only_by_the_current_producer(topic, txn, version):
    old = txn.producer
    assert txn.init() == Error.NONE

    assert txn.add(topic, [0, 1], version) == [
        Error.OPERATION_NOT_ATTEMPTED,
        Error.UNKNOWN_TOPIC_OR_PARTITION,
    ]
    assert txn.add(topic, [0], version, as_producer=old) == [fenced(version, since=2)]
    stranger = (old[0] + 10**6, 0)
    assert txn.add(topic, [0], version, stranger) == [Error.INVALID_PRODUCER_ID_MAPPING]
    assert txn.describe().transaction_state == "Empty"

    assert txn.add(topic, [0], version) == [Error.NONE]
    assert [(each.topic, each.partitions) for each in txn.describe().topics] == [(topic, [0])]


@pytest.mark.parametrize("version", [4, 5])
def test_verifying_adds_nothing(api, txn, version):
    topic = api.create_topic(2)
    txn.add(topic, [0])

    verdicts = txn.add(topic, [0, 1], version, verify_only=True)

    assert verdicts == [Error.NONE, Error.TRANSACTION_ABORTABLE]
    assert txn.describe().topics[0].partitions == [0]


@pytest.mark.parametrize("version", range(3, 12))
def test_a_late_produce_cannot_open_a_hanging_transaction(api, topic, txn, version):
    refusal = Error.TRANSACTION_ABORTABLE if version >= 11 else Error.INVALID_TXN_STATE
    assert txn.produce(topic, b"early", version=version) == refusal
    txn.write(topic, b"a")
    txn.end(COMMIT)

    assert txn.produce(topic, b"late", version=version) == refusal

    assert api.fetch(topic).last_stable_offset == api.fetch(topic).high_watermark == 2


def test_a_transactional_batch_needs_a_transactional_id(api, topic, txn):
    records = batch(b"a", producer=txn.producer, sequence=0, transactional=True)
    assert api.produce(topic, records).error_code == Error.TRANSACTIONAL_ID_AUTHORIZATION_FAILED


@pytest.mark.parametrize("version", range(5))
def test_a_classic_end_can_be_repeated_but_not_reversed(topic, txn, version):
    old = txn.producer
    txn.init()
    assert txn.end(ABORT, version) == Error.INVALID_TXN_STATE
    txn.write(topic, b"a")

    assert txn.end(ABORT, version, as_producer=old) == fenced(version, since=2)
    assert txn.end(COMMIT, version) == txn.end(COMMIT, version) == Error.NONE
    assert txn.end(ABORT, version) == Error.INVALID_TXN_STATE


def test_v2_is_announced(api):
    software = {"client_software_name": "compat", "client_software_version": "1"}
    reply = api.call(ApiVersionsRequest[4](**software))

    supported = {each.name: each.max_version for each in reply.supported_features}
    finalized = {each.name: each.max_version_level for each in reply.finalized_features}
    assert supported["transaction.version"] == finalized["transaction.version"] == 2
    assert reply.finalized_features_epoch >= 0


@pytest.mark.parametrize("version", [12, 13])
def test_in_v2_producing_adds_the_partition_and_ending_bumps_the_epoch(api, topic, txn, version):
    first = txn.producer
    assert txn.produce(topic, b"a", version=version) == Error.NONE
    assert txn.describe().transaction_state == "Ongoing"

    assert txn.end(COMMIT, 5) == Error.NONE

    assert txn.producer == (first[0], first[1] + 1)
    late = txn.produce(topic, b"late", version=version, as_producer=first)
    assert late == Error.INVALID_PRODUCER_EPOCH
    assert committed_values(api, topic) == [b"a"]


def test_in_v2_a_late_end_cannot_decide_the_next_transaction(api, topic, txn):
    first = txn.producer
    txn.produce(topic, b"a", version=12)
    txn.end(COMMIT, 5)
    second = txn.producer
    assert txn.end(COMMIT, 5, as_producer=first) == Error.NONE
    assert txn.producer == second
    assert txn.end(ABORT, 5, as_producer=first) == Error.INVALID_TXN_STATE
    txn.produce(topic, b"b", version=12)

    assert txn.end(COMMIT, 5, as_producer=first) == Error.PRODUCER_FENCED

    assert txn.end(ABORT, 5) == Error.NONE
    assert txn.end(COMMIT, 5, as_producer=second) in ALREADY_ABORTED
    assert committed_values(api, topic) == [b"a"]


def test_in_v2_an_empty_transaction_can_be_aborted_but_not_committed(txn):
    first = txn.producer
    assert txn.end(COMMIT, 5) == Error.INVALID_TXN_STATE
    assert txn.end(ABORT, 5) == txn.end(ABORT, 5) == Error.NONE
    assert txn.producer == (first[0], first[1] + 2)


def test_in_v2_a_producer_starts_each_partition_at_sequence_0(api, topic, txn):
    records = batch(b"a", producer=txn.producer, sequence=7, transactional=True)
    reply = api.produce(topic, records, version=12, transactional_id=txn.name)
    assert reply.error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER


@every_version("TxnOffsetCommit")
def test_offsets_count_once_their_transaction_commits(api, topic, txn, version):
    group, is_v2 = Group(api), version >= 5
    for offset, outcome, before in [(5, COMMIT, -1), (9, ABORT, 5)]:
        assert is_v2 or txn.add_offsets(group, version) == Error.NONE
        assert txn.commit_offset(group, topic, offset, version) == Error.NONE
        assert group.committed(topic).committed_offset == before
        unstable = group.committed(topic, require_stable=True)
        assert unstable.error_code == Error.UNSTABLE_OFFSET_COMMIT

        assert txn.end(outcome, version) == Error.NONE

        assert group.committed(topic, require_stable=True).committed_offset == 5


@pytest.mark.parametrize("version", range(5))
def test_offsets_are_refused_outside_a_transaction(api, topic, txn, version):
    group, old = Group(api), txn.producer
    txn.init()
    refusal = Error.TRANSACTION_ABORTABLE if version >= 4 else Error.INVALID_TXN_STATE

    assert txn.commit_offset(group, topic, 5, version) == refusal
    assert txn.add_offsets(group, version, as_producer=old) == fenced(version, since=2)
    assert txn.commit_offset(group, topic, 5, version, old) == Error.INVALID_PRODUCER_EPOCH
    assert group.committed(topic, require_stable=True).error_code == Error.NONE


def test_a_deleted_topic_does_not_keep_a_transaction_from_completing(api, topic, txn):
    doomed = api.create_topic(name=unique("compat"))
    txn.write(doomed, b"a")
    txn.write(topic, b"b")
    api.delete_topic(doomed)

    assert txn.end(COMMIT) == Error.NONE

    assert committed_values(api, topic) == [b"b"]


def test_a_transaction_past_its_timeout_is_aborted(api, topic):
    """One check of the coordinator's serves both protocols, as it comes only every 10 s."""
    classic, v2 = Transactional(api, timeout_ms=5000), Transactional(api, timeout_ms=5000)
    classic.write(topic, b"a")
    assert v2.produce(topic, b"b", version=12) == Error.NONE

    def states():
        return {txn.describe().transaction_state for txn in [classic, v2]}

    wait_until("both aborts", lambda: states() == {"CompleteAbort"})

    assert classic.end(COMMIT) == Error.PRODUCER_FENCED
    assert v2.end(COMMIT, 5) in ALREADY_ABORTED
    assert api.fetch(topic).last_stable_offset == 4
    assert committed_values(api, topic) == []
    assert classic.init(classic.producer) == v2.end(ABORT, 5) == Error.NONE
    assert classic.producer[1] == v2.producer[1] == 1
