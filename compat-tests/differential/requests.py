"""The fields of requests that scenarios of several families send."""

from kafka.record.default_records import DefaultRecordBatchBuilder

from differential.script import LONG_AGO, TIMEOUT_MS
from support.api import Error
from support.batches import CODECS

NO_PRODUCER = (-1, -1)


def batch(
    *values,
    at=LONG_AGO,
    key=None,
    headers=(),
    codec="none",
    producer=NO_PRODUCER,
    sequence=-1,
    transactional=False,
    offsets=None,
):
    """A batch whose records are a millisecond apart."""
    builder = DefaultRecordBatchBuilder(2, CODECS[codec], transactional, *producer, sequence, 2**30)
    for index, value in enumerate(values):
        builder.append(offsets[index] if offsets else index, at + index, key, value, list(headers))
    return bytes(builder.build())


def produce(broker, topic, records, partition=0, **fields):
    data = [{"index": partition, "records": records}]
    entry = {"name": topic, "topic_id": broker.id_of(topic), "partition_data": data}
    return {"acks": -1, "timeout_ms": TIMEOUT_MS, "topic_data": [entry]} | fields


def append(broker, topic, *batches, partition=0, **fields):
    for records in batches:
        reply = broker.call("Produce", produce(broker, topic, records, partition, **fields), 12)
        assert reply.responses[0].partition_responses[0].error_code == Error.NONE, reply


def position(offset=0, partition=0, **fields):
    return {"partition": partition, "fetch_offset": offset, "partition_max_bytes": 2**20} | fields


def fetch(broker, topic, *positions, **fields):
    partitions = list(positions) or [position()]
    entry = {"topic": topic, "topic_id": broker.id_of(topic), "partitions": partitions}
    return {"max_wait_ms": 0, "min_bytes": 1, "topics": [entry]} | fields


def list_offsets(topic, *partitions, **fields):
    topics = [{"name": topic, "partitions": list(partitions)}]
    return {"replica_id": -1, "timeout_ms": TIMEOUT_MS, "topics": topics} | fields


def delete_records(topic, offset, partition=0):
    partitions = [{"partition_index": partition, "offset": offset}]
    return {"topics": [{"name": topic, "partitions": partitions}], "timeout_ms": TIMEOUT_MS}


def metadata(*topics, **fields):
    return {"topics": [{"name": it} for it in topics], "allow_auto_topic_creation": False} | fields


def new_producer(broker, transactional_id=None):
    """A producer's id and epoch."""
    fields = {"transactional_id": transactional_id, "transaction_timeout_ms": 300_000}
    reply = broker.call("InitProducerId", fields, 4)
    assert reply.error_code == Error.NONE, reply
    return reply.producer_id, reply.producer_epoch


def join(group, member_id="", protocols=("plain",), wishes=b"wishes", **fields):
    return {
        "group_id": group,
        "member_id": member_id,
        "session_timeout_ms": 300_000,
        "rebalance_timeout_ms": 300_000,
        "protocol_type": "compat",
        "protocols": [{"name": name, "metadata": wishes} for name in protocols],
    } | fields


def joined_member(broker, group, **fields):
    """Joins an empty group, and returns the fields that name the member in later requests."""
    reply = broker.call("JoinGroup", join(group, **fields), 9)
    if reply.error_code == Error.MEMBER_ID_REQUIRED:
        reply = broker.call("JoinGroup", join(group, reply.member_id, **fields), 9)
    assert reply.error_code == Error.NONE, reply
    return {"group_id": group, "generation_id": reply.generation_id, "member_id": reply.member_id}


def sync(member, **fields):
    shares = [{"member_id": member["member_id"], "assignment": b"share"}]
    return member | {"assignments": shares} | fields


def stable_member(broker, group, **fields):
    member = joined_member(broker, group, **fields)
    assert broker.call("SyncGroup", sync(member), 4).error_code == Error.NONE
    return member


def offsets(topic, offset=5, partition=0, **fields):
    """The `topics` of a commit."""
    entry = {"partition_index": partition, "committed_offset": offset, "committed_metadata": "note"}
    return [{"name": topic, "partitions": [entry | fields]}]


def commit(broker, group, topic, **fields):
    reply = broker.call("OffsetCommit", {"group_id": group, "topics": offsets(topic, **fields)}, 9)
    assert reply.topics[0].partitions[0].error_code == Error.NONE, reply


def offset_fetch(group, topic=None, partitions=(0,), **fields):
    topics = None if topic is None else [{"name": topic, "partition_indexes": list(partitions)}]
    one = {"group_id": group, "topics": topics}
    return one | {"groups": [one]} | fields
