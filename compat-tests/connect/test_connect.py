"""Kafka Connect in distributed mode, which keeps all its state in the broker."""

import json

import pytest

from harness.wait import wait_until
from support.api import Api
from support.connect import Worker


@pytest.mark.parametrize("exactly_once", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_file_is_copied_once_through_restarts_of_worker_and_broker(
    cluster, owned, tmp_path, exactly_once
):
    source, sink = tmp_path / "source.txt", tmp_path / "sink.txt"
    worker = owned(Worker(tmp_path, cluster.bootstrap))
    if exactly_once:
        worker.settings["exactly.once.source.support"] = "enabled"
        worker.settings["consumer.isolation.level"] = "read_committed"

    def write(numbers):
        with source.open("a") as file:
            file.writelines(f"line {number}\n" for number in numbers)
        return f"line {numbers[-1]}\n"

    def check_copied(last_line):
        wait_until("the sink to catch up", lambda: sink.exists() and last_line in sink.read_text())
        assert sink.read_text() == source.read_text()

    last_line = write(range(500))
    worker.start()
    creation = {"topic.creation.default.replication.factor": -1}
    creation["topic.creation.default.partitions"] = -1
    for name, config in {
        "FileStreamSource": {"file": str(source), "topic": "lines", **creation},
        "FileStreamSink": {"file": str(sink), "topics": "lines"},
    }.items():
        config["connector.class"] = name
        status, text = worker.rest("PUT", f"/connectors/{name}/config", config)
        assert status == 201, text
        Api(cluster.bootstrap).wait_for_leaders("lines", 1)
    check_copied(last_line)

    worker.terminate()
    last_line = write(range(500, 1000))
    cluster.brokers[0].restart()
    worker.start()
    check_copied(last_line)

    def task_states():
        connectors = json.loads(worker.rest("GET", "/connectors?expand=status")[1]).values()
        return [task["state"] for each in connectors for task in each["status"]["tasks"]]

    wait_until("both tasks to be shown running", lambda: task_states() == ["RUNNING"] * 2)
