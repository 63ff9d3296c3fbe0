"""From sending a record with acks=all until a waiting fetch returns it, at a gentle fixed rate."""

import os
from contextlib import ExitStack

from bench import load
from bench.contenders import Brokers, Side
from bench.load import Topic
from bench.method import Figure, Line, Reading, measure
from bench.session import Session


def single(session: Session) -> list[Line]:
    return _row(session, session.single_brokers(), "End-to-end latency", rate=500)


def replicated(session: Session) -> list[Line]:
    title = "End-to-end latency, replication 3"
    return _row(session, session.replicated_brokers(), title, rate=100)


def _row(session: Session, contenders: list[Brokers], title: str, rate: int) -> list[Line]:
    p50 = Figure(f"{title}: p50", "ms", at_most=0.4)
    p99 = Figure(f"{title}: p99", "ms", at_most=1 / 4)

    def run(brokers: Brokers) -> Reading:
        os.sync()
        latency = load.end_to_end(topics[brokers.side], rate, session.seconds(4))
        return {p50: latency.p50, p99: latency.p99}

    with ExitStack() as stack:
        topics = {c.side: stack.enter_context(c.topic(1)) for c in contenders}
        if Side.KAFKA in topics:
            _rush(session, topics[Side.KAFKA], rate)
        return measure(session, contenders, run, warm_up_limit=40)


def _rush(session: Session, topic: Topic, rate: int) -> None:
    """Sends back to back: at the fixed rate, a JVM would take minutes to compile this path."""
    sustained = 1000 / load.end_to_end(topic, None, session.seconds(40)).p50
    if sustained < 2 * rate and not session.smoke:
        raise RuntimeError(f"{rate} records/s is too near the {sustained:.0f} that Kafka sustains")
