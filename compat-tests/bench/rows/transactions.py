"""Transactions of one 100-byte record: the cost of beginning and committing one."""

import os
from contextlib import ExitStack

from bench import load
from bench.contenders import Brokers
from bench.load import ONE_RECORD
from bench.method import Figure, Line, Reading, measure
from bench.session import Session

_COST = Figure("Transaction: CPU", "µs per transaction", at_most=1 / 6)
_RATE = Figure("Transaction: rate", "transactions/s")
# Kafka holds a produce for 20 ms while the last transaction ends. Fewer would leave it mostly idle.
_PRODUCERS = 64


def row(session: Session) -> list[Line]:
    contenders = session.single_brokers()

    def run(brokers: Brokers) -> Reading:
        os.sync()
        topic = topics[brokers.side]
        work = load.transact_for(topic, _PRODUCERS, session.seconds(3), brokers.cpu_seconds)
        return {_COST: work.cpu / work.requests * 1e6, _RATE: work.requests / work.seconds}

    with ExitStack() as stack:
        topics = {c.side: stack.enter_context(c.topic(ONE_RECORD.partitions)) for c in contenders}
        return measure(session, contenders, run, warm_up_limit=90)
