"""kafka-topics and kafka-configs, beside Kafka's."""

import re

from support.rights import quota_change, succeed


def test_topics_are_created_described_grown_and_deleted(both, api):
    broker = api.cluster().brokers[0].node_id
    both("topics --create --topic @a --partitions=3 --config segment.ms=9000 --config flush.ms=7")
    assert "WARNING" in both(f"topics --create -topic @.b --replica-assignment {broker},{broker}")
    assert both("topics --create --topic @a --if-not-exists") == ""
    for name in both.sides:
        api.wait_for_leaders(f"{name}.b", 2)
    assert both("topics --list --topic @.*") == "@.b\n@a\n"
    assert both("topics --list --topic '@a, @nothing'") == "@a\n"
    assert "PartitionCount: 3" in both("topics --describe --topic @.*", ordered=False)
    both("topics --describe --topic @a --topics-with-overrides")
    both("topics --describe --topic @a --at-min-isr-partitions")
    assert both("topics --describe --topic @a --under-replicated-partitions") == ""
    both("topics --alter --topic @a --partitions 4")
    for name in both.sides:
        api.wait_for_leaders(f"{name}a", 4)
    assert "Partition: 3" in both("topics --describe --topic @a")
    both("topics --delete --topic @.*")
    assert both("topics --list --topic @.*") == "\n"


def test_a_topic_is_described_by_its_id(both, topic):
    topic_id = re.search(r"TopicId: (\S+)", both(f"topics --describe --topic {topic}"))[1]
    assert topic in both(f"topics --describe --topic-id={topic_id}")


def test_topics_fails_as_kafkas_does(both, topic):
    assert "already exists" in both(f"topics --create --topic {topic}")
    for arguments in [
        "--create --topic @ --replication-factor 9",
        "--create --topic @ --partitions 0",
        "--create --topic @ --config no.such=1",
        "--create --topic @ --config retention.ms",
        f"--alter --topic {topic} --partitions 1",
        "--describe --topic @",
        "--describe --topic @ --if-exists",
        "--delete --topic @",
        "--delete --topic @ --if-exists",
        "--create",
        "--list --delete",
        "--list --partitions 1",
        "--list --no-such-flag",
    ]:
        both(f"topics {arguments}")


def test_settings_of_topics_and_groups_are_altered_and_described(both, tmp_path):
    both("topics --create --topic @")
    named = "configs --entity-type topics --entity-name @"
    both(f"{named} --alter --add-config 'cleanup.policy=[compact,delete], retention.ms = 9000000'")
    assert "cleanup.policy=compact,delete" in both(f"{named} --describe")
    (file := tmp_path / "topic.properties").write_text("flush.ms=5\r\n")
    both(f"{named} --alter --add-config-file {file} --delete-config retention.ms,segment.ms")
    assert "flush.ms=5" in both("configs --topic @ --describe --all")
    both("configs --group @ --alter --add-config consumer.session.timeout.ms=50000")
    assert "50000" in both("configs --group @ --describe")
    for arguments in [
        "--describe --topic @none",
        "--describe --group @none",
        "--describe --broker 77",
        "--describe --broker one",
        "--alter --topic @none --add-config flush.ms=1",
        "--alter --topic @ --add-config flush.ms=soon",
        "--alter --topic @",
        "--alter --entity-type topics --add-config flush.ms=1",
        "--describe",
    ]:
        both(f"configs {arguments}")


def test_settings_of_brokers_are_altered_and_described(both, native, api):
    broker = api.cluster().brokers[0].node_id
    for entity in [f"--broker {broker}", "--entity-type brokers --entity-default"]:
        change = "--add-config log.flush.interval.ms=123456789"
        native(
            "kafka-configs",
            "--bootstrap-server",
            api.address,
            "--alter",
            *f"{entity} {change}".split(),
        ).ok()
        both(f"configs --alter {entity} {change}")
    assert both("configs --describe --entity-type brokers").count("\n  log.flush.interval.ms") == 2
    both(f"configs --describe --broker {broker} --all")
    for entity in [f"--broker {broker}", "--broker-defaults"]:
        both(f"configs --alter {entity} --delete-config log.flush.interval.ms")


def test_quotas_of_addresses_and_mutations_are_altered_and_described(both, api):
    for entity in ["--entity-type ips --entity-name 127.0.0.9", "--ip-defaults"]:
        both(f"configs --alter {entity} --add-config connection_creation_rate=100000")
        assert "connection_creation_rate=100000.0" in both(f"configs --describe {entity}")
    assert "the default ip" in both("configs --describe --entity-type ips", ordered=False)
    entries = [
        quota_change({"ip": it}, connection_creation_rate=None) for it in ("127.0.0.9", None)
    ]
    succeed(api, "AlterClientQuotas", 1, {"entries": entries})
    both("configs --alter --user @ --add-config controller_mutation_rate=2.5")
    assert "controller_mutation_rate=2.5" in both("configs --describe --user @")


def test_quotas_and_credentials_are_altered_and_described(both):
    for scram in ["SCRAM-SHA-256=[password=a=b]", "SCRAM-SHA-512=[iterations=8192,password=c]"]:
        both(f"configs --alter --entity-type users --entity-name @ --add-config {scram}")
    both("configs --alter --user @ --add-config consumer_byte_rate=20000000")
    described = both("configs --describe --user @")
    assert "2.0E7" in described and "SCRAM-SHA-512=iterations=8192" in described
    pair = "--entity-type clients --entity-default --entity-type users --entity-name @"
    both(f"configs --alter {pair} --add-config producer_byte_rate=1024")
    assert "user-principal '@', the default client-id" in both(f"configs --describe {pair}")
    both("configs --alter --user @ --client @c --add-config producer_byte_rate=5")
    both(
        "configs --describe --entity-type users --entity-name @ --entity-type clients",
        ordered=False,
    )
    both("configs --alter --user @ --delete-config SCRAM-SHA-256")
    both("configs --alter --user @ --delete-config consumer_byte_rate")
    assert both("configs --describe --user @").count("\n") == 1
    for arguments in [
        "--user @ --delete-config producer_byte_rate",
        "--user @ --add-config producer_byte_rate=fast",
        "--user @ --add-config SCRAM-SHA-256=[iterations=1,password=a]",
        "--user @ --add-config SCRAM-SHA-256=[password=a],producer_byte_rate=1",
        "--client @ --add-config SCRAM-SHA-256=[password=a]",
    ]:
        assert both(f"configs --alter {arguments}") == ""


def test_the_cluster_id_and_api_versions(both, java, native, bootstrap):
    assert both("cluster cluster-id").startswith("Cluster ID: ")
    # What is usable, and which APIs have a name, depends on the tool's own release.
    arguments = ["kafka-broker-api-versions", "--bootstrap-server", bootstrap]
    theirs, ours = (tools(*arguments).ok() for tools in (java, native))
    served = r"\((\d+)\): (\d+(?: to \d+)?)"
    assert re.findall(served, ours) == re.findall(served, theirs)
    assert ours.splitlines()[:3] == theirs.splitlines()[:3]
    assert ours.endswith("\n)\n")
