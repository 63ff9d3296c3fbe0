import pytest
from kafka.protocol.admin import (
    DescribeClusterRequest,
    DescribeLogDirsRequest,
    DescribeTopicPartitionsRequest,
)
from kafka.protocol.metadata import MetadataRequest

from harness.wait import wait_until
from support.api import BROKER_RESOURCE, LATEST, TOPIC_RESOURCE, Error, unique
from support.batches import batch
from support.versions import every_version

TOPIC_CONFIG_SOURCE, DEFAULT_SOURCE = 1, 5

# Kafka 4's topic settings, less those of tiered storage.
TOPIC_KEYS = """
    cleanup.policy compression.gzip.level compression.lz4.level compression.type
    compression.zstd.level delete.retention.ms file.delete.delay.ms flush.messages flush.ms
    follower.replication.throttled.replicas index.interval.bytes
    leader.replication.throttled.replicas max.compaction.lag.ms max.message.bytes
    message.timestamp.after.max.ms message.timestamp.before.max.ms message.timestamp.type
    min.cleanable.dirty.ratio min.compaction.lag.ms min.insync.replicas preallocate retention.bytes
    retention.ms segment.bytes segment.index.bytes segment.jitter.ms segment.ms
    unclean.leader.election.enable
"""


def ask_about(api, version=12, create=False, **topic):
    wanted = [MetadataRequest.MetadataRequestTopic(**topic)]
    return api.call(MetadataRequest[version](topics=wanted, allow_auto_topic_creation=create))


@every_version("Metadata")
def test_metadata_works_with_no_api_versions_first(api, topic, version):
    response = ask_about(api, version, create=version < 4, name=topic)

    (broker,), (described,) = response.brokers, response.topics
    assert f"{broker.host}:{broker.port}" == api.address
    (partition,) = described.partitions
    assert (described.name, described.error_code) == (topic, Error.NONE)
    assert (
        [partition.leader_id] == partition.replica_nodes == partition.isr_nodes == [broker.node_id]
    )


@pytest.mark.parametrize(
    ("version", "topics", "lists_all"), [(0, [], True), (1, [], False), (1, None, True)]
)
def test_asking_for_every_topic(api, topic, version, topics, lists_all):
    response = api.call(MetadataRequest[version](topics=topics))

    assert (topic in [each.name for each in response.topics]) == lists_all


def test_metadata_carries_real_topic_ids(api):
    """franz-go fetches by them."""
    name = unique("compat")
    topic_id = api.request_topic(name).topic_id
    api.wait_for_leaders(name, 1)

    assert topic_id.int != 0
    assert api.topic(name).topic_id == topic_id != api.topic(api.create_topic()).topic_id
    assert ask_about(api, name=None, topic_id=topic_id).topics[0].name == name


def test_topic_is_created_by_metadata_only_when_the_client_allows(api):
    refused, allowed = unique("compat"), unique("compat")

    assert ask_about(api, name=refused).topics[0].error_code == Error.UNKNOWN_TOPIC_OR_PARTITION
    ask_about(api, name=allowed, create=True)

    api.wait_for_leaders(allowed, 1)
    assert api.topic(refused).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION


@every_version("CreateTopics")
def test_minus_one_means_the_default_and_a_second_creation_fails(api, version):
    """Kafka Connect relies on both."""
    name = unique("compat")
    count = -1 if version >= 4 else 1

    assert api.request_topic(name, count, count, version=version).error_code == Error.NONE

    api.wait_for_leaders(name, 1)
    assert len(api.partitions(name)[0].replica_nodes) == 1
    assert api.request_topic(name, version=version).error_code == Error.TOPIC_ALREADY_EXISTS


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"name": "no spaces"}, Error.INVALID_TOPIC),
        ({"name": ".."}, Error.INVALID_TOPIC),
        ({"name": "a/b"}, Error.INVALID_TOPIC),
        ({"name": "x" * 250}, Error.INVALID_TOPIC),
        ({"partitions": 0}, Error.INVALID_PARTITIONS),
        ({"replicas": 2}, Error.INVALID_REPLICATION_FACTOR),
        ({"config": {"no.such.key": 1}}, Error.INVALID_CONFIG),
        ({"config": {"retention.ms": "soon"}}, Error.INVALID_CONFIG),
        ({"validate_only": True}, Error.NONE),
    ],
)
def test_topic_is_not_created(api, options, error):
    options = {"name": unique("compat")} | options

    assert api.request_topic(**options).error_code == error
    assert not api.topic(options["name"]).partitions


@every_version("DeleteTopics")
def test_deleted_topic_comes_back_empty_with_a_new_id(api, topic, version):
    api.append(topic, batch(b"old"))
    old_id = api.topic(topic).topic_id

    assert api.delete_topic(topic, version).error_code == Error.NONE
    wait_until("the topic to go", lambda: api.topic(topic).error_code)
    assert api.delete_topic(topic, version).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION

    api.create_topic(name=topic)
    assert api.topic(topic).topic_id != old_id
    assert api.offset(topic, LATEST).offset == 0


@every_version("CreatePartitions")
def test_partitions_can_only_be_added(api, topic, version):
    assert api.add_partitions(topic, 3, version=version).error_code == Error.NONE

    api.wait_for_leaders(topic, 3)
    assert api.append(topic, batch(b"a"), partition=2) == 0
    assert api.add_partitions(topic, 2, version=version).error_code == Error.INVALID_PARTITIONS


@every_version("DescribeConfigs")
def test_every_topic_key_is_listed_with_defaults_marked(api, version):
    """Schema Registry checks its topic this way."""
    topic = api.create_topic(config={"retention.ms": 123456})

    configs = api.configs(TOPIC_RESOURCE, topic, version)

    assert set(TOPIC_KEYS.split()) <= set(configs)
    found = {key: (entry.value, entry.config_source) for key, entry in configs.items()}
    assert found["retention.ms"] == ("123456", TOPIC_CONFIG_SOURCE)
    assert found["cleanup.policy"] == ("delete", DEFAULT_SOURCE)
    assert found["segment.bytes"] == ("1073741824", DEFAULT_SOURCE)


def test_broker_configs_include_the_defaults(api):
    """Debezium and kafka-ui read them."""
    configs = api.configs(BROKER_RESOURCE, str(api.cluster().brokers[0].node_id))

    for key, value in {
        "default.replication.factor": "1",
        "num.partitions": "1",
        "message.max.bytes": "1048588",
        "auto.create.topics.enable": "true",
        "log.retention.hours": "168",
    }.items():
        assert (configs[key].value, configs[key].config_source) == (value, DEFAULT_SOURCE)


def test_log_dirs_report_each_partitions_size(api, topic):
    """kafka-ui shows them."""
    api.append(topic, sent := batch(b"x" * 1000))

    (directory,) = api.call(DescribeLogDirsRequest[4](topics=None)).results

    assert directory.error_code == Error.NONE
    (entry,) = [each for each in directory.topics if each.name == topic]
    assert [partition.partition_size for partition in entry.partitions] == [len(sent)]


@every_version("DescribeCluster")
def test_describe_cluster_agrees_with_metadata(api, version):
    described, view = api.call(DescribeClusterRequest[version]()), api.cluster()

    assert described.error_code == Error.NONE
    assert described.cluster_id and described.cluster_id == view.cluster_id
    assert described.controller_id == view.controller_id
    assert [(b.broker_id, b.host, b.port) for b in described.brokers] == [
        (b.node_id, b.host, b.port) for b in view.brokers
    ]


@every_version("DescribeTopicPartitions")
def test_topic_partitions_are_described_in_pages(api, version):
    topic = api.create_topic(5)
    request = DescribeTopicPartitionsRequest

    def page(cursor):
        topics = [request.TopicRequest(name=topic)]
        response = api.call(
            request[version](topics=topics, response_partition_limit=3, cursor=cursor)
        )
        return [
            each.partition_index for each in response.topics[0].partitions
        ], response.next_cursor

    first, cursor = page(None)
    assert (first, cursor.topic_name, cursor.partition_index) == ([0, 1, 2], topic, 3)
    assert page(request.Cursor(topic_name=topic, partition_index=3)) == ([3, 4], None)
