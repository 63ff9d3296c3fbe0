"""Fetches of 1 MiB from the page cache: the cost of a byte on its way out."""

import os
from contextlib import ExitStack

from bench import load
from bench.contenders import Contender
from bench.load import BULK, BULK_GIB
from bench.method import Figure, Line, Reading, measure, with_cpu
from bench.session import Session

_COST = Figure("Bulk consume: CPU", "s per GiB", at_most=0.7, of_bare_loop=1.25)
_RATE = Figure("Bulk consume: rate", "MiB/s")


def row(session: Session) -> list[Line]:
    contenders = session.single_brokers_and_bare_loop()
    stored, seconds = session.amount(BULK_GIB // 2), session.seconds(1.5)

    def run(contender: Contender) -> Reading:
        topic = topics[contender.side]
        work, cpu = with_cpu(contender, lambda: load.consume_for(topic, BULK, stored, seconds))
        return {_COST: cpu / work.gib, _RATE: work.gib * 1024 / work.seconds}

    with ExitStack() as stack:
        topics = {c.side: stack.enter_context(c.topic(BULK.partitions)) for c in contenders}
        for topic in topics.values():
            load.produce(topic, BULK, stored)
        os.sync()
        return measure(session, contenders, run, warm_up_limit=60)
