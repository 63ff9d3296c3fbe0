"""Asks for the end offsets of thousands of partitions, cheaply enough to poll."""

import struct
from collections.abc import Sequence

from kafka.protocol.consumer import ListOffsetsRequest

_LATEST = -1
# A partition in the reply: its index, error code, timestamp and offset.
_PARTITION = struct.Struct(">ihqq")


def request(name: str, partitions: Sequence[int]) -> ListOffsetsRequest:
    topic = ListOffsetsRequest.ListOffsetsTopic
    wanted = [topic.ListOffsetsPartition(partition_index=p, timestamp=_LATEST) for p in partitions]
    return ListOffsetsRequest[2](replica_id=-1, topics=[topic(name=name, partitions=wanted)])


def served(reply: bytes, partitions: int) -> list[int]:
    """The end offsets in the reply, leaving out the partitions that have an error."""
    entries = _PARTITION.iter_unpack(reply[-partitions * _PARTITION.size :])
    return [offset for _, error, _, offset in entries if error == 0]
