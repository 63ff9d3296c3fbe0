"""Batches of 256 KiB: the cost of a byte on its way in."""

from dataclasses import replace

from bench import load
from bench.contenders import Contender
from bench.load import BULK, BULK_GIB
from bench.method import Figure, Line, Reading, measure, with_cpu
from bench.session import Session


def row(session: Session, compression: str) -> list[Line]:
    if compression == "none":
        title, at_most, of_bare_loop = "Bulk produce", 0.4, 1.25
    else:
        title, at_most, of_bare_loop = f"Bulk produce, {compression}", 0.6, None
    cost = Figure(f"{title}: CPU", "s per GiB", at_most=at_most, of_bare_loop=of_bare_loop)
    rate = Figure(f"{title}: rate", "MiB/s")
    shape = replace(BULK, compression=compression)
    batches = session.amount(BULK_GIB)

    def run(contender: Contender) -> Reading:
        with contender.topic(shape.partitions) as topic:
            work, cpu = with_cpu(contender, lambda: load.produce(topic, shape, batches))
        return {cost: cpu / work.gib, rate: work.gib * 1024 / work.seconds}

    return measure(session, session.single_brokers_and_bare_loop(), run, warm_up_limit=45)
