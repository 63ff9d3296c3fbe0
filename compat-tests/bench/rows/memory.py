"""Resident memory under load. It comes last, so that the brokers have served every other row."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from bench import load
from bench.contenders import Brokers
from bench.load import BULK, BULK_GIB, ONE_RECORD
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session

_LOADED = Figure("Resident memory, loaded", "MiB", at_most=1 / 16)


def row(session: Session) -> list[Line]:
    runs = {brokers.side: partial(_run, session, brokers) for brokers in session.single_brokers()}
    return alternate(session, runs)


def _run(session: Session, brokers: Brokers) -> Reading:
    """The peak while small produces, bulk produces and fetches all go on at once."""
    batches, seconds = session.amount(BULK_GIB // 8), session.seconds(1)
    with (
        brokers.topic(ONE_RECORD.partitions) as small,
        brokers.topic(BULK.partitions) as bulk,
        ThreadPoolExecutor() as clients,
    ):
        load.produce(bulk, BULK, batches)
        running = [
            clients.submit(load.produce_for, small, ONE_RECORD, seconds),
            clients.submit(load.produce, bulk, BULK, batches),
            clients.submit(load.consume_for, bulk, BULK, batches, seconds),
        ]
        peak = brokers.resident_mib()
        while wait(running, timeout=0.05).not_done:
            peak = max(peak, brokers.resident_mib())
        for client in running:
            client.result()
    return {_LOADED: peak}
