"""What syncing adds to a produce that has no other to share a sync with, and what a sync costs."""

import os
from contextlib import ExitStack

from bench import load
from bench.contenders import Brokers, Side
from bench.load import Latency, Topic
from bench.method import Figure, Line, Reading, alternate
from bench.session import Session, Syncing

_APPEND = Figure("One sync, appending: p50", "ms")
_OVERWRITE = Figure("One sync, overwriting a preallocated file: p50", "ms")
# Slow enough for three replicas on a disk whose sync takes 4 ms.
_PER_SECOND = 100
_SECONDS = 2


def sync_cost(session: Session) -> list[Line]:
    session.close()

    def run() -> Reading:
        return {
            _APPEND: _sync_p50(session, preallocated=False),
            _OVERWRITE: _sync_p50(session, preallocated=True),
        }

    return alternate(session, {Side.BARE: run})


def single(session: Session) -> list[Line]:
    return _row(session, "Lone produce", brokers=1, bound=1.3)


def replicated(session: Session) -> list[Line]:
    return _row(session, "Lone produce, replication 3", brokers=3, bound=1.6)


def _row(session: Session, title: str, brokers: int, bound: float) -> list[Line]:
    """A sync's cost drifts, so each run times one of its own to divide by."""
    if Side.KLAMM not in session.sides:
        return []
    session.close()
    unsynced = Figure(f"{title}, unsynced: p50", "ms")
    synced = Figure(f"{title}, synced: p50", "ms")
    one_sync = Figure(f"{title}: one sync beside it, appending", "ms")
    added = Figure(f"{title}: (synced - unsynced) / one sync", "syncs", bound=bound)

    with ExitStack() as stack:
        topics = {
            unsynced: _warm_topic(session, stack, brokers, Syncing.NEITHER),
            synced: _warm_topic(session, stack, brokers, Syncing.BOTH),
        }
        runs = {
            Side.KLAMM: lambda: {it: _produce_p50(session, topics[it]) for it in topics},
            Side.BARE: lambda: {one_sync: _sync_p50(session, preallocated=False)},
        }
        lines = alternate(session, runs)

    fast, slow, syncs = lines
    each_run = zip(
        fast.samples[Side.KLAMM], slow.samples[Side.KLAMM], syncs.samples[Side.BARE], strict=True
    )
    ratios = [(with_sync - without) / sync for without, with_sync, sync in each_run]
    return [*lines, Line(added, {Side.KLAMM: ratios})]


def _warm_topic(session: Session, stack: ExitStack, brokers: int, syncing: Syncing) -> Topic:
    """One partition on a new cluster of Klamm, whose files are open and followers fetching."""
    settings = {"min.insync.replicas": min(brokers, 2)}
    cluster = session.cluster(Side.KLAMM, brokers=brokers, settings=settings, syncing=syncing)
    topic = stack.enter_context(Brokers(Side.KLAMM, stack.enter_context(cluster)).topic(1))
    load.paced_produce(topic, None, session.seconds(1))
    return topic


def _produce_p50(session: Session, topic: Topic) -> float:
    os.sync()
    return _p50(session, load.paced_produce(topic, _PER_SECOND, session.seconds(_SECONDS)))


def _sync_p50(session: Session, preallocated: bool) -> float:
    os.sync()
    return _p50(session, load.paced_sync(_PER_SECOND, session.seconds(_SECONDS), preallocated))


def _p50(session: Session, latency: Latency) -> float:
    """A median longer than the interval would measure a queue."""
    if latency.p50 > 1000 / _PER_SECOND and not session.smoke:
        raise RuntimeError(f"{latency.p50:.1f} ms is too slow for a pace of {_PER_SECOND} a second")
    return latency.p50
