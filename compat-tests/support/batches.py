"""Record batches, built and read by kafka-python."""

import time

from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def now_ms():
    return int(time.time() * 1000)


def batch(
    *values,
    key=None,
    timestamps=None,
    codec="none",
    producer=(-1, -1),
    sequence=-1,
    transactional=False,
):
    builder = DefaultRecordBatchBuilder(2, CODECS[codec], transactional, *producer, sequence, 2**30)
    for offset, value in enumerate(values):
        builder.append(offset, timestamps[offset] if timestamps else now_ms(), key, value, [])
    return bytes(builder.build())


def batches_in(data):
    """The whole batches in `data`, whose checksums must hold."""
    found = list(MemoryRecords(bytes(data)))
    assert all(each.validate_crc() for each in found)
    return found


def records_in(data):
    return [record for each in batches_in(data) for record in each]


def values_in(data):
    return [record.value for record in records_in(data)]
