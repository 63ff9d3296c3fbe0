"""Runs the load generator, crates/bench."""

import json
import os
from dataclasses import dataclass

from harness.process import run


@dataclass(frozen=True)
class Topic:
    name: str
    # The address of each partition's leader.
    leaders: list[str]


@dataclass(frozen=True)
class Shape:
    """A kind of load: one connection for each partition, and one batch in each produce."""

    partitions: int
    records: int
    value_size: int
    compression: str = "none"


ONE_RECORD = Shape(partitions=16, records=1, value_size=100)
BULK = Shape(partitions=4, records=256, value_size=1024)
# The batches for each partition that make 1 GiB of values.
BULK_GIB = 1024


@dataclass(frozen=True)
class Work:
    requests: int
    # Of values, before compression.
    gib: float
    seconds: float


def binary() -> str:
    return os.environ["KLAMM_BENCH_BIN"]


def produce_for(topic: Topic, shape: Shape, seconds: float) -> Work:
    return _generate("produce", topic, shape, "--in-flight=5", f"--seconds={seconds}")


def produce(topic: Topic, shape: Shape, batches: int) -> Work:
    """Writes this many batches to each partition."""
    return _generate("produce", topic, shape, "--in-flight=5", f"--requests={batches}")


def consume_for(topic: Topic, shape: Shape, stored: int, seconds: float) -> Work:
    """Reads, again and again, the `stored` batches of each partition."""
    options = ("--in-flight=1", f"--stored={stored}", f"--seconds={seconds}")
    return _generate("consume", topic, shape, *options)


def _generate(command: str, topic: Topic, shape: Shape, *options: str) -> Work:
    arguments = [
        f"--topic={topic.name}",
        f"--leaders={','.join(topic.leaders)}",
        f"--records={shape.records}",
        f"--value-size={shape.value_size}",
        f"--compression={shape.compression}",
    ]
    done = json.loads(run([binary(), command, *arguments, *options]))
    return Work(done["requests"], done["records"] * shape.value_size / 2**30, done["seconds"])
