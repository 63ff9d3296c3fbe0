"""Clients that note what brokers promise until a crash, and an audit of those promises.

The clients resend nothing and have stopped before the audit, so they cannot cover for a loss.
"""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from kafka.record.memory_records import MemoryRecords

from harness.wait import wait_until
from support.api import Error, unique
from support.batches import batch
from support.copies import OFFSETS, TRANSACTIONS
from support.groups import Group
from support.transactions import Transactional, committed_values

LARGE = 300_000
_FENCE = b"fence"


@dataclass
class Tally:
    lost: int = 0
    of: int = 0

    def count(self, survived):
        self.of += 1
        self.lost += not survived


@dataclass
class Audit:
    acknowledged_records: Tally
    read_records: Tally
    offset_commits: Tally
    committed_transactions: Tally
    # In one topic and not the other, or readable although their producer never tried to commit.
    broken_transactions: int
    # Partitions with an open transaction that no coordinator will end.
    hanging_partitions: int

    @property
    def is_clean(self):
        return not (
            self.acknowledged_records.lost
            or self.read_records.lost
            or self.offset_commits.lost
            or self.committed_transactions.lost
            or self.broken_transactions
            or self.hanging_partitions
        )


class Ledger:
    """Creates its topics, with a replica on every broker."""

    def __init__(self, site, transactions_v2=True):
        self._site = site
        ids = [broker.id for broker in site.cluster.brokers]
        # Each broker in turn is the preferred leader.
        self._placements = itertools.cycle([ids[n:] + ids[:n] for n in range(len(ids))])
        self.topics = []

        self._producers = [
            _Producer(site, self._create_topic()),
            _Producer(site, self._create_topic(segment_bytes=1000)),
            _Producer(site, self._create_topic(segment_bytes=2**20), large_every=5),
        ]
        self._consumers = [_Consumer(site, producer.topic) for producer in self._producers]
        self._committer = _Committer(site, self.topics[0])
        self._pair = [self._create_topic(), self._create_topic(segment_bytes=1000)]
        self._transactors = [_Transactor(site, self._pair, is_v2=False)]
        if transactions_v2:
            self._transactors.append(_Transactor(site, self._pair, is_v2=True))
        self._clients = [*self._producers, *self._consumers, self._committer, *self._transactors]

    @contextmanager
    def writing(self):
        """Runs the clients while inside `with`, which is entered once each has made progress."""
        stop = threading.Event()
        goals = {client: client.progress + 10 for client in self._clients}
        with ThreadPoolExecutor(len(self._clients)) as threads:
            runs = [threads.submit(_run, client, stop) for client in self._clients]

            def has_progressed():
                for run in runs:
                    if run.done():
                        run.result()
                return all(client.progress >= goal for client, goal in goals.items())

            try:
                wait_until("each client to make progress", has_progressed)
                yield
            finally:
                stop.set()
        for run in runs:
            run.result()

    def write_to_a_new_topic(self):
        producer = _Producer(self._site, self._create_topic(), large_every=2)
        self._producers.append(producer)
        steps = producer.steps()
        for _ in range(3):
            next(steps)

    def audit(self):
        """Waits until every partition has a leader, and compares its log with the promises."""
        api = self._site.api
        for topic in [*self.topics, OFFSETS, TRANSACTIONS]:
            partitions = wait_until(f"{topic} to be known", partial(api.partitions, topic))
            api.wait_for_leaders(topic, len(partitions))
        for transactor in self._transactors:
            transactor.end_open_transaction()
        for topic in self.topics:
            _fence(self._site, topic)

        logs = {each.topic: _read_log(self._site, each.topic) for each in self._producers}
        committed, broken = self._audit_transactions()
        return Audit(
            acknowledged_records=_tally_records(self._producers, logs),
            read_records=_tally_records(self._consumers, logs),
            offset_commits=self._committer.audit(),
            committed_transactions=committed,
            broken_transactions=broken,
            hanging_partitions=sum(_is_hanging(self._site, topic) for topic in self._pair),
        )

    def _audit_transactions(self):
        first, second = (
            set(committed_values(_leader(self._site, topic), topic)) - {_FENCE}
            for topic in self._pair
        )
        whole = first & second
        committed, attempted = Tally(), set()
        for transactor in self._transactors:
            attempted |= transactor.attempted
            for value in transactor.confirmed:
                committed.count(value in whole)
        return committed, len((first | second) - (whole & attempted))

    def _create_topic(self, **config):
        topic = self._site.create_topic([next(self._placements)], **config)
        self.topics.append(topic)
        return topic


class _Refused(Exception):
    """A reply had an error, so it promised nothing."""


def _require(error_code):
    if error_code != Error.NONE:
        raise _Refused(error_code)


def _run(client, stop):
    """A client's `steps` finds its brokers, then yields after each exchange with them."""
    while not stop.is_set():
        with suppress(OSError, _Refused):
            for _ in client.steps():
                if stop.is_set():
                    return
        stop.wait(0.05)


class _Producer:
    """Sends one record at a time with `acks=all` and no producer id."""

    def __init__(self, site, topic, large_every=None):
        self._site, self.topic, self._large_every = site, topic, large_every
        self._numbers = itertools.count(1)
        # The offset and value of each.
        self.records = []

    @property
    def progress(self):
        return len(self.records)

    def steps(self):
        leader = _leader(self._site, self.topic)
        for number in self._numbers:
            is_large = self._large_every and number % self._large_every == 0
            value = (b"%09d," % number) * (LARGE // 10 if is_large else 10)
            reply = leader.produce(self.topic, batch(value))
            _require(reply.error_code)
            self.records.append((reply.base_offset, value))
            yield


class _Consumer:
    """Waits at the end of a log, so that it gets each record as soon as the broker allows."""

    def __init__(self, site, topic):
        self._site, self.topic = site, topic
        self.records = []

    @property
    def progress(self):
        return len(self.records)

    def steps(self):
        leader = _leader(self._site, self.topic)
        while True:
            offset = self.records[-1][0] + 1 if self.records else 0
            reply = leader.fetch(self.topic, offset, max_wait_ms=500)
            _require(reply.error_code)
            self.records += _records_in(reply)
            yield


class _Committer:
    """Commits the offsets 1, 2, 3 and so on for one group."""

    def __init__(self, site, topic):
        self._site, self._topic = site, topic
        self._group = Group(site.api).name
        self._offsets = itertools.count(1)
        self._acknowledged = []

    @property
    def progress(self):
        return len(self._acknowledged)

    def steps(self):
        group = Group(_any_broker(self._site), self._group)
        for offset in self._offsets:
            _require(group.commit(self._topic, offset))
            self._acknowledged.append(offset)
            yield

    def audit(self):
        stored = Group(self._site.api, self._group).committed(self._topic).committed_offset
        tally = Tally()
        for offset in self._acknowledged:
            tally.count(offset <= stored)
        return tally


class _Transactor:
    """Writes one value to each topic in every transaction, and aborts one transaction in four."""

    def __init__(self, site, topics, is_v2):
        self._site, self._topics, self._is_v2 = site, topics, is_v2
        self._name = unique("ledger")
        self._numbers = itertools.count(1)
        # The values whose commit was asked for, and those whose commit was acknowledged.
        self.attempted, self.confirmed = set(), set()

    @property
    def progress(self):
        return len(self.confirmed)

    def steps(self):
        leaders = {topic: _leader(self._site, topic) for topic in self._topics}
        producer = Transactional(_any_broker(self._site), self._name)
        produce_version, end_version = (12, 5) if self._is_v2 else (11, 4)
        for number in self._numbers:
            value = f"{self._name}:{number}".encode()
            for topic, leader in leaders.items():
                if not self._is_v2:
                    _require(*producer.add(topic))
                producer.api = leader
                _require(producer.produce(topic, value, version=produce_version))
            commits = number % 4 != 0
            if commits:
                self.attempted.add(value)
            _require(producer.end(commits, end_version, wait_for_markers=False))
            if commits:
                self.confirmed.add(value)
            yield

    def end_open_transaction(self):
        """A successor gets its epoch only when the last transaction has all its markers."""
        Transactional(self._site.api, self._name)


def _any_broker(site):
    serving = site.cluster.serving()
    if not serving:
        raise ConnectionRefusedError("no broker is running")
    return site.on(serving[0].id)


def _leader(site, topic):
    (state,) = _any_broker(site).partitions(topic)
    if state.leader_id < 0:
        raise _Refused(state.error_code)
    return site.on(state.leader_id)


def _fence(site, topic):
    """Appends a record, which takes a new leader's high watermark past all that it holds."""

    def is_appended():
        with suppress(_Refused):
            return _leader(site, topic).produce(topic, batch(_FENCE)).error_code == Error.NONE

    wait_until(f"{topic} to take a record", is_appended)


def _records_in(reply):
    """Values are compared whole, so this skips the checksums, which are slow in Python."""
    batches = MemoryRecords(bytes(reply.records))
    return [(record.offset, record.value) for each in batches for record in each]


def _read_log(site, topic):
    """Each value by its offset."""
    leader, log = _leader(site, topic), {}
    while True:
        reply = leader.fetch(topic, len(log))
        assert reply.error_code == Error.NONE, reply
        if len(log) >= reply.high_watermark:
            return log
        for offset, value in _records_in(reply):
            assert offset == len(log), f"the offsets of {topic} have a gap or a repeat"
            log[offset] = value


def _tally_records(clients, logs):
    tally = Tally()
    for client in clients:
        for offset, value in client.records:
            tally.count(logs[client.topic].get(offset) == value)
    return tally


def _is_hanging(site, topic):
    reply = _leader(site, topic).fetch(topic)
    return reply.last_stable_offset < reply.high_watermark
