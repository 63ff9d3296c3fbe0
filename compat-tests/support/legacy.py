"""Messages of formats 0 and 1, built by kafka-python or field by field."""

import struct
import zlib

from kafka.record.legacy_records import LegacyRecordBatchBuilder

from support.batches import CODECS, now_ms

LEGACY_CODECS = ("none", "gzip", "snappy", "lz4")
KINDS = [(magic, codec) for magic in (0, 1) for codec in LEGACY_CODECS]


def message_set(magic, *values, codec="none", key=None, at=None):
    """Messages that are a millisecond apart, as a client sends them."""
    builder = LegacyRecordBatchBuilder(magic, CODECS[codec], 2**30)
    first = now_ms() if at is None else at
    for offset, value in enumerate(values):
        builder.append(offset, first + offset, key, value)
    return bytes(builder.build())


def message(magic, value, *, offset=0, attributes=0, key=None, at=-1):
    """One message, which may have what no client would send."""
    body = struct.pack(">bb", magic, attributes) + (struct.pack(">q", at) if magic else b"")
    for field in (key, value):
        body += struct.pack(">i", -1 if field is None else len(field)) + (field or b"")
    return struct.pack(">qiI", offset, len(body) + 4, zlib.crc32(body)) + body


def gzipped(magic, inner, **fields):
    """A wrapper around any bytes."""
    fields["attributes"] = fields.get("attributes", 0) | CODECS["gzip"]
    return message(magic, zlib.compress(inner, wbits=31), **fields)


def magics_in(data):
    """The magic of each whole message or batch."""
    magics, position = [], 0
    while position + 17 <= len(data):
        _, length, _, magic = struct.unpack_from(">qiib", data, position)
        position += 12 + length
        if position <= len(data):
            magics.append(magic)
    return magics
