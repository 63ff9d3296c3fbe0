"""kafka-get-offsets, beside Kafka's."""

from support.batches import batch


def test_offsets_are_found_by_name_and_by_time(both, api):
    topic = api.create_topic(12)
    for timestamp in (1000, 3000, 2000):
        api.append(topic, batch(b"v", timestamps=[timestamp]), partition=1)
    latest = both(f"get-offsets --topic {topic}").splitlines()
    assert latest[:3] == [f"{topic}:0:0", f"{topic}:1:3", f"{topic}:10:0"]
    first = f"get-offsets --topic {topic} --partitions 1 --time"
    for time, offset in [("earliest", 0), (-1, 3), ("max-timestamp", 1), (-4, 0), (1500, 1)]:
        assert both(f"{first} {time}") == f"{topic}:1:{offset}\n"
    for time in (3001, "latest-tiered", -6):
        assert both(f"{first} {time}") == ""
    rules = f"{topic}:1,{topic}:3-5,{topic}.*:10-,{topic}:-1,none"
    assert (
        both(f"get-offsets --topic-partitions {rules} --exclude-internal-topics").count("\n") == 6
    )


def test_mistakes_are_refused(both, topic):
    for arguments, named in [
        ("--topic @", "Could not match"),
        (f"--topic {topic} --partitions 7", "Could not match"),
        (f"--topic {topic} --partitions one", "--partitions"),
        (f"--topic {topic} --time soon", "--time"),
        (f"--topic-partitions {topic}:a", f"{topic}:a"),
        (f"--topic-partitions {topic} --topic {topic}", "--topic"),
    ]:
        assert named in both.fail(f"get-offsets {arguments}")


def test_the_address_may_have_its_older_name(native, bootstrap, topic):
    listed = native("kafka-get-offsets.sh", "--broker-list", bootstrap, "--topic", topic)
    assert listed.ok() == f"{topic}:0:0\n"
