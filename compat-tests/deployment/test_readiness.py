"""/readyz and /readyz/replicas, as a load balancer and a rolling restart use them."""

import ctypes
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.wait import wait_until
from support.batches import batch
from support.console import CONSOLE, Console
from support.site import SESSION

pytestmark = pytest.mark.klamm_only("Kafka has no health checks")

READY = (200, "ready\n")
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000


def answer(broker, path):
    reply = Console(broker).request("GET", path)
    return reply.status, reply.body.decode()


def wait_for(broker, path, expected):
    wait_until(f"{expected} from {path} of {broker.name}", lambda: answer(broker, path) == expected)


@contextmanager
def hung_but_for_its_console(broker):
    """Stops single threads, as a debugger does. A signal would stop them all."""
    libc = ctypes.CDLL(None, use_errno=True)
    tasks = Path(f"/proc/{broker.pid}/task").iterdir()
    stopped = []
    try:
        for task in tasks:
            thread = int(task.name)
            # A passing thread may have ended since the listing.
            if libc.ptrace(PTRACE_SEIZE, thread, None, None) != 0:
                assert not task.exists(), os.strerror(ctypes.get_errno())
                continue
            is_console = (task / "comm").read_text() == "console\n"
            libc.ptrace(PTRACE_INTERRUPT, thread, None, None)
            os.waitpid(thread, WAIT_FOR_THREADS)
            if is_console:
                libc.ptrace(PTRACE_DETACH, thread, None, None)
            else:
                stopped.append(thread)
        yield
    finally:
        for thread in stopped:
            libc.ptrace(PTRACE_DETACH, thread, None, None)


def test_a_restarted_broker_serves_before_its_replicas_are_ready(new_site):
    site = new_site(settings=CONSOLE | {SESSION: 600_000})
    controller = site.controller()
    leader, follower = (it for it in site.cluster.brokers if it is not controller)
    behind = site.create_topic([[leader.id, follower.id]])
    caught_up = site.create_topic([[controller.id, follower.id]])
    wait_for(follower, "/readyz/replicas", READY)
    site.stop(follower)
    site.on(leader.id).append(behind, batch(b"missed"))

    leader.pause()
    site.start(follower)
    site.wait_in_sync(caught_up)

    assert answer(follower, "/readyz") == READY
    assert answer(follower, "/readyz/replicas") == (503, "replicas out of sync: 1\n")
    assert answer(controller, "/readyz/replicas") == READY

    leader.resume()
    wait_for(follower, "/readyz/replicas", READY)
    assert site.stored(follower.id, behind) == site.stored(leader.id, behind)
    assert follower.id in site.on(follower.id).partitions(behind)[0].isr_nodes


def test_a_broker_that_is_starting_has_no_ready_replicas(new_cluster):
    (broker,) = new_cluster(zookeeper=True, settings=CONSOLE).brokers
    broker.launch()

    assert answer(broker, "/readyz/replicas") == (503, "starting\n")


def test_a_broker_whose_threads_hang_is_not_ready(new_cluster):
    cluster = new_cluster(settings=CONSOLE)
    cluster.start()
    (broker,) = cluster.brokers
    wait_for(broker, "/readyz/replicas", READY)

    with hung_but_for_its_console(broker):
        assert answer(broker, "/healthz")[0] == 200
        assert answer(broker, "/readyz") == (503, "not answering requests\n")

    wait_for(broker, "/readyz", READY)


def test_a_broker_that_the_cluster_has_replaced_is_not_ready(new_site, zookeeper, relay):
    site = new_site(2, CONSOLE, start=False)
    lost, other = site.cluster.brokers
    connect = site.cluster.zookeeper_connect
    lost.settings["zookeeper.connect"] = connect.replace(zookeeper.address, relay.address)
    site.cluster.start()
    site.create_topic([[lost.id, other.id]])

    relay.pause()
    wait_for(lost, "/readyz", (503, "cut off from the store, and replaced as leader\n"))
    assert answer(lost, "/readyz/replicas")[0] == 503
    wait_for(other, "/readyz/replicas", READY)

    relay.resume()
    wait_for(lost, "/readyz/replicas", READY)


def test_brokers_that_all_lack_the_store_serve_but_must_not_be_rolled(new_site, zookeeper):
    site = new_site(2, CONSOLE | {"replica.lag.time.max.ms": 600_000})
    topic = site.create_topic([[1, 2], [2, 1]])

    zookeeper.pause()
    try:
        for index, broker in enumerate(site.cluster.brokers):
            wait_for(broker, "/readyz/replicas", (503, "the store does not answer\n"))
            assert answer(broker, "/readyz") == READY
            site.on(broker.id).append(topic, batch(b"served"), partition=index)
    finally:
        zookeeper.resume()

    for broker in site.cluster.brokers:
        wait_for(broker, "/readyz/replicas", READY)
