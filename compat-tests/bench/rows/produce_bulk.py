"""Batches of 256 KiB: the cost of a byte on its way in."""

from collections.abc import Sequence
from dataclasses import replace

from bench import load
from bench.contenders import Brokers, Contender, Side
from bench.load import BULK, BULK_GIB, Shape
from bench.method import Figure, Line, Reading, measure, with_cpu
from bench.session import Session, Syncing


def plain(session: Session) -> list[Line]:
    cost = Figure("Bulk produce: CPU", "s per GiB", at_most=0.4, of_bare_loop=1.25)
    return _row(session, session.single_brokers_and_bare_loop(), BULK, cost)


def compressed(session: Session, compression: str) -> list[Line]:
    cost = Figure(f"Bulk produce, {compression}: CPU", "s per GiB", at_most=0.6)
    shape = replace(BULK, compression=compression)
    return _row(session, session.single_brokers_and_bare_loop(), shape, cost)


def tuned(session: Session) -> list[Line]:
    """Gives Kafka the one default in which Klamm differs, to show how much of the gap that is."""
    session.close()
    settings = {"socket.receive.buffer.bytes": -1}
    contenders = [
        Brokers(side, session.enter_context(session.cluster(side, settings=settings)))
        for side in session.products()
    ]
    cost = Figure("Bulk produce, Kafka's buffer autotuned: CPU", "s per GiB")
    return _row(session, contenders, BULK, cost)


def synced(session: Session) -> list[Line]:
    """The disk is the limit, so the bare loop is the one to match, and Kafka takes no part."""
    session.close()
    contenders: list[Contender] = []
    if Side.KLAMM in session.sides:
        cluster = session.cluster(Side.KLAMM, syncing=Syncing.BOTH)
        contenders.append(Brokers(Side.KLAMM, session.enter_context(cluster)))
    if Side.BARE in session.sides:
        contenders.append(session.bare_loop(syncs=True))
    cost = Figure("Bulk produce, synced: CPU", "s per GiB")
    return _row(session, contenders, BULK, cost, least_of_bare_loop=0.9, warm_up_limit=10)


def _row(
    session: Session,
    contenders: Sequence[Contender],
    shape: Shape,
    cost: Figure,
    least_of_bare_loop: float | None = None,
    warm_up_limit: float = 45,
) -> list[Line]:
    rate = Figure(
        cost.title.replace(": CPU", ": rate"), "MiB/s", least_of_bare_loop=least_of_bare_loop
    )
    batches = session.amount(BULK_GIB)

    def run(contender: Contender) -> Reading:
        with contender.topic(shape.partitions) as topic:
            work, cpu = with_cpu(contender, lambda: load.produce(topic, shape, batches))
        return {cost: cpu / work.gib, rate: work.gib * 1024 / work.seconds}

    return measure(session, contenders, run, warm_up_limit)
