"""kafka-consumer-groups, beside Kafka's."""

from datetime import UTC, datetime

from confluent_kafka import Consumer

from harness.wait import wait_until
from support.api import Api
from support.batches import batch, now_ms
from support.tools import Comparison

GROUPS = "consumer-groups"
HOUR = 3_600_000


def test_groups_of_each_kind_are_listed_and_described(java, native, new_cluster, request):
    cluster = new_cluster(settings={"group.initial.rebalance.delay.ms": 0})
    cluster.start()
    api, both = Api(cluster.bootstrap), Comparison(java, native, cluster.bootstrap)
    topics = [api.create_topic(3, name="a-topic-with-a-long-name"), api.create_topic(name="b")]
    api.append("b", batch(b"1", b"2", b"3"))
    reading = ["--topic", "b", "--group", "idle", "--from-beginning", "--max-messages", 1]
    native("kafka-console-consumer", "--bootstrap-server", api.address, *reading).ok()
    members = []
    for group, settings in [
        ("a-classic-group-of-two", {}),
        ("a-classic-group-of-two", {"group.instance.id": "static"}),
        ("modern", {"group.protocol": "consumer"}),
    ]:
        common = {"bootstrap.servers": api.address, "group.id": group, "enable.auto.commit": False}
        members.append(Consumer(common | settings))
        request.addfinalizer(members[-1].close)
        members[-1].subscribe(topics)

    def settled():
        for member in members:
            member.poll(0)
        return sorted(len(member.assignment()) for member in members) == [1, 3, 4]

    wait_until("the members to get their shares", settled)

    assert both(f"{GROUPS} --list", ordered=False) == "a-classic-group-of-two\nidle\nmodern\n"
    for columns in ["--state --type", "--state empty", "--type=consumer", "--state lost"]:
        both(f"{GROUPS} --list {columns}", ordered=False)
    assert "idle b 0 1 3 2" in " ".join(both(f"{GROUPS} --describe --group idle").split())
    for view in ["--offsets", "--members", "--state"]:
        both(f"{GROUPS} --describe --all-groups {view}", ordered=view != "--offsets")
        both(f"{GROUPS} --describe --all-groups {view} --verbose", ordered=view != "--offsets")
    assert "inactive" in both(f"{GROUPS} --reset-offsets --group modern --topic b --to-latest")
    assert "forbidden" in both(f"{GROUPS} --delete-offsets --group modern --topic b")
    assert "not empty" in both(f"{GROUPS} --delete --group modern")


def test_offsets_are_reset_exported_imported_and_deleted(both, api, tmp_path):
    topic, start = api.create_topic(2), now_ms() - 10 * HOUR
    times = [start + hours * HOUR for hours in range(10)]
    api.append(topic, batch(*[b"value"] * 10, timestamps=times))
    moment = datetime.fromtimestamp(times[4] / 1000 - 1, UTC).strftime("%Y-%m-%dT%H:%M:%S.000")
    (plan := tmp_path / "plan.csv").write_text(f'"{topic}",0,6\r\n{topic},1,0\n')

    def reset(arguments):
        output = both(f"{GROUPS} --reset-offsets --group @ {arguments}", ordered=False)
        return [int(line.split()[3]) for line in output.splitlines() if line.startswith("@")]

    assert reset(f"--topic {topic} --to-offset 7 --execute") == [7, 0]
    assert reset("--all-topics --shift-by -2 --execute") == [5, 0]
    assert reset("--all-topics --to-earliest") == [0, 0]
    assert reset("--all-topics --to-current --dry-run") == [5, 0]
    assert reset(f"--topic {topic}:0 --to-latest") == [10]
    assert reset(f"--topic {topic} --to-datetime {moment}") == [4, 0]
    assert reset(f"--topic {topic}:0 --to-datetime {moment}-02:00") == [6]
    assert reset(f"--topic {topic}:0 --by-duration PT2H30M") == [8]
    assert reset(f"--from-file {plan} --execute") == [6, 0]
    short = api.create_topic(name=topic[-12:])
    both(f"{GROUPS} --reset-offsets --group @ --topic {short} --to-latest --export")
    both(f"{GROUPS} --describe --group @", ordered=False)
    both(f"{GROUPS} --delete-offsets --group @ --topic {topic}:0 --topic missing", ordered=False)
    assert reset("--all-topics --to-current") == [0]
    assert "successfully: '@'" in both(f"{GROUPS} --delete --group @ --group @none")


def test_groups_fails_as_kafkas_does(both, topic):
    assert "not found" in both(f"{GROUPS} --describe --group @")
    for arguments in [
        f"--reset-offsets --group @ --topic {topic}:7 --to-earliest",
        "--reset-offsets --group @ --topic missing --to-earliest",
        f"--reset-offsets --group @ --topic {topic} --shift-by 1",
        f"--reset-offsets --group @ --topic {topic}",
        "--reset-offsets --group @ --to-earliest",
        f"--reset-offsets --group @ --topic {topic} --to-earliest --to-latest",
        f"--delete-offsets --group @ --topic {topic}",
        "--describe",
        "--describe --group @ --members --state",
    ]:
        both(f"{GROUPS} {arguments}")


def test_a_filter_that_a_change_would_ignore_is_refused(native, bootstrap):
    target = ["--bootstrap-server", bootstrap, "--delete", "--group", "none"]
    for flag, value in [("--state", "Empty"), ("--type", "consumer")]:
        ran = native("kafka-consumer-groups", *target, flag, value)
        assert (ran.status, ran.out) == (1, "") and flag in ran.err
