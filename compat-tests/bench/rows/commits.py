"""Sixteen groups that each commit one offset after another: the cost of a commit."""

import os
from contextlib import ExitStack

from bench import load
from bench.contenders import Brokers
from bench.method import Figure, Line, Reading, measure
from bench.session import Session

_COST = Figure("Offset commit: CPU", "µs per commit", at_most=1 / 6)
_RATE = Figure("Offset commit: rate", "commits/s")
_GROUPS = 16


def row(session: Session) -> list[Line]:
    contenders = session.single_brokers()

    def run(brokers: Brokers) -> Reading:
        os.sync()
        topic = topics[brokers.side]
        work = load.commit_for(topic, _GROUPS, session.seconds(2), brokers.cpu_seconds)
        return {_COST: work.cpu / work.requests * 1e6, _RATE: work.requests / work.seconds}

    with ExitStack() as stack:
        topics = {c.side: stack.enter_context(c.topic(1)) for c in contenders}
        return measure(session, contenders, run, warm_up_limit=60)
