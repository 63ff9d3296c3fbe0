"""ACLs as operators manage them, and as they are stored."""

import json

import pytest

from differential.messages import build
from harness.cluster import Product
from harness.java import tool
from harness.wait import wait_until
from support.api import Error, fetch_request, fetch_topic, produce_request, unique
from support.batches import batch
from support.rights import (
    DENY,
    MATCH,
    PREFIXED,
    REFUSALS,
    Guarded,
    acl,
    error_codes,
    quota_change,
)
from support.tree import Tree

REFUSED = {REFUSALS["Topic"]}


@pytest.fixture(scope="module")
def guarded(new_shared_cluster):
    return Guarded(new_shared_cluster(), ["ann", "bob", "cat", "dan", "eve"])


def produce(guarded, user, topic):
    with guarded.login(user) as connection:
        return error_codes(connection.call(produce_request(topic, batch(b"a"))))


def test_kafka_acls_adds_lists_and_removes(guarded):
    def run(*arguments):
        return tool("kafka-acls", "--bootstrap-server", guarded.address, *arguments)

    topic = guarded.create_topic(name=unique("orders"))
    rights = ["--allow-principal", "User:ann", "--producer", "--topic", "orders-"]
    rights += ["--resource-pattern-type", "prefixed"]
    run("--add", *rights)
    wait_until("ann to be let in", lambda: not produce(guarded, "ann", topic))
    listed = run("--list", "--topic", topic, "--resource-pattern-type", "match")
    assert "name=orders-, patternType=PREFIXED" in listed
    assert "principal=User:ann, host=*, operation=WRITE, permissionType=ALLOW" in listed
    run("--remove", "--force", *rights)
    wait_until("ann to be refused", lambda: produce(guarded, "ann", topic) == REFUSED)


def test_an_acl_may_name_the_clients_address(guarded):
    here, elsewhere = guarded.create_topic(), guarded.create_topic()
    guarded.grant(
        acl("bob", "Topic", "Write", here, host="127.0.0.1"),
        acl("bob", "Topic", "Write", elsewhere, host="127.0.0.2"),
    )
    assert (produce(guarded, "bob", here), produce(guarded, "bob", elsewhere)) == (set(), REFUSED)


def test_an_idle_partition_of_a_fetch_session_is_checked_again(guarded):
    topic = guarded.create_topic()
    guarded.grant(acl("cat", "Topic", "Read", topic))
    with guarded.login("cat") as connection:
        first = connection.call(fetch_request(fetch_topic(topic, {0: 0}), session_epoch=0))

        def go_on(epoch):
            return connection.call(fetch_request(session_id=first.session_id, session_epoch=epoch))

        assert first.session_id and not go_on(1).responses
        guarded.revoke("cat")
        assert error_codes(go_on(2)) == REFUSED


def test_a_topic_is_created_in_passing_only_with_the_right_to_create(guarded):
    topic = unique("passing")
    fields = {"topics": [{"name": topic}], "allow_auto_topic_creation": True}
    guarded.grant(acl("dan", "Topic", "Describe", topic))
    assert error_codes(guarded.ask("dan", "Metadata", fields, 12)) == REFUSED
    assert guarded.topic(topic).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION
    guarded.grant(acl("dan", "Topic", "Create", topic))
    guarded.ask("dan", "Metadata", fields, 12)
    guarded.wait_for_leaders(topic, 1)


def test_a_refused_deletion_names_only_a_topic_that_may_be_described(guarded):
    topic = guarded.create_topic()
    by_id = {"topics": [{"name": None, "topic_id": guarded.topic(topic).topic_id}]}

    def delete():
        (result,) = guarded.ask("eve", "DeleteTopics", by_id | {"timeout_ms": 60_000}, 6).responses
        return result.name, result.error_code

    assert delete() == (None, REFUSALS["Topic"])
    guarded.grant(acl("eve", "Topic", "Describe", topic))
    assert delete() == (topic, REFUSALS["Topic"])
    guarded.grant(acl("eve", "Topic", "Delete", topic))
    assert delete() == (topic, Error.NONE)


@pytest.mark.parametrize("is_open", [False, True])
def test_without_an_acl_a_topic_is_for_super_users_unless_open_to_everyone(new_cluster, is_open):
    guarded = Guarded(new_cluster(settings={"allow.everyone.if.no.acl.found": is_open}), ["ann"])
    topic = guarded.create_topic()
    assert produce(guarded, "ann", topic) == (set() if is_open else REFUSED)
    guarded.grant(acl("ANONYMOUS", "Topic", "All", topic, DENY))
    assert produce(guarded, "ann", topic) == REFUSED
    assert guarded.produce(topic, batch(b"a super user's")).error_code == Error.NONE


@pytest.mark.klamm_only("Kafka passes over a znode that it cannot read")
def test_a_malformed_znode_denies_from_the_first_request(new_cluster):
    cluster = new_cluster(zookeeper=True, settings={"allow.everyone.if.no.acl.found": True})
    guarded = Guarded(cluster, ["ann"])
    topic, other = guarded.create_topic(), guarded.create_topic()
    guarded.grant(acl("ann", "Topic", "Write", topic))
    path = f"/kafka-acl/Topic/{topic}"
    with Tree(cluster) as tree:
        tree.write(path, b'{"version": 1, "acls": [')
        wait_until("ann to be refused", lambda: produce(guarded, "ann", topic) == REFUSED)
        guarded.broker.restart()
        assert produce(guarded, "ann", topic) == REFUSED
        wait_until("another topic to be served", lambda: not produce(guarded, "ann", other))
        assert path in guarded.broker.output()
        tree.client.delete(path)
    wait_until("ann to be let in", lambda: not produce(guarded, "ann", topic))


@pytest.mark.klamm_only("compares Klamm with Kafka")
def test_acls_and_quotas_are_stored_as_kafka_stores_them(new_cluster):
    def stored(product):
        cluster = new_cluster(product=product, zookeeper=True)
        guarded = Guarded(cluster, ["ann"])
        guarded.grant(acl("ann", "TransactionalId", "Write", "a:b", host="10.0.0.1"))
        guarded.grant(acl("ann", "Group", "DescribeConfigs", "app-", DENY, PREFIXED))
        guarded.grant(acl("bob", "Cluster", "All"))
        guarded.revoke("bob")
        entities = [{"user": None}, {"client-id": "a b*"}, {"user": "CN=a", "client-id": None}]
        entries = [quota_change(entity, producer_byte_rate=10**9) for entity in entities]
        entries.append(quota_change({"user": "bob"}, controller_mutation_rate=2.5))
        for host in (None, "127.0.0.2"):
            entries.append(quota_change({"ip": host}, connection_creation_rate=1000))
        assert not error_codes(guarded.call(build("AlterClientQuotas", 1, {"entries": entries})))
        with Tree(cluster) as tree:
            ours = ("/kafka-acl", "/config/users", "/config/clients", "/config/ips")
            found = {path: data for path, data, _ in tree.walk() if path.startswith(ours) and data}
        return guarded, {
            path: json.loads(it) if it[:1] == b"{" else it for path, it in found.items()
        }

    guarded, znodes = stored(Product.KLAMM)
    assert znodes == stored(Product.KAFKA_3)[1]
    guarded.broker.restart()
    assert {name for name, *_ in guarded.acls(name="app-1", pattern=MATCH)} == {"app-"}
    assert len(guarded.call(build("DescribeClientQuotas", 1, {})).entries) == 6
