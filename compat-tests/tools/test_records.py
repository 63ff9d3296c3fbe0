"""The console producer and consumer, beside Kafka's."""

import shlex
import signal
import subprocess

import pytest

from harness.process import Process, tethered
from harness.wait import wait_until
from support.api import unique
from support.batches import CODECS, batch, batches_in
from support.groups import Group
from support.transactions import Transactional

EVERYTHING = " ".join(
    f"--property print.{field}=true" for field in ["partition", "offset", "headers", "key"]
)
SERIALIZATION = "org.apache.kafka.common.serialization"


@pytest.fixture
def ours(native, bootstrap):
    def run(command, **options):
        script, *arguments = shlex.split(command)
        return native(
            f"kafka-console-{script}", "--bootstrap-server", bootstrap, *arguments, **options
        )

    return run


@pytest.fixture
def start_consumer(native, bootstrap, tmp_path, request):
    def start(*arguments):
        process = Process(tmp_path / f"{unique('consumer')}.log")
        process.spawn(
            native.command("kafka-console-consumer", "--bootstrap-server", bootstrap, *arguments)
        )
        request.addfinalizer(process.kill)
        return process

    return start


def test_lines_are_parsed_and_keys_are_placed_as_kafka_does(both, api):
    both("topics --create --topic @ --partitions 7")
    keyed = "".join(f"h:{n},i:NIL\t{'kü'[n % 2] * n}=v={n}\r\n" for n in range(1, 30))
    reader = ["parse.key=true", "key.separator==", "parse.headers=true", "null.marker=NIL"]
    flags = " ".join(f"--property {each}" for each in reader)
    both(f"console-producer --topic @ {flags}", stdin=keyed + "NIL\tlast=NIL")

    read = both(
        f"console-consumer --topic @ --from-beginning --max-messages 30 {EVERYTHING}", ordered=False
    )

    assert "h:2,i:null\tkk\tv=2\n" in read and "NO_HEADERS\tlast\tnull\n" in read
    assert len({line.split()[0] for line in read.splitlines()}) > 3


def test_one_partition_is_printed_from_an_offset(both, api, topic):
    api.append(topic, batch(*[n.to_bytes(8) for n in range(5)], key=b"key", codec="gzip"))
    consume = f"console-consumer --topic {topic} --partition 0"
    numbers = f"--value-deserializer {SERIALIZATION}.LongDeserializer"
    assert both(f"{consume} --offset 3 --max-messages 2 {numbers}") == "3\n4\n"
    shape = "print.timestamp=true print.key=true print.value=false key.separator=| line.separator=;"
    flags = " ".join(f"--formatter-property {each}" for each in shape.split())
    assert both(f"{consume} --offset earliest --max-messages 1 {flags}").endswith("|key;")
    assert both(f"{consume} --timeout-ms 200") == ""


def test_the_producer_and_consumer_refuse_as_kafkas_do(both, api, topic):
    both(
        f"console-producer --topic {topic} --reader-property parse.key=true", stdin="a\tb\nc\nd\te"
    )
    assert [record.value for record in api.read_all(topic)] == [b"b", b"b"]
    for arguments in [
        "--offset 1",
        "--partition 0 --offset soon",
        "--partition 0 --group g",
        "--partition 0 --command-property group.id=g",
        "--from-beginning --command-property auto.offset.reset=latest",
        "--group g --command-property group.id=h",
    ]:
        assert both(f"console-consumer --topic {topic} {arguments}") == ""


def test_idempotence_without_all_acks_is_refused(ours, topic):
    settings = "--request-required-acks 1 --producer-property enable.idempotence=true"
    ran = ours(f"producer --topic {topic} {settings}", stdin="line")
    assert ran.status == 1 and "acks" in ran.err


def test_read_committed_leaves_out_aborted_records(both, api, topic):
    producer = Transactional(api)
    for value, commits in [
        (b"dropped", False),
        (b"kept", True),
        (b"dropped", False),
        (b"too", True),
    ]:
        producer.write(topic, value)
        producer.end(commits)
        producer.settle()
    consume = f"console-consumer --topic {topic} --partition 0 --offset 0"
    assert both(f"{consume} --isolation-level read_committed --max-messages 2") == "kept\ntoo\n"
    assert both(f"{consume} --max-messages 2") == "dropped\nkept\n"


def test_a_group_goes_on_after_the_last_record_printed(ours, java, bootstrap):
    topic, group = unique("made-on-demand"), unique("group")
    assert ours(f"producer --topic {topic}", stdin="1\n2\n\n4\n5").ok() == ""
    reading = f"--include {topic[:-1]}. --group {group} --from-beginning --max-messages 2"

    first = ours(f"consumer {reading}")
    second = java("kafka-console-consumer", "--bootstrap-server", bootstrap, *reading.split())
    third = ours(f"consumer {reading[:-1]}1")

    assert (first.ok(), first.err) == ("1\n2\n", "Processed a total of 2 messages\n")
    assert (second.ok(), third.ok()) == ("\n4\n", "5\n")


@pytest.mark.parametrize(("leader", "assignor"), [("ours", "roundrobin"), ("java", "range")])
def test_a_group_is_shared_with_a_java_consumer(api, join, start_consumer, leader, assignor):
    topic, group = api.create_topic(4), Group(api, join.group)
    flags = ["--topic", topic, "--group", group.name, "--from-beginning"]
    flags += ["--consumer-property", "heartbeat.interval.ms=200"]
    starts = {
        "ours": lambda: start_consumer(*flags),
        "java": lambda: join("java", topic, assignor=assignor),
    }
    members = {leader: starts.pop(leader)()}
    wait_until("the first to lead", lambda: group.describe().group_state == "Stable")
    members |= {name: start() for name, start in starts.items()}
    mine, theirs = members["ours"], members["java"]
    wait_until("a half each", lambda: len(theirs.owned) == 2)

    for partition in range(4):
        api.append(topic, batch(b"%d" % partition), partition=partition)
    others = sorted(str(it) for it in {0, 1, 2, 3} - theirs.owned)
    theirs.wait_for(2)
    wait_until("our half", lambda: sorted(mine.output().split()) == others)
    assert mine.terminate() == 128 + signal.SIGTERM

    wait_until("Java to get it all", lambda: len(theirs.owned) == 4)
    assert [group.committed(topic, int(it)).committed_offset for it in others] == [1, 1]


def test_a_consumer_finds_a_topic_that_is_created_later(api, start_consumer):
    topic, group = unique("later"), Group(api)
    consumer = start_consumer("--include", topic, "--group", group.name, "--from-beginning")
    wait_until("it to join", lambda: group.describe().group_state == "Stable")
    api.append(api.create_topic(name=topic), batch(b"found"))
    wait_until("the record", lambda: consumer.output() == "found\n")


def test_a_consumer_that_does_not_commit_keeps_its_place_through_a_rebalance(api, start_consumer):
    first = api.create_topic()
    api.append(first, batch(b"one"))
    flags = ["--from-beginning", "--consumer-property", "metadata.max.age.ms=200"]
    consumer = start_consumer("--include", f"{first}(-too)?", *flags)
    wait_until("the first record", lambda: "one" in consumer.output())

    api.append(api.create_topic(name=f"{first}-too"), batch(b"two"))
    wait_until("the new topic", lambda: "two" in consumer.output())
    api.append(first, batch(b"three"))

    wait_until("the last record", lambda: "three" in consumer.output())
    assert consumer.output() == "one\ntwo\nthree\n"


@pytest.mark.parametrize("codec", CODECS)
def test_a_large_input_goes_in_few_batches_and_comes_back_whole(ours, api, topic, codec):
    text = "".join(f"line {n}\n" for n in range(20_000))
    ours(f"producer --topic {topic} --compression-codec {codec}", stdin=text).ok()
    first = batches_in(api.fetch(topic).records)[0]
    assert first.compression_type == CODECS[codec] and first.last_offset_delta > 100
    assert (
        ours(f"consumer --topic {topic} --partition 0 --offset 0 --max-messages 20000").ok() == text
    )


def test_batches_shrink_to_a_topics_limit_and_a_line_beyond_it_is_reported(ours, api):
    topic = api.create_topic(config={"max.message.bytes": "2000"})
    lines = [f"line {n}" for n in range(2000)]

    ran = ours(f"producer --topic {topic}", stdin="\n".join([*lines[:9], "x" * 3000, *lines[9:]]))

    assert ran.status == 1 and "3000 bytes is too large" in ran.err
    assert [record.value.decode() for record in api.read_all(topic)] == lines


def test_a_typed_line_is_sent_without_waiting_for_the_next(native, api, topic):
    command = native.command(
        "kafka-console-producer.sh", "-broker-list", api.address, "--topic", topic
    )
    with subprocess.Popen(tethered(command), stdin=subprocess.PIPE, bufsize=0) as producer:
        producer.stdin.write(b"first\nunfinis")
        assert [it.value for it in wait_until("the line", lambda: api.read_all(topic))] == [
            b"first"
        ]
        producer.send_signal(signal.SIGINT)
        assert producer.wait() == 128 + signal.SIGINT
