"""The two perf tests, beside Kafka's: what they write and read, and the form of what they print."""

import re

from harness.wait import wait_until
from support.batches import batch, batches_in, records_in
from support.transactions import committed_values


def form(output):
    """Keeps the counts of records and the number of decimals, and drops the measurements."""
    output = re.sub(r"(?m)^\d+ records sent.* max latency\.\n", "", output)
    output = re.sub(r"\d+\.(\d+)", lambda it: "?." + "?" * len(it[1]), output)
    return re.sub(r"\d+ ms", "? ms", output)


def written(api, topic):
    return records_in(api.fetch(topic).records)


def test_the_producer_writes_each_kind_of_payload(both, api, tmp_path):
    (payloads := tmp_path / "payloads").write_text("one\ntwo\n")
    for name in both.sides:
        api.create_topic(name=name)
    produce = "producer-perf-test --topic @ --num-records 20 --throughput -1"
    settings = "--command-property acks=1 compression.type=gzip"
    assert both(f"{produce} --record-size 7 {settings}", normalise=form).startswith("20 records")
    assert "records read: 2" in both(f"{produce} --payload-file {payloads}", normalise=form)
    keys = "--key-distribution range --record-key-range 3 --warmup-records 5"
    assert "15 steady state" in both(f"{produce} --payload-monotonic {keys}", normalise=form)

    for name in both.sides:
        records = written(api, name)
        assert all(re.fullmatch(rb"[A-Z]{7}", it.value) for it in records[:20])
        assert {it.value for it in records[20:40]} == {b"one", b"two"}
        expected = [(b"%d" % (n % 3), b"%d" % n) for n in range(20)]
        assert [(it.key, it.value) for it in records[40:]] == expected
    for arguments in ["", "--record-size 0", "--record-size 1 --warmup-records 20"]:
        both.fail(f"{produce} {arguments}")


def test_the_producer_commits_its_transactions(both, api):
    for name in both.sides:
        api.create_topic(name=name)
    produce = "producer-perf-test --topic @ --num-records 30 --throughput 300 --payload-monotonic"

    both(f"{produce} --transactional-id @ --transaction-duration-ms 1", normalise=form)

    expected = [b"%d" % n for n in range(30)]
    wait_until("the last marker", lambda: committed_values(api, both.our_name) == expected)
    assert all(it.is_transactional for it in batches_in(api.fetch(both.our_name).records))


def test_the_producer_takes_older_flags_and_fails_when_it_cannot_write(native, api, tmp_path):
    topic = api.create_topic(config={"max.message.bytes": 1000})
    (payloads := tmp_path / "payloads").write_text("line\n", "utf-8-sig", newline="\r\n")
    produce = [
        "kafka-producer-perf-test.sh",
        "--topic",
        topic,
        "--num-records",
        2,
        "--throughput",
        -1,
    ]
    produce += ["--producer-props", f"bootstrap.servers={api.address}", "acks=all"]
    native(*produce, "--payload-file", payloads).ok()
    assert [it.value for it in written(api, topic)] == [b"line"] * 2
    refused = native(*produce, "--record-size", 2000)
    assert (refused.status, refused.out) == (1, "")
    assert "too large" in refused.err


def test_the_consumer_counts_what_it_reads(both, api, topic):
    api.append(topic, batch(*[bytes(2**16)] * 8))
    consume = f"consumer-perf-test --topic {topic} --group @ --num-records 8"

    def amounts(output):
        header, line = output.splitlines()
        start, end, mib, _, count, *rest = line.split(", ")
        dates = re.sub(r"\d", "0", f"{start}, {end}")
        return f"{header}\n{dates}, {mib}, {count}, {len(rest)} more\n"

    assert ", 0.5000, 8, 5 more" in both(consume, normalise=amounts)
    # The group has committed, so nothing is left.
    detailed = both(f"{consume} --timeout 500 --show-detailed-stats")
    assert detailed.startswith("time, threadId") and "WARNING: Exiting before" in detailed
    older = f"consumer-perf-test --include {topic} --messages 3 --hide-header --date-format yyyy"
    assert re.match(r"\d{4}, \d{4}, 0\.1875, \S+, 3, ", both.ours(older).ok())
    both.fail(f"consumer-perf-test --topic {topic}")
