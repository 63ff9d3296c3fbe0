"""One 100-byte record in each request: the cost of a request itself."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from bench import load
from bench.contenders import Contender
from bench.load import ONE_RECORD
from bench.method import Figure, Line, Reading, measure, with_cpu
from bench.session import Session


def single(session: Session) -> list[Line]:
    contenders = session.single_brokers_and_bare_loop()
    figures = _figures("One-record produce", cost=1 / 8, rate=3.5)
    return _row(session, contenders, *figures, seconds=2, warm_up_limit=120)


def replicated(session: Session) -> list[Line]:
    figures = _figures("One-record produce, replication 3", cost=1 / 10, rate=8)
    return _row(session, session.replicated_brokers(), *figures, seconds=4, warm_up_limit=360)


def _figures(title: str, cost: float, rate: float) -> tuple[Figure, Figure]:
    return (
        Figure(f"{title}: CPU", "µs per request", at_most=cost),
        Figure(f"{title}: rate", "requests/s", at_least=rate),
    )


def _row(
    session: Session,
    contenders: Sequence[Contender],
    cost: Figure,
    rate: Figure,
    seconds: float,
    warm_up_limit: float,
) -> list[Line]:
    def run(contender: Contender) -> Reading:
        topic = topics[contender.side]
        os.sync()
        work, cpu = with_cpu(
            contender, lambda: load.produce_for(topic, ONE_RECORD, session.seconds(seconds))
        )
        return {cost: cpu / work.requests * 1e6, rate: work.requests / work.seconds}

    # These runs write little, so they share a topic, and a JVM is not sent down cold paths.
    with ExitStack() as stack:
        topics = {c.side: stack.enter_context(c.topic(ONE_RECORD.partitions)) for c in contenders}
        return measure(session, contenders, run, warm_up_limit)
