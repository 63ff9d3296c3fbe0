"""What a client asks first: versions, brokers, topics and coordinators."""

from differential.requests import metadata
from differential.script import BROKER, NO_SUCH_ID, TIMEOUT_MS, scenario

GROUP, TRANSACTION = 0, 1
BROKERS, CONTROLLERS = 1, 2
UPGRADE, SAFE_DOWNGRADE = 1, 2


@scenario("ApiVersions")
def software_names(broker):
    def software(name, version):
        return {"client_software_name": name, "client_software_version": version}

    differs = {"fewer-apis": "^api_keys|features"}
    broker.ask("well formed", software("compat.client", "1.0-rc1"), differs=differs)
    if broker.version >= 3:
        for name, version in (("two words", "1"), ("", "1"), ("client", "1.")):
            broker.ask_for_bytes(f"{name!r} {version!r}", software(name, version))


@scenario("ApiVersions", since=5)
def expected_broker(broker):
    software = {"client_software_name": "compat", "client_software_version": "1"}
    cluster = broker.call("DescribeCluster", {}).cluster_id
    right = software | {"cluster_id": cluster, "node_id": BROKER}
    broker.ask("this one", right, differs={"fewer-apis": "^api_keys|features"})
    for label, wrong in {
        "another cluster": {"cluster_id": "another"},
        "another broker": {"node_id": 9},
        "no cluster": {"cluster_id": None},
        "no broker": {"node_id": -1},
    }.items():
        broker.ask_for_bytes(label, right | wrong)


@scenario("Metadata")
def topics(broker):
    topic = broker.topic(partitions=2)
    broker.ask("one topic", metadata(topic))
    broker.ask("twice", metadata(topic, topic))
    broker.ask("all topics", metadata(topics=None), listing=True)
    broker.ask("an empty list", metadata(), listing=True)
    broker.ask("internal", metadata("__consumer_offsets", "__transaction_state"))
    for create in (False, True):
        illegal = metadata("no spaces", "", "..", "x" * 250, allow_auto_topic_creation=create)
        broker.ask(f"illegal names, create={create}", illegal)
    operations = {
        "include_cluster_authorized_operations": True,
        "include_topic_authorized_operations": True,
    }
    broker.ask("operations", metadata(topic, **operations))
    if broker.version >= 4:
        broker.ask("unknown", metadata(broker.name("missing"), **operations))
    broker.ask(
        "created on demand",
        metadata(broker.name("new"), allow_auto_topic_creation=True),
        differs={"created-at-once": "^topics/"},
    )


@scenario("Metadata", since=10)
def topic_ids(broker):
    topic, other = broker.topic(), broker.topic("other")
    by_id = {"name": None, "topic_id": broker.id_of(topic)}
    broker.ask("by id", metadata(topics=[by_id]))
    broker.ask("unknown id", metadata(topics=[{"name": None, "topic_id": NO_SUCH_ID}]))
    broker.ask("an id and another's name", metadata(topics=[by_id | {"name": other}]))
    broker.ask("one by id, one by name", metadata(topics=[by_id, {"name": other}]))


@scenario("DescribeCluster")
def brokers(broker):
    broker.ask("plain", {})
    broker.ask("operations", {"include_cluster_authorized_operations": True})
    broker.ask("fenced too", {"include_fenced_brokers": True})
    broker.ask("controllers", {"endpoint_type": CONTROLLERS})
    broker.ask("unknown endpoint type", {"endpoint_type": 9})


@scenario("DescribeTopicPartitions")
def pages(broker):
    first, second = broker.topic("a", partitions=3), broker.topic("b", partitions=2)

    def describe(label, *names, limit=2000, cursor=None, **options):
        cursor = cursor and {"topic_name": cursor[0], "partition_index": cursor[1]}
        fields = {"topics": [{"name": name} for name in names], "cursor": cursor}
        broker.ask(label, fields | {"response_partition_limit": limit}, **options)

    describe("two topics", second, first, first)
    describe("all topics", cursor=(first, 0), limit=4)
    for limit in (0, 2, 3, 4, 5):
        describe(f"limit {limit}", first, second, limit=limit)
    for cursor in ((first, 2), (first, 3), (first, 9), (second, 0), (first, -1)):
        describe(f"from {cursor[0][-1]} {cursor[1]}", first, second, cursor=cursor)
    describe("a cursor outside the list", first, cursor=(second, 0))
    describe("unknown and illegal", broker.name("missing"), "no spaces")
    describe("internal", "__consumer_offsets")


@scenario("UpdateFeatures")
def feature_levels(broker):
    def update(label, *levels, upgrade_type=UPGRADE, **options):
        updates = [
            {"feature": name, "max_version_level": level, "upgrade_type": upgrade_type}
            for name, level in levels
        ]
        fields = {"feature_updates": updates, "validate_only": True, "timeout_ms": TIMEOUT_MS}
        broker.ask(label, fields, own_words=True, **options)

    update("nothing")
    update("as they are", ("group.version", 1), ("transaction.version", 2))
    update("one too high", ("group.version", 1), ("transaction.version", 9))
    update("negative", ("group.version", -1))
    update("unknown feature", ("no.such.version", 1))
    update("an upgrade that lowers", ("transaction.version", 1))
    if broker.version >= 1:
        update("unknown type", ("group.version", 1), upgrade_type=9)
        lowered, differs = ("transaction.version", 1), {"no-downgrade": "error_code|^results"}
        update("a downgrade", lowered, upgrade_type=SAFE_DOWNGRADE, differs=differs)


@scenario("FindCoordinator")
def coordinators(broker):
    def find(label, key_type, *keys):
        broker.ask(label, {"key_type": key_type, "key": keys[0], "coordinator_keys": list(keys)})

    find("groups", GROUP, "one", "two", "one")
    find("the empty group id", GROUP, "")
    find("transactions", TRANSACTION, "one", "two")
    find("the empty transactional id", TRANSACTION, "")
    find("unknown key type", 9, "one")
    broker.ask("no keys", {"key": "one", "coordinator_keys": []})


@scenario("UnregisterBroker")
def unregistering(broker):
    broker.ask("unknown", {"broker_id": 9})
