"""Clients of a leader that stays notice nothing while its followers stop and start."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.wait import wait_until
from harness.wire import Connection
from support.api import Error, fetch_request, fetch_topic, produce_request
from support.batches import batch

pytestmark = pytest.mark.klamm_only("Kafka on ZooKeeper raises the epoch; on KRaft it does not")


def produce_and_fetch(address, topic, leader_epoch, errors, stopped):
    """Like a client that never refreshes its metadata. Notes every error code."""
    with Connection(address) as connection:
        while not stopped.is_set():
            produced = connection.call(produce_request(topic, batch(b"a")))
            reply = produced.responses[0].partition_responses[0]
            wanted = fetch_topic(topic, {0: max(reply.base_offset, 0)}, leader_epoch=leader_epoch)
            fetched = connection.call(fetch_request(wanted)).responses[0].partitions[0]
            errors += [reply.error_code, fetched.error_code]


def test_a_rolling_restart_of_the_followers_shows_no_error(new_site):
    site = new_site(settings={"replica.lag.time.max.ms": 600_000})
    topic = site.create_topic([[1, 2, 3]])
    site.wait_in_sync(topic)
    epoch = site.api.partitions(topic)[0].leader_epoch
    errors, stopped = [], threading.Event()

    def wait_for_progress():
        seen = len(errors)
        wait_until("more requests", lambda: load.done() or len(errors) > seen + 10)

    with ThreadPoolExecutor() as pool:
        address = site.cluster.broker(1).address
        load = pool.submit(produce_and_fetch, address, topic, epoch, errors, stopped)
        try:
            for broker_id, end in [(2, site.stop), (3, site.kill)]:
                wait_for_progress()
                end(site.cluster.broker(broker_id))
                wait_for_progress()
                site.start(site.cluster.broker(broker_id))
                site.wait_in_sync(topic)
            wait_for_progress()
        finally:
            stopped.set()
        load.result()

    assert set(errors) == {Error.NONE}
    assert site.api.partitions(topic)[0].leader_epoch == epoch
    site.check_replicas_identical(topic)
