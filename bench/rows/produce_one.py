"""One 100-byte record in each request: the cost of a request itself."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from bench import load
from bench.contenders import Contender
from bench.load import ONE_RECORD
from bench.method import Figure, Line, Reading, measure, with_cpu
from bench.session import Session
from harness.cluster import Product


def single(session: Session) -> list[Line]:
    contenders = session.single_brokers_and_bare_loop()
    return _row(session, contenders, "One-record produce", seconds=2, warm_up_limit=120)


def replicated(session: Session) -> list[Line]:
    contenders = session.three_brokers(Product.KAFKA_4, {"min.insync.replicas": 2})
    title = "One-record produce, replication 3"
    return _row(session, contenders, title, seconds=4, warm_up_limit=360)


def _row(
    session: Session,
    contenders: Sequence[Contender],
    title: str,
    seconds: float,
    warm_up_limit: float,
) -> list[Line]:
    cost = Figure(f"{title}: CPU", "µs per request", target=1 / 4)
    rate = Figure(f"{title}: rate", "requests/s")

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
