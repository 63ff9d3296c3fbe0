"""From starting a process on an empty directory to its first acknowledged record."""

import time
from functools import partial

from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.producer import ProduceRequest
from kafka.record import MemoryRecordsBuilder

from bench import proc, startup
from bench.contenders import Side
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session, Syncing
from bench.topics import TIMEOUT_MS, partitions_of
from harness.wire import Connection

_START = Figure("Start to first record (only Klamm syncs)", "ms", at_most=1 / 50)
_IDLE = Figure("Resident memory, idle (only Klamm syncs)", "MiB", at_most=1 / 25)
_TOPIC = "first"


def row(session: Session) -> list[Line]:
    session.close()
    return alternate(session, {side: partial(_run, session, side) for side in session.products()})


def _run(session: Session, side: Side) -> Reading:
    cluster = session.cluster(side, syncing=Syncing.DEFAULTS)
    try:
        broker = cluster.brokers[0]
        seconds = startup.until("the first record", broker, _produce)
        time.sleep(session.seconds(1))
        return {_START: seconds * 1000, _IDLE: proc.resident_mib(broker.pid)}
    finally:
        cluster.close()


def _produce(connection: Connection) -> float | None:
    """One attempt at what a producer does: ask for the topic, which creates it, and write."""
    wanted = [MetadataRequest.MetadataRequestTopic(name=_TOPIC)]
    view = connection.call(MetadataRequest[12](topics=wanted, allow_auto_topic_creation=True))
    if not any(partition.leader_id >= 0 for partition in partitions_of(view)):
        return None
    result = connection.call(_request()).responses[0].partition_responses[0]
    return time.monotonic() if result.error_code == 0 else None


def _request() -> ProduceRequest:
    batch = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=1024)
    batch.append(timestamp=None, key=None, value=b"first")
    batch.close()
    topic = ProduceRequest.TopicProduceData
    partition = topic.PartitionProduceData(index=0, records=bytes(batch.buffer()))
    data = [topic(name=_TOPIC, partition_data=[partition])]
    return ProduceRequest[9](acks=-1, timeout_ms=TIMEOUT_MS, topic_data=data)
