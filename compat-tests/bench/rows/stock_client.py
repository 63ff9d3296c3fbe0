"""Kafka's own producer benchmark, with the Java client's defaults: idempotent, 16 KiB batches."""

import re

from bench.contenders import Brokers
from bench.method import Figure, Line, Reading, measure, with_cpu
from bench.session import Session
from harness.java import tool_command
from harness.process import run

_COST = Figure("Java producer, 100-byte records: CPU", "µs per record")
_RATE = Figure("Java producer, 100-byte records: rate", "records/s")


def row(session: Session) -> list[Line]:
    records = session.amount(1_000_000)

    def run_client(brokers: Brokers) -> Reading:
        with brokers.topic(partitions=4) as topic:
            command = tool_command(
                "kafka-producer-perf-test",
                f"--bootstrap-server={brokers.cluster.bootstrap}",
                f"--topic={topic.name}",
                f"--num-records={records}",
                "--record-size=100",
                "--throughput=-1",
                jvm=session.jvm,
            )
            output, cpu = with_cpu(brokers, lambda: run(command))
        # The tool counts only acknowledged records, and exits with 0 even if some failed.
        sent, rate = re.findall(r"^(\d+) records sent, ([\d.]+) records/sec", output, re.M)[-1]
        if int(sent) != records:
            raise RuntimeError(f"only {sent} of {records} records were acknowledged:\n{output}")
        return {_COST: cpu / records * 1e6, _RATE: float(rate)}

    return measure(session, session.single_brokers(), run_client, warm_up_limit=30)
