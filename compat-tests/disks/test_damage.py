"""A damaged or missing file is noticed, and never served."""

import re
import shutil

import pytest

from harness.wait import wait_until
from support.api import EARLIEST, LATEST, Error
from support.batches import batch, batches_in, values_in
from support.damage import console_dirs, delete_records, flip_a_bit, repair
from support.metrics import Scrape
from support.transactions import Transactional, committed_values

pytestmark = pytest.mark.klamm_only("Kafka serves damage, and skips what is missing")

one_and_three = pytest.mark.parametrize("count", [1, 3])
MIB = 2**20
# Three fill a segment.
VALUES = [bytes([n]) * 300_000 for n in range(14)]


class Stocked:
    """A topic of five segments on every broker. Broker 1 leads."""

    def __init__(self, site, values=VALUES, **config):
        self.site, self.brokers = site, site.cluster.brokers
        site.cluster.start()
        self.first = self.brokers[0]
        self.topic = site.create_topic([[b.id for b in self.brokers]], segment_bytes=MIB, **config)
        self.add(values)

    def add(self, values):
        for value in values:
            self.site.on(1).append(self.topic, batch(value, key=value[:1]))

    def file(self, base, extension="log", broker=None):
        return self.directory(broker) / f"{base:020}.{extension}"

    def directory(self, broker=None):
        return (broker or self.first).log_dirs[0] / f"{self.topic}-0"

    def stop(self):
        """Broker 1 stops last, so it is the one that has to lead again."""
        for broker in reversed(self.brokers):
            broker.terminate()

    def start(self):
        self.site.cluster.start()

    def leader(self):
        self.site.api.wait_for_leaders(self.topic, 1)
        return self.site.on(self.site.leader(self.topic).id)

    def consume(self, count):
        """As a consumer would, from whoever leads. Every batch must have a right checksum."""
        values = []

        def has_all():
            leader = self.site.api.partitions(self.topic)[0].leader_id
            if leader > 0:
                reply = self.site.on(leader).fetch(self.topic, len(values))
                values.extend(values_in(reply.records))
            return len(values) >= count

        wait_until(f"{count} records", has_all)
        return values

    def check_healed(self, *brokers):
        assert self.consume(len(VALUES)) == VALUES
        for broker in brokers:
            wait_until("healing", lambda it=broker: Scrape(it).one("klamm_healed_replicas_total"))
            assert Scrape(broker).one("klamm_damaged_replicas") == 0
        self.site.check_replicas_identical(self.topic)

    def check_offline(self, path):
        """The only replica is offline, says why, and keeps no other topic from being served."""
        self.site.wait_for_partition(self.topic, leader=-1)
        wait_until("the count", lambda: Scrape(self.first).one("klamm_damaged_replicas") == 1)
        ((cause,),) = (each["damaged"] for each in console_dirs(self.first, self.first))
        assert str(path) in cause
        wait_until("the advice", lambda: "klamm repair --execute" in self.first.output())
        assert self.site.on(1).produce(self.topic, batch(b"a")).error_code != Error.NONE
        self.site.on(1).append(self.site.create_topic([[1]]), batch(b"unharmed"))

    def accept_loss(self):
        """Returns the offsets that the repair calls gone."""
        assert "stop the broker" in repair(self.first)[1]
        self.first.terminate()
        status, checked = repair(self.first)
        assert status == 1
        assert repair(self.first, "--execute", "--partition", "other-0")[0] == 1
        status, repaired = repair(self.first, "--execute", "--partition", f"{self.topic}-0")
        assert status == 0
        (gone,) = re.findall(r"Gone offsets: (.*)", repaired)
        assert f"Missing offsets: {gone}" in checked
        assert repair(self.first)[0] == 0
        self.first.start()
        return gone

    def check_all_but(self, lost):
        expected = [(n, value) for n, value in enumerate(VALUES) if n not in lost]
        assert [(it.offset, it.value) for it in self.leader().read_all(self.topic)] == expected
        assert self.leader().append(self.topic, batch(b"next", key=b"k")) == len(VALUES)


def middle_of(path):
    return path.stat().st_size // 2


def second_base_offset(path):
    """Where the low byte of that field is, which the batch's checksum does not cover."""
    return batches_in(path.read_bytes())[0].size_in_bytes + 7


flips = pytest.mark.parametrize("position", [middle_of, second_base_offset])


@flips
def test_a_flipped_bit_is_found_by_a_read_and_healed(new_brokers, position):
    log = Stocked(new_brokers(3))
    flip_a_bit(log.file(3), position(log.file(3)))

    log.check_healed(log.first)
    kept, healed = (log.file(3, name).read_bytes() for name in ("log.damaged", "log"))
    assert sum(a != b for a, b in zip(kept, healed, strict=True)) == 1


@flips
def test_a_flipped_bit_in_the_only_replica_is_refused_until_it_is_repaired(new_brokers, position):
    log = Stocked(new_brokers(1))
    flip_a_bit(log.file(3), position(log.file(3)))

    assert log.site.on(1).fetch(log.topic, 3).error_code == Error.KAFKA_STORAGE_ERROR

    log.check_offline(log.file(3))
    assert log.accept_loss() == "4-4"
    log.check_all_but({4})


def test_a_follower_that_needs_a_flipped_batch_gets_it(new_brokers):
    log = Stocked(new_brokers(3))
    newcomer = log.brokers[2]
    log.site.stop(newcomer)
    newcomer.wipe()
    flip_a_bit(log.file(3), middle_of(log.file(3)))

    log.site.start(newcomer)

    log.check_healed(log.first)


@one_and_three
def test_the_scrub_finds_what_nobody_reads(new_brokers, count):
    log = Stocked(new_brokers(count, {"klamm.log.scrub.interval.ms": 1000}))
    last = log.brokers[-1]
    path = log.file(6, broker=last)
    wait_until("a scrub", lambda: Scrape(last).one("klamm_scrubbed_bytes_total") > 4 * MIB)

    flip_a_bit(path, middle_of(path))

    wait_until("the report", lambda: f'"{path}" is damaged' in last.output())
    if count == 1:
        log.check_offline(path)
    else:
        log.check_healed(last)


def test_replicas_that_are_all_damaged_in_different_places_heal_each_other(new_brokers):
    log = Stocked(new_brokers(3))
    log.stop()
    for base, broker in zip((3, 6, 9), log.brokers, strict=True):
        log.file(base, broker=broker).unlink()

    log.start()

    log.check_healed(*log.brokers)


def lose_segment(log):
    for path in log.directory().glob(f"{3:020}.*"):
        path.unlink()
    return log.file(3), "3-5", {3, 4, 5}


def cut_segment(log):
    with log.file(3).open("r+b") as file:
        file.truncate(middle_of(log.file(3)))
    return log.file(3), "4-5", {4, 5}


def cut_last_segment(log):
    with log.file(12).open("r+b") as file:
        file.truncate(10)
    return log.file(12), "12-13", {12, 13}


@one_and_three
@pytest.mark.parametrize(
    ("harm", "policy"),
    [
        (lose_segment, "delete"),
        (lose_segment, "compact"),
        (cut_segment, "delete"),
        (cut_last_segment, "delete"),
    ],
)
def test_flushed_records_that_are_gone_at_start_up(new_brokers, count, harm, policy):
    log = Stocked(new_brokers(count), cleanup_policy=policy, min_compaction_lag_ms=10**9)
    log.stop()
    path, gone, lost = harm(log)

    log.start()

    if count == 3:
        log.check_healed(log.first)
        return
    log.check_offline(path)
    assert log.accept_loss() == gone
    if harm is cut_last_segment:
        assert log.leader().offset(log.topic, LATEST).offset == len(VALUES)
        assert log.leader().append(log.topic, batch(b"next")) == len(VALUES)
    else:
        log.check_all_but(lost)


@one_and_three
def test_a_missing_transaction_index_is_rebuilt(new_brokers, count):
    log = Stocked(new_brokers(count), values=[])
    transaction = Transactional(log.site.on(1))
    for value, is_committed in [(b"aborted", False), (b"committed", True)]:
        transaction.write(log.topic, value)
        assert transaction.end(is_committed) == Error.NONE
    log.add(VALUES)
    log.stop()
    for broker in log.brokers:
        log.file(0, "txnindex", broker).unlink()

    log.start()

    log.site.wait_in_sync(log.topic)
    expected = [b"committed", *VALUES]
    wait_until("all", lambda: len(committed_values(log.leader(), log.topic)) >= len(expected))
    assert committed_values(log.leader(), log.topic) == expected
    assert 'txnindex" is missing or damaged' in log.first.output()


@one_and_three
def test_deleted_records_stay_deleted_without_their_checkpoint(new_brokers, count):
    log = Stocked(new_brokers(count))
    delete_records(log.site.on(1), log.topic, 13)
    log.stop()
    for broker in log.brokers:
        (broker.log_dirs[0] / "log-start-offset-checkpoint").unlink()

    log.start()

    assert log.leader().offset(log.topic, EARLIEST).offset == 13
    assert log.leader().fetch(log.topic, 12).error_code == Error.OFFSET_OUT_OF_RANGE


@pytest.mark.parametrize(("count", "is_whole_disk"), [(1, False), (3, False), (3, True)])
def test_an_only_replica_that_is_gone_stays_offline(new_brokers, count, is_whole_disk):
    log = Stocked(new_brokers(count))
    replicated, log.topic = log.topic, log.site.create_topic([[1]])
    log.add(VALUES)
    log.first.terminate()
    shutil.rmtree(log.first.log_dirs[0] if is_whole_disk else log.directory())

    log.first.start()
    log.first.restart()

    log.check_offline(log.directory())
    log.site.check_replicas_identical(replicated)
    gone, next_offset = ("none that is known", 0) if is_whole_disk else ("0-13", 14)
    assert log.accept_loss() == gone
    assert log.leader().append(log.topic, batch(b"next")) == next_offset


@one_and_three
def test_the_topic_of_a_damaged_replica_can_be_deleted_and_made_again(new_brokers, count):
    log = Stocked(new_brokers(count))
    log.stop()
    for broker in log.brokers:
        log.file(3, broker=broker).unlink()
    log.start()
    log.site.wait_for_partition(log.topic, leader=-1)

    assert log.site.api.delete_topic(log.topic).error_code == Error.NONE
    log.site.create_topic([[broker.id for broker in log.brokers]], name=log.topic)

    assert log.leader().append(log.topic, batch(b"anew")) == 0
    log.site.check_replicas_identical(log.topic)
