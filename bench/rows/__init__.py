"""The rows, in the order they run. A row is a function from the session to lines of the table."""

from collections.abc import Callable
from functools import partial

from bench.method import Line
from bench.rows import (
    commits,
    consume,
    failover,
    latency,
    memory,
    produce_bulk,
    produce_one,
    start,
    stock_client,
    transactions,
)
from bench.session import Session

Row = Callable[[Session], list[Line]]

SINGLE_ROWS: dict[str, Row] = {
    "start": start.row,
    "produce-one": produce_one.single,
    "produce-bulk": partial(produce_bulk.row, compression="none"),
    "produce-lz4": partial(produce_bulk.row, compression="lz4"),
    "produce-zstd": partial(produce_bulk.row, compression="zstd"),
    "consume": consume.plain,
    "stock-client": stock_client.row,
    "latency": latency.single,
    "commits": commits.row,
    "transactions": transactions.row,
    "memory": memory.row,
    "consume-tls": consume.tls,
}
CLUSTER_ROWS: dict[str, Row] = {
    "produce-replicated": produce_one.replicated,
    "latency-replicated": latency.replicated,
    "failover": failover.row,
}
# Klamm alone.
SCALE_ROWS: dict[str, Row] = {}
ROWS = SINGLE_ROWS | CLUSTER_ROWS | SCALE_ROWS
