"""Kafka's tools for looking into a broker and tidying it."""

import json
import re

from harness.java import tool
from support.api import EARLIEST, Error
from support.batches import batch, now_ms
from support.groups import Group


def run(api, script, *arguments):
    return tool(script, "--bootstrap-server", api.address, *arguments)


def test_kafka_consumer_groups_resets_and_deletes(api, topic):
    api.append(topic, batch(*[b"value"] * 5))
    group = Group(api)
    assert group.commit(topic, 5) == Error.NONE

    def groups(*arguments):
        return run(api, "kafka-consumer-groups", "--group", group.name, *arguments)

    groups("--reset-offsets", "--all-topics", "--shift-by", "-2", "--execute")
    assert group.committed(topic).committed_offset == 3

    assert "Successful" in groups("--delete-offsets", "--topic", topic)
    assert group.committed(topic).committed_offset == -1

    groups("--reset-offsets", "--topic", topic, "--to-earliest", "--execute")
    assert group.committed(topic).committed_offset == 0

    assert "was successful" in groups("--delete")
    assert group.describe().group_state == "Dead"
    assert group.committed(topic).committed_offset == -1


def test_kafka_delete_records_moves_the_start_that_kafka_get_offsets_shows(api, topic, tmp_path):
    start = now_ms()
    api.append(topic, batch(*[b"value"] * 5, timestamps=[start + n for n in (0, 1, 2, 9, 4)]))
    plan = {"version": 1, "partitions": [{"topic": topic, "partition": 0, "offset": 2}]}
    (file := tmp_path / "plan.json").write_text(json.dumps(plan))

    output = run(api, "kafka-delete-records", "--offset-json-file", file)

    assert f"partition: {topic}-0\tlow_watermark: 2" in output
    assert api.offset(topic, EARLIEST).offset == 2
    assert api.fetch(topic, 1).error_code == Error.OFFSET_OUT_OF_RANGE
    for time, offset in {"earliest": 2, "latest": 5, "max-timestamp": 3}.items():
        shown = run(api, "kafka-get-offsets", "--topic", topic, "--time", time)
        assert shown.split() == [f"{topic}:0:{offset}"]


def test_kafka_log_dirs_shows_each_partitions_size(api):
    topic, records = api.create_topic(2), batch(b"value")
    api.append(topic, records, partition=1)

    output = run(api, "kafka-log-dirs", "--describe", "--topic-list", topic)

    (broker,) = json.loads(output.splitlines()[-1])["brokers"]
    (directory,) = broker["logDirs"]
    assert directory["error"] is None
    sizes = {each["partition"]: each["size"] for each in directory["partitions"]}
    assert sizes == {f"{topic}-0": 0, f"{topic}-1": len(records)}


def test_kafka_broker_api_versions_lists_the_broker_and_its_versions(api):
    output = run(api, "kafka-broker-api-versions")

    assert output.startswith(f"{api.address} (id: 1 ")
    assert re.search(r"Produce\(0\): 0 to 13 \[usable: 13\]", output)
    assert re.search(r"Fetch\(1\): 0 to 18 \[usable: 18\]", output)
