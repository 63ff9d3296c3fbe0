from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.protocol import admin

from harness.wait import wait_until
from support.api import BROKER_RESOURCE, TOPIC_RESOURCE, Api, Error
from support.batches import batch
from support.versions import every_version

SET, DELETE, APPEND, SUBTRACT = range(4)
FROM_TOPIC, FROM_BROKER, FROM_CLUSTER, FROM_FILE, FROM_DEFAULT = range(1, 6)


def alter(api, *resources, version=1, validate_only=False):
    """Each resource is a type, a name, and edits of (key, operation, value). Returns the errors."""
    request = admin.IncrementalAlterConfigsRequest
    entry = request.AlterConfigsResource
    entries = [
        entry(
            resource_type=kind,
            resource_name=name,
            configs=[
                entry.AlterableConfig(name=key, config_operation=operation, value=value)
                for key, operation, value in edits
            ],
        )
        for kind, name, *edits in resources
    ]
    response = api.call(request[version](resources=entries, validate_only=validate_only))
    return [result.error_code for result in response.responses]


def describe(api, kind, name, keys=None, version=4, **fields):
    request = admin.DescribeConfigsRequest
    entry = request.DescribeConfigsResource(
        resource_type=kind, resource_name=name, configuration_keys=keys
    )
    return api.call(request[version](resources=[entry], **fields)).results[0]


def wait_for_overrides(api, topic, expected):
    def overrides():
        entries = api.configs(TOPIC_RESOURCE, topic).values()
        return {each.name: each.value for each in entries if each.config_source == FROM_TOPIC}

    wait_until(f"{topic} to have {expected}", lambda: overrides() == expected)


def broker_name(api):
    return str(api.cluster().brokers[0].node_id)


@every_version("DescribeConfigs")
def test_chosen_keys_are_described_with_their_synonyms(api, version):
    topic = api.create_topic(config={"cleanup.policy": "compact"})
    extras = {"include_synonyms": True, "include_documentation": version >= 3}

    result = describe(api, TOPIC_RESOURCE, topic, ["cleanup.policy", "nope"], version, **extras)

    (entry,) = result.configs
    assert [(each.name, each.value, each.source) for each in entry.synonyms] == [
        ("cleanup.policy", "compact", FROM_TOPIC),
        ("log.cleanup.policy", "delete", FROM_DEFAULT),
    ]
    assert version < 3 or (entry.config_type == 7 and entry.documentation)


@pytest.mark.parametrize(
    ("kind", "name", "error"),
    [
        (TOPIC_RESOURCE, "no-such-topic", Error.UNKNOWN_TOPIC_OR_PARTITION),
        (TOPIC_RESOURCE, "bad name", Error.INVALID_TOPIC),
        (BROKER_RESOURCE, "77", Error.INVALID_REQUEST),
        (BROKER_RESOURCE, "one", Error.INVALID_REQUEST),
        (3, "unknown-type", Error.INVALID_REQUEST),
    ],
)
def test_a_resource_that_is_not_there_is_neither_described_nor_altered(api, kind, name, error):
    assert describe(api, kind, name).error_code == error
    assert alter(api, (kind, name)) == [error]


@every_version("AlterConfigs")
def test_alter_configs_replaces_every_override(api, version):
    topic = api.create_topic(config={"segment.ms": 9000})
    entry = admin.AlterConfigsRequest.AlterConfigsResource
    configs = [entry.AlterableConfig(name="retention.ms", value="5000")]
    resource = entry(resource_type=TOPIC_RESOURCE, resource_name=topic, configs=configs)

    (result,) = api.call(admin.AlterConfigsRequest[version](resources=[resource])).responses

    assert (result.error_code, result.resource_name) == (Error.NONE, topic)
    wait_for_overrides(api, topic, {"retention.ms": "5000"})


@every_version("IncrementalAlterConfigs")
def test_an_incremental_alter_changes_only_its_keys(api, version):
    throttled = "leader.replication.throttled.replicas"
    topic = api.create_topic(config={"segment.ms": 9000, "flush.ms": 1, throttled: "0:1,0:2"})
    edits = [
        ("retention.ms", SET, "5000"),
        ("flush.ms", DELETE, None),
        ("cleanup.policy", APPEND, "compact"),
        (throttled, SUBTRACT, "0:1"),
    ]

    assert alter(api, (TOPIC_RESOURCE, topic, *edits), version=version) == [Error.NONE]

    kept = {"segment.ms": "9000", throttled: "0:2"}
    wait_for_overrides(
        api, topic, kept | {"retention.ms": "5000", "cleanup.policy": "delete,compact"}
    )


def test_a_refused_or_validated_alter_changes_nothing(api, topic):
    good = (TOPIC_RESOURCE, topic, ("segment.ms", SET, "9000"))

    assert alter(api, good, validate_only=True) == [Error.NONE]
    assert alter(api, good, good) == [Error.INVALID_REQUEST] * 2
    for edit, error in [
        (("nope", SET, "1"), Error.INVALID_CONFIG),
        (("retention.ms", SET, "-2"), Error.INVALID_CONFIG),
        (("retention.ms", APPEND, "1"), Error.INVALID_CONFIG),
        (("retention.ms", SET, None), Error.INVALID_REQUEST),
        (("segment.ms", DELETE, None), Error.INVALID_REQUEST),
    ]:
        assert alter(api, (*good, edit)) == [error], edit

    assert alter(api, (TOPIC_RESOURCE, topic, ("flush.ms", SET, "1"))) == [Error.NONE]
    wait_for_overrides(api, topic, {"flush.ms": "1"})


def test_concurrent_alters_lose_no_update(api, topic):
    key = "leader.replication.throttled.replicas"
    replicas = {f"{partition}:1" for partition in range(16)}

    def append(replica):
        return alter(api, (TOPIC_RESOURCE, topic, (key, APPEND, replica)))

    with ThreadPoolExecutor(len(replicas)) as pool:
        assert list(pool.map(append, replicas)) == [[Error.NONE]] * len(replicas)

    def stored():
        return set(api.configs(TOPIC_RESOURCE, topic)[key].value.split(","))

    wait_until("every appended replica", lambda: stored() == replicas)


@pytest.mark.parametrize("edit", [("num.partitions", SET, "2"), ("log.retention.ms", SET, "0")])
def test_a_broker_refuses_a_fixed_key_or_a_bad_value(api, edit):
    resources = [(BROKER_RESOURCE, name, edit) for name in (broker_name(api), "")]

    assert alter(api, *resources, validate_only=True) == [Error.INVALID_REQUEST] * 2


def test_each_source_takes_effect_live_and_survives_a_restart(new_cluster):
    cluster = new_cluster(settings={"message.max.bytes": 1000})
    cluster.start()
    api = Api(cluster.bootstrap)
    topic = api.create_topic()

    def wait_for_limit(limit, source):
        def in_force():
            entry = api.configs(TOPIC_RESOURCE, topic)["max.message.bytes"]
            errors = [api.produce(topic, batch(b"x" * n)).error_code for n in (limit - 200, limit)]
            return (entry.value, entry.config_source, *errors) == (
                (str(limit), source, Error.NONE, Error.MESSAGE_TOO_LARGE)
            )

        wait_until(f"a limit of {limit}", in_force)

    wait_for_limit(1000, FROM_FILE)
    steps = [
        (BROKER_RESOURCE, "", "message.max.bytes", 2000, FROM_CLUSTER),
        (BROKER_RESOURCE, broker_name(api), "message.max.bytes", 3000, FROM_BROKER),
        (TOPIC_RESOURCE, topic, "max.message.bytes", 4000, FROM_TOPIC),
    ]
    for kind, name, key, limit, source in steps:
        assert alter(api, (kind, name, (key, SET, str(limit)))) == [Error.NONE]
        wait_for_limit(limit, source)
    assert api.configs(BROKER_RESOURCE, "")["message.max.bytes"].value == "2000"

    cluster.brokers[0].restart()
    api.wait_for_leaders(topic, 1)
    for kind, name, key, limit, source in reversed(steps):
        wait_for_limit(limit, source)
        assert alter(api, (kind, name, (key, DELETE, None))) == [Error.NONE]
    wait_for_limit(1000, FROM_FILE)


def test_topics_and_brokers_are_listed_as_resources(api, topic):
    def listed(*kinds):
        response = api.call(admin.ListConfigResourcesRequest[1](resource_types=list(kinds)))
        found = {(each.resource_type, each.resource_name) for each in response.config_resources}
        return response.error_code or found

    broker = (BROKER_RESOURCE, broker_name(api))
    assert listed() >= {(TOPIC_RESOURCE, topic), broker}
    assert listed(BROKER_RESOURCE) == {broker}
    assert listed(3) == Error.UNSUPPORTED_VERSION


def test_version_0_lists_only_client_metrics_subscriptions(api, topic):
    response = api.call(admin.ListConfigResourcesRequest[0]())

    assert (response.error_code, response.config_resources) == (Error.NONE, [])
