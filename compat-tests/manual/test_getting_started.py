"""The commands of docs/getting-started.md."""

import json
import re
from urllib.request import ProxyHandler, build_opener

from harness.cache import CACHE, CHECKOUT
from harness.wait import wait_until
from support.reader import MARKS, blocks, reader_fixture, words  # noqa: F401

pytestmark = MARKS
PAGE = "getting-started.md"


def test_one_broker_keeps_records_and_offsets_through_a_restart(reader):
    serve, create, produce, consume, describe = blocks(PAGE, "Run one broker")
    log, records, lags = blocks(PAGE, "Run one broker", "text")
    serve_again, consume_again = blocks(PAGE, "Stop and restart")

    broker = reader.serve(serve)
    for line in log.splitlines():
        assert line in broker.log.read_text()
    assert (reader.home / "klamm-data").is_dir()
    assert reader.run(create).out == "Created topic orders.\n"
    assert reader.run(produce) == ("", "")
    assert "".join(reader.run(consume)) == records
    table = [words(row) for row in reader.run(describe).out.strip().splitlines()]
    for row, first_columns in zip(table, lags.splitlines(), strict=True):
        assert row.startswith(words(first_columns) + " ")
    with build_opener(ProxyHandler({})).open("http://127.0.0.1:8048/api/v1/groups") as reply:
        assert [(it["id"], it["lag"]) for it in json.load(reply)["groups"]] == [("billing", 1)]

    broker.stop()
    assert "Stopped" in broker.log.read_text()
    reader.serve(serve_again)
    assert reader.run(consume_again).out == "toast\n"


def lend_checkout(reader):
    """Gives the reader the scripts and their downloads, but none of this machine's clusters."""
    for name in ["scripts", "compat-tests"]:
        (reader.home / name).symlink_to(CHECKOUT / name)
    cache = reader.home / "cache"
    cache.mkdir()
    for download in CACHE.iterdir():
        if download.name != "clusters":
            (cache / download.name).symlink_to(download)
    reader.variables["KLAMM_TEST_CACHE"] = str(cache)


def partitions(description):
    """The leader, the replicas and the in-sync replicas of each partition."""
    found = re.findall(r"Leader: (\S+)\s+Replicas: (\S+)\s+Isr: (\S+)", description)
    assert len(found) == 3, description
    return [(leader, set(ids.split(",")), set(isr.split(","))) for leader, ids, isr in found]


def test_a_cluster_of_three_outlives_a_broker(reader):
    start, create, kill, go_on, stop = blocks(PAGE, "Run a cluster of three")
    lend_checkout(reader)

    started = reader.run(start).out
    servers = re.findall(r"(?m)^(\S+) +\S+:(\d+) +pid \d+ +(\S+)$", started)
    assert [name for name, _, _ in servers] == ["zookeeper", "broker-1", "broker-2", "broker-3"]
    assert [port for _, port, _ in servers[1:]] == ["9092", "9093", "9094"]
    logs = [reader.home / log for _, _, log in servers]
    assert all(log.exists() for log in logs)

    for _, replicas, isr in partitions(reader.run(create).out):
        assert replicas == isr == {"1", "2", "3"}

    reader.run(kill)
    wait_until("broker 1 to exit", lambda: "exited" in reader.run("scripts/cluster status").out)
    output = reader.run(go_on).out
    assert sorted(output.splitlines()[:2]) == ["first", "second"]
    for leader, _, isr in partitions(output):
        assert leader in isr and isr == {"2", "3"}

    reader.run(stop)
    assert not any(log.parent.exists() for log in logs)
    assert "not running" in reader.run("! scripts/cluster status").err
