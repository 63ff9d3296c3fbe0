"""Reads one log of bulk batches, a MiB at a time, from offsets that the caller chooses."""

from dataclasses import replace

from kafka.protocol.consumer import FetchRequest

from bench.load import BULK, Topic
from harness.wire import Connection

ONE_LOG = replace(BULK, partitions=1)
BATCHES_PER_MIB = 4
# A MiB of values, with the records' own headers.
_MAX_BYTES = 2**20 + 2**16


def fetch_mib(connection: Connection, topic: Topic, index: int) -> int:
    """Fetches the batches of the log's MiB number `index`, and returns the reply's size."""
    offset = index * BATCHES_PER_MIB * ONE_LOG.records
    partition = FetchRequest.FetchTopic.FetchPartition(
        partition=0, fetch_offset=offset, partition_max_bytes=_MAX_BYTES
    )
    wanted = [FetchRequest.FetchTopic(topic=topic.name, partitions=[partition])]
    connection.send(FetchRequest[12](replica_id=-1, max_bytes=_MAX_BYTES, topics=wanted))
    size = len(connection.receive_frame())
    if size < 2**20:
        raise RuntimeError(f"a fetch from offset {offset} came back short")
    return size
