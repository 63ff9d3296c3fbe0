"""Fetches of 1 MiB from the page cache: the cost of a byte on its way out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from bench import load
from bench.contenders import Brokers, Contender, Side
from bench.load import BULK, BULK_GIB, Topic
from bench.method import Figure, Line, Reading, measure
from bench.session import Session
from harness.cluster import Cluster
from harness.ports import HOST, Port
from harness.process import run


def plain(session: Session) -> list[Line]:
    cost = Figure("Bulk consume: CPU", "s per GiB", at_most=0.7, of_bare_loop=1.25)
    rate = Figure("Bulk consume: rate", "MiB/s")
    return _row(session, session.single_brokers_and_bare_loop(), cost, rate)


def tls(session: Session) -> list[Line]:
    """On brokers of its own, so that the other rows' brokers have the default listener alone."""
    cost = Figure("Bulk consume, TLS: CPU", "s per GiB", at_most=0.7)
    rate = Figure("Bulk consume, TLS: rate", "MiB/s")
    session.close()
    contenders = [_TlsBroker(side, session.cluster(side)) for side in session.products()]
    for contender in contenders:
        session.callback(contender.port.release)
        session.enter_context(contender.cluster)
    lines = _row(session, contenders, cost, rate)
    session.close()
    return lines


def _row(
    session: Session, contenders: Sequence[Contender], cost: Figure, rate: Figure
) -> list[Line]:
    stored, seconds = session.amount(BULK_GIB // 2), session.seconds(2)

    def read(contender: Contender) -> Reading:
        topic = topics[contender.side]
        work = load.consume_for(topic, BULK, stored, seconds, contender.cpu_seconds)
        return {cost: work.cpu / work.gib, rate: work.gib * 1024 / work.seconds}

    with ExitStack() as stack:
        topics = {c.side: stack.enter_context(c.topic(BULK.partitions)) for c in contenders}
        for topic in topics.values():
            load.produce(topic, BULK, stored)
        os.sync()
        return measure(session, contenders, read, warm_up_limit=60)


class _TlsBroker(Brokers):
    """One broker, not yet started, whose topics the generator reaches by a TLS listener."""

    def __init__(self, side: Side, cluster: Cluster) -> None:
        super().__init__(side, cluster)
        self.port = Port()
        # Holds a key, and a certificate that vouches for itself.
        self._pem = cluster.directory / "broker.pem"
        files = ["-keyout", str(self._pem), "-out", str(self._pem)]
        names = ["-subj", "/CN=broker", "-addext", f"subjectAltName=IP:{HOST}"]
        leaf = ["-addext", "basicConstraints=CA:FALSE"]
        run(["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", *files, *names, *leaf])
        settings = cluster.brokers[0].settings
        settings |= {
            "listeners": f"{settings['listeners']},SSL://{self.port.address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._pem,
        }

    @contextmanager
    def topic(self, partitions: int) -> Iterator[Topic]:
        with super().topic(partitions) as topic:
            yield replace(topic, leaders=[self.port.address] * partitions, certificate=self._pem)
