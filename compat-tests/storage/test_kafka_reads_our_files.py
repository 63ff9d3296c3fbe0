"""Kafka's DumpLogSegments and formatters judge the files that the broker wrote."""

import json
import re

from harness.java import tool_command
from harness.process import run
from support.api import Api, Error
from support.batches import CODECS, batch, now_ms
from support.groups import Group

# The tool says "-1 is followed by" at the start of every later segment, Kafka's own too.
COMPLAINTS = re.compile(
    r"mismatch|out of order|\s\d+ is followed by|not found|invalid|isvalid: false|exception|error",
    re.IGNORECASE,
)


def dump(files, *options):
    """Both output streams: the tool reports a mismatch on stderr, and still exits with 0."""
    command = tool_command("kafka-dump-log", "--files", ",".join(map(str, files)), *options)
    output = run(["sh", "-c", '"$@" 2>&1', "sh", *command])
    without_paths = re.sub(r"/\S+", "", output)
    assert not [line for line in without_paths.splitlines() if COMPLAINTS.search(line)]
    return output


def started(new_cluster):
    cluster = new_cluster(settings={"group.initial.rebalance.delay.ms": 0})
    cluster.start()
    return cluster.brokers[0], Api(cluster.bootstrap)


def test_segments_indexes_and_snapshots_have_no_mismatch(new_cluster):
    broker, api = started(new_cluster)
    topic = api.create_topic(config={"segment.bytes": 2**20, "index.interval.bytes": 1000})
    producer, start = api.new_producer(), now_ms() - 100_000
    codecs = list(CODECS)
    for n in range(150):
        times = [start + 10 * n + jitter for jitter in (5, 25, 0)]
        values = [bytes([n]) * 30_000] * 3
        options = {"timestamps": times, "codec": codecs[n % 5], "sequence": 3 * n}
        api.append(topic, batch(*values, key=b"key", producer=producer, **options))
    broker.terminate()
    directory = broker.partition_dir(topic, 0)
    kinds = ["log", "index", "timeindex", "snapshot"]
    files = {kind: sorted(directory.glob(f"*.{kind}")) for kind in kinds}
    assert len(files["log"]) == len(files["index"]) == len(files["timeindex"]) > 2

    output = dump([path for paths in files.values() for path in paths], "--deep-iteration")

    assert re.findall(r"^\| offset: (\d+)", output, re.MULTILINE) == [str(n) for n in range(450)]
    assert len(re.findall(r"^baseOffset: .* isvalid: true$", output, re.MULTILINE)) == 150
    assert len(re.findall(r"^offset: \d+ position: \d+$", output, re.MULTILINE)) > 20
    assert len(re.findall(r"^timestamp: \d+ offset: \d+$", output, re.MULTILINE)) > 20
    assert re.search(rf"^producerId: {producer[0]} .* lastSequence: 449 ", output, re.MULTILINE)
    dump(files["index"], "--index-sanity-check")


def test_offsets_topic_is_in_kafkas_format_and_partition(new_cluster):
    broker, api = started(new_cluster)
    # Java's hash of this name is negative, and Kafka stores the group in partition 0 of 50.
    topic, group = api.create_topic(), Group(api, "polygenelubricants")
    assert group.commit(topic, 42, metadata="note") == Error.NONE
    member = group.settle()

    def formatted(formatter, count):
        source = ["--topic", "__consumer_offsets", "--partition", "0", "--offset", "earliest"]
        formatter = f"org.apache.kafka.tools.consumer.{formatter}"
        options = ["--formatter", formatter, "--max-messages", str(count)]
        command = ["--bootstrap-server", api.address, *source, *options]
        output = run(tool_command("kafka-console-consumer", *command))
        return json.loads("[" + output.replace("}{", "},{") + "]")

    count = len(api.read_all("__consumer_offsets"))
    (commit,) = formatted("OffsetsMessageFormatter", count)
    assert commit["key"]["data"] == {"group": group.name, "topic": topic, "partition": 0}
    assert (commit["value"]["data"]["offset"], commit["value"]["data"]["metadata"]) == (42, "note")
    state = formatted("GroupMetadataMessageFormatter", count)[-1]["value"]["data"]
    assert (state["generation"], state["leader"]) == (1, member.member_id)
    assert len(api.partitions("__consumer_offsets")) == 50

    segments = broker.partition_dir("__consumer_offsets", 0).glob("*.log")
    assert f'"group":"{group.name}"' in dump(segments, "--offsets-decoder")
