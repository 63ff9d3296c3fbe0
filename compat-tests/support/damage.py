"""Damage to a broker's disks, and how an operator sees and repairs it."""

import os

from kafka.protocol import admin

from harness.broker import klamm_binary
from harness.process import ProgramFailed, run
from support.api import Api, Error
from support.console import Console


def described_dirs(broker):
    return Api(broker.address).call(admin.DescribeLogDirsRequest[4](topics=None)).results


def console_dirs(viewed_from, broker):
    brokers = Console(viewed_from).call("GET", "cluster")["brokers"]
    return next(each["log_dirs"] for each in brokers if each["id"] == broker.id)


def delete_records(api, topic, before):
    entry = admin.DeleteRecordsRequest.DeleteRecordsTopic
    cut = entry.DeleteRecordsPartition(partition_index=0, offset=before)
    request = admin.DeleteRecordsRequest[2](
        topics=[entry(name=topic, partitions=[cut])], timeout_ms=60000
    )
    assert api.call(request).topics[0].partitions[0].error_code == Error.NONE


def repair(broker, *options):
    """The exit status and the output."""
    try:
        return 0, run([klamm_binary(), "repair", broker.settings_file, *options])
    except ProgramFailed as failure:
        return failure.status, failure.output


def flip_a_bit(path, position):
    """On the disk: the file is no longer in the page cache afterwards."""
    with path.open("r+b", buffering=0) as file:
        (byte,) = os.pread(file.fileno(), 1, position)
        os.pwrite(file.fileno(), bytes([byte ^ 1]), position)
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
