"""Batches of 256 KiB: the cost of a byte on its way in."""

from dataclasses import replace

from bench import load
from bench.contenders import Contender
from bench.load import BULK, BULK_GIB
from bench.method import Figure, Line, Reading, measure, with_cpu
from bench.session import Session


def row(session: Session, compression: str) -> list[Line]:
    title = "Bulk produce" if compression == "none" else f"Bulk produce, {compression}"
    cost = Figure(f"{title}: CPU", "s per GiB", target=0.7)
    rate = Figure(f"{title}: rate", "MiB/s")
    shape = replace(BULK, compression=compression)
    batches = session.amount(BULK_GIB)

    def run(contender: Contender) -> Reading:
        with contender.topic(shape.partitions) as topic:
            work, cpu = with_cpu(contender, lambda: load.produce(topic, shape, batches))
        return {cost: cpu / work.gib, rate: work.gib * 1024 / work.seconds}

    return measure(session, session.single_brokers_and_bare_loop(), run, warm_up_limit=45)
