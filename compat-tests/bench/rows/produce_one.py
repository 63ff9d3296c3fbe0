"""One 100-byte record in each request: the cost of a request itself."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from bench import load
from bench.contenders import Contender
from bench.load import ONE_RECORD, Shape
from bench.method import Figure, Line, Reading, measure
from bench.session import Session, Syncing
from harness.cluster import Product


def single(session: Session) -> list[Line]:
    contenders = session.single_brokers_and_bare_loop()
    figures = _figures("One-record produce", cost=1 / 8, rate=3.5)
    return _row(session, contenders, *figures, seconds=2, warm_up_limit=120)


def replicated(session: Session) -> list[Line]:
    figures = _figures("One-record produce, replication 3", cost=1 / 10, rate=8)
    return _row(session, session.replicated_brokers(), *figures, seconds=4, warm_up_limit=360)


def synced(session: Session) -> list[Line]:
    figures = _figures("One-record produce, both synced", cost=None, rate=11)
    return _row(session, session.synced_brokers(), *figures, seconds=2, warm_up_limit=45)


def synced_replicated(session: Session) -> list[Line]:
    contenders = session.three_brokers(Product.KAFKA_4, {"min.insync.replicas": 2}, Syncing.BOTH)
    figures = _figures("One-record produce, replication 3, both synced", cost=None, rate=21)
    return _row(session, contenders, *figures, seconds=4, warm_up_limit=75)


def synced_512(session: Session) -> list[Line]:
    figures = _figures("512 connections, both synced", cost=None, rate=15)
    contenders, shape = session.synced_brokers(), _shape_512(session)
    return _row(session, contenders, *figures, seconds=2, warm_up_limit=30, shape=shape)


def mixed_512(session: Session) -> list[Line]:
    """Each product on its defaults. This Kafka waits for no disk, so it needs more warm-up."""
    figures = _figures("512 connections, mixed (Klamm synced, Kafka unsynced)", cost=1 / 3, rate=2)
    contenders, shape = session.one_broker(Syncing.DEFAULTS), _shape_512(session)
    return _row(session, contenders, *figures, seconds=2, warm_up_limit=120, shape=shape)


def _shape_512(session: Session) -> Shape:
    return replace(ONE_RECORD, partitions=session.amount(512))


def _figures(title: str, cost: float | None, rate: float) -> tuple[Figure, Figure]:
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
    shape: Shape = ONE_RECORD,
) -> list[Line]:
    def run(contender: Contender) -> Reading:
        topic = topics[contender.side]
        os.sync()
        work = load.produce_for(topic, shape, session.seconds(seconds), contender.cpu_seconds)
        return {cost: work.cpu / work.requests * 1e6, rate: work.requests / work.seconds}

    # These runs write little, so they share a topic, and a JVM is not sent down cold paths.
    with ExitStack() as stack:
        topics = {c.side: stack.enter_context(c.topic(shape.partitions)) for c in contenders}
        return measure(session, contenders, run, warm_up_limit)
